"""A report that names each feeder once, in a merged cell, gives the rows of a plain log."""

import pytest
import xlsxwriter


@pytest.mark.parametrize("left", [0, 2])
def test_a_merged_cell_stands_in_each_of_its_rows(tmp_path, read, left):
    with xlsxwriter.Workbook(tmp_path / "faults.xlsx") as book:
        book.add_worksheet("Cover").merge_range("A1:E9", "Outages")
        sheet = book.add_worksheet("Log")
        sheet.write_row(1, left, ["feeder_id", "ticket", "occurred_at", "customers_out"])
        sheet.merge_range(2, left, 5, left, "Mill")
        sheet.merge_range(6, left, 7, left, 7)
        sheet.merge_range(6, left + 3, 7, left + 3, 40)
        for row in (2, 3, 6, 7):
            sheet.write_row(row, left + 1, [f"T{row}", f"2024-03-1{row} 08:00"])
        sheet.write_row(5, left + 1, ["Total feeder_id", None, 99])
    rows = read(tmp_path / "faults.xlsx")
    assert [(r["feeder_id"], r["occurred_at"].day, r["customers_out"]) for r in rows] == [
        ("Mill", 12, None),
        ("Mill", 13, None),
        ("7", 16, 40),
        ("7", 17, None),
    ]
