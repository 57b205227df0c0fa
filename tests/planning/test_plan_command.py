import polars as pl
import pytest

from gridjob.errors import InputError
from tests.conftest import query
from tests.planning.test_commands import COSTS, command  # noqa: F401


@pytest.fixture
def planned(command, server, backfilled):  # noqa: F811
    database = server.new_database(like=backfilled)

    def run(*arguments):
        return command("plan", *arguments, settings=COSTS, database=database)

    return run, database


def test_the_last_plan_is_current_and_the_sheet_holds_it(planned, tmp_path):
    run, database = planned
    run("--budget", "30", "-o", "first.csv")
    made = run("--budget", "60", "--budget", "30", "--json", "-o", "plan.xlsx")
    run("--visits", "0", "--dry-run", "-o", "empty.xlsx")
    names = ["year", "feeder_id", "remedy", "cost", "saifi_removed", "net_present_value"]
    stored = query(database, f"SELECT {', '.join(names)} FROM gridjob.current_plan")
    assert sorted(stored) == sorted(tuple(job[n] for n in names) for job in made["visits"])
    assert sorted(row[0] for row in stored) == [1, 1, 2] and all(row[-1] > 0 for row in stored)
    assert query(database, "SELECT count(*) FROM gridjob.plan_history") == [(4,)]
    jobs, years, _, notes = pl.read_excel(tmp_path / "plan.xlsx", sheet_id=0).values()
    assert sorted(jobs.select(names[:4]).rows()) == sorted(row[:4] for row in stored)
    assert years["cost"].to_list() == [60, 30]
    assert set(made["assumptions"]) <= set(notes.to_series())


def test_the_text_gives_totals_places_and_the_currency(planned):
    text = planned[0]("--budget", "100")
    assert "3 visits for 90.0 EUR" in text and "Budget left: 10.0 EUR" in text
    assert "By district" in text and "Cost (EUR)" in text and "The ranking asks" in text
    with pytest.raises(InputError, match="2 budgets for 3 years"):
        planned[0]("--budget", "1", "--budget", "2", "--years", "3")
