"""The largest input that is accepted. docs/inputs.md states the same figures."""

from gridjob.errors import InputError

FILE_BYTES = 10 * 10**9
WORKBOOK_BYTES = 400 * 10**6  # unpacked; a sheet is read whole
ROWS = 50_000_000  # for one table in one import
COLUMNS = 500
LINE_CHARACTERS = 1_000_000
KEY_CHARACTERS = 200
TITLE_ROWS = 50


def refuse_beyond(limit: int, found: int, unit: str, where: object) -> None:
    if found > limit:
        raise InputError(
            f"{where} has more than {limit:,} {unit}, which is the limit. "
            "Import it in smaller parts."
        )
