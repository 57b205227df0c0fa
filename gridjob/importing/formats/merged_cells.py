"""Cells of a workbook that are merged down several rows, as a feeder's name is in a report."""

import zipfile
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
from xlsxwriter.utility import xl_cell_to_rowcol


def merged_rows(path: Path, sheet: str) -> dict[int, list[tuple[int, int]]]:
    """By column, the first and last row of each such cell. All count from 0."""
    found = defaultdict(list)
    with zipfile.ZipFile(path) as archive:
        # Some programs write the names of a workbook's parts as Windows does.
        parts = {name.lower().replace("\\", "/"): name for name in archive.namelist()}

        def read(name: str) -> bytes:
            return archive.read(parts[name.lower()])

        sheets = ElementTree.fromstring(read("xl/workbook.xml")).iterfind(".//{*}sheet")
        own = next(entry.attrib for entry in sheets if entry.get("name") == sheet)
        link = next(value for name, value in own.items() if name.endswith("}id"))
        links = ElementTree.fromstring(read("xl/_rels/workbook.xml.rels"))
        target = next(entry.attrib["Target"] for entry in links if entry.get("Id") == link)
        xml = read("xl/" + target.removeprefix("/").removeprefix("xl/"))
    listed = pl.Series([xml[xml.rfind(b"sheetData>") :].decode(errors="ignore")])
    cells = listed.str.extract_all(r'mergeCell ref="[A-Z]{1,3}[0-9]{1,9}:[A-Z]{1,3}[0-9]{1,9}')
    for cell in cells[0]:
        (first, column), (last, _) = map(xl_cell_to_rowcol, cell.partition('"')[2].split(":"))
        if last > first:
            found[column].append((first, last))
    return found


def spread(cells: pl.Series, merged: list[tuple[int, int]], first_row: int) -> pl.Series:
    """A column that begins at `first_row`, with each merged cell's value in all its rows."""
    source = np.arange(len(cells))
    for first, last in merged:
        if first >= first_row:
            source[first - first_row : last - first_row + 1] = first - first_row
    return cells.gather(source)
