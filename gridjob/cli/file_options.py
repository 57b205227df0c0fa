"""The options that say how to read a file, for each command that reads one."""

from typing import Annotated, Any

import typer

from gridjob.cli.context import option
from gridjob.errors import InputError
from gridjob.settings import files

Encoding = Annotated[str | None, option("NAME", "Of text files, such as cp1252. Default: UTF-8.")]
DateOrder = Annotated[files.DateOrder | None, typer.Option(help="How to read 03/04/2024.")]
Decimal = Annotated[files.DecimalMark | None, typer.Option(help="The decimal mark, to read 1.234.")]
DateAlone = Annotated[
    files.DateAlone | None,
    typer.Option(help="In weather, whether a date alone is that whole day or its first midnight."),
]
Sheet = Annotated[str | None, option("NAME", "The workbook's sheet.")]
Table = Annotated[str | None, option("NAME", "What files of any name hold, such as faults.")]
Columns = Annotated[
    list[str] | None,
    option("OURS=THEIRS", "A column's header. Twice for a date and its time of day."),
]


def given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value}


def grouped(flag: str, pairs: list[str] | None) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for text in pairs or ():
        left, _, right = (part.strip() for part in text.partition("="))
        if not (left and right):
            raise InputError(f"{flag} {text}: write two parts with = between them.")
        groups.setdefault(left, []).append(right)
    return groups
