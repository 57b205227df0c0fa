"""A grid with feeders, and no fault on record."""

from datetime import UTC, datetime

from gridjob.pipeline import run
from gridjob.reports.page import write_report
from gridjob.runtime.job import Job
from gridjob.settings import Settings
from tests.conftest import query


def test_the_page_says_that_there_are_no_faults(database, tmp_path):
    query(database, "INSERT INTO grid.feeder (feeder_id) VALUES ('A'), ('B'), ('C')")
    assert run(Job(database, Settings()), lambda: datetime.now(UTC)).published
    write_report(database, Settings(), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "Faults: there are no records." in page and "No fault is on record" in page
