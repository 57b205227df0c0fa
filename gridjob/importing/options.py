"""What the user can say about the files of one import."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

from gridjob.errors import InputError

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True)
class ImportOptions:
    """docs/inputs.md describes each, under its command option."""

    table: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # our name to the file's header
    sheet: str | None = None
    encoding: str = "utf-8-sig"
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    timezone: str | None = None
    keep_last: bool = False
    rejects: Path | None = None
    split: bool = False
    planned: tuple[tuple[str, str], ...] = ()  # a column, and a value that marks planned work
    add_feeders: bool = False

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise InputError(
                f"--encoding {self.encoding}: write a name such as cp1252 or utf-16."
            ) from None
        try:
            ZoneInfo(self.timezone or "UTC")
        except (KeyError, ValueError, OSError):
            raise InputError(
                f"--timezone {self.timezone}: write a name such as Europe/Rome or UTC."
            ) from None
        if self.planned and not self.split:
            raise InputError("--planned is a rule for --split. Give both.")
