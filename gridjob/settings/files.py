"""How to read the files that are imported. docs/reference/files.md describes every key."""

import io
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field, RootModel

from gridjob.inputs import ALL_TABLES
from gridjob.settings.questions import Questioned
from gridjob.settings.types import OneOrMany, Section, ZoneName

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
DateAlone = Literal["whole day", "midnight"]
Repeats = Literal["refuse", "last", "combine"]

TABLE_NAMES = {name: table for table in ALL_TABLES for name in (table.name, table.file)}
FILE_NAMES = ", ".join(table.file for table in ALL_TABLES)


def _table_name(name: str) -> str:
    if name.lower() not in TABLE_NAMES:
        raise ValueError(f"write one of {FILE_NAMES}")
    return TABLE_NAMES[name.lower()].file


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise ValueError("write the name of an encoding, such as cp1252 or utf-16") from None
    return name


TableName = Annotated[str, AfterValidator(_table_name)]
Texts = Annotated[tuple[str, ...], OneOrMany]


class FileFormat(Section):
    """What a file cannot say for itself."""

    # By our name: one header, a date's and a time's, those of an id's parts, or none.
    columns: dict[str, Texts] = Field(default_factory=dict)
    skip: Texts = ()
    sheet: str | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8-sig"
    date_order: DateOrder | None = None
    date_alone: DateAlone | None = None  # where a time ends a period
    decimal: DecimalMark | None = None
    timezone: ZoneName | None = None
    repeats: Repeats = "refuse"
    replace: bool = False  # the stored rows of the period that the file covers
    add: bool = False
    add_feeders: bool = False
    split: bool = False
    planned: dict[str, Texts] = Field(default_factory=dict)  # by column, the values that mark it
    momentary: dict[str, Texts] = Field(default_factory=dict)


class FileEntry(FileFormat, Questioned):
    name: Annotated[str, Field(min_length=1)]  # may hold * and ?
    table: TableName
    use: bool = True


class Files(RootModel[tuple[FileEntry, ...]]):
    model_config = ConfigDict(frozen=True, defer_build=True)

    root: tuple[FileEntry, ...] = ()
