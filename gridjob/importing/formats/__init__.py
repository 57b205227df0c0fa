"""The formats of file that are read. Each gives a Sheet."""

from pathlib import Path

from gridjob.errors import InputError
from gridjob.importing import limits
from gridjob.importing.formats.delimited import DELIMITED, read_delimited
from gridjob.importing.formats.parquet import read_parquet
from gridjob.importing.formats.workbook import WORKBOOKS, read_workbook
from gridjob.importing.headers import HeaderFinder
from gridjob.importing.sheet import Sheet
from gridjob.settings.files import FileFormat

_UNREAD_ENDINGS = (".xls", ".xlsb", ".ods", ".gz", ".zip")
# Of files that may hold a table. Those that cannot be read are refused rather than passed over.
ENDINGS = (*DELIMITED, *WORKBOOKS, ".parquet", *_UNREAD_ENDINGS)


def open_sheet(path: Path, format: FileFormat, finder: HeaderFinder, lists: bool = False) -> Sheet:
    """A file's header, and its cells to be read once. With `lists`, lists come as text."""
    limits.refuse_beyond(limits.FILE_BYTES, path.stat().st_size, "bytes", path.name)
    ending = path.suffix.lower()
    if ending in WORKBOOKS:
        return read_workbook(path, finder, format.sheet)
    if ending == ".parquet":
        return read_parquet(path, finder, lists)
    if ending in _UNREAD_ENDINGS:
        raise InputError(f"{path.name}: {ending} files are not read. Save it as CSV or xlsx.")
    return read_delimited(path, finder, format.encoding)
