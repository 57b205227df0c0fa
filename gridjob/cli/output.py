"""What commands print: tables for people, and JSON for scripts."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from operator import methodcaller

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gridjob.wording import filled, printable

_NUMBER = re.compile(r"[-+<>]?[\d,.]+[%\N{MULTIPLICATION SIGN}]?|\N{EN DASH}|")


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Cells are printed as text: never as Rich markup or as terminal escape codes."""
    cells = [["" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        is_number = all(_NUMBER.fullmatch(row[index]) for row in cells)
        table.add_column(Text(name), justify="right" if is_number else "left", overflow="fold")
    for row in cells:
        table.add_row(*map(Text, row))
    # In a pipe, one row stays one line.
    console = Console(width=None if sys.stdout.isatty() else 1000)
    console.print(Text(printable(title), "bold"))
    with console.capture() as capture:
        console.print(table)
    print(*(line.rstrip() for line in capture.get().splitlines()), sep="\n")


def print_rows(title: str, rows: Iterable[Mapping[str, object]]) -> None:
    """Rows with the same headings, less the columns that are empty throughout."""
    kept = filled(rows)
    print_table(title, list(kept[0]), [list(row.values()) for row in kept])


def print_json(document: object) -> None:
    print(json.dumps(document, default=methodcaller("isoformat"), indent=2))
