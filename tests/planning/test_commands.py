import json

import pytest
from typer.testing import CliRunner

from gridjob.cli.main import app
from gridjob.errors import InputError, JobError
from tests.conftest import query

COSTS = """
[planning]
currency = "EUR"
cost_per_fault = 1000
[[planning.remedies]]
name = "trim [b]trees"
cost = 30
removes = { trees = 0.5 }
"""


@pytest.fixture
def command(backfilled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, settings="", database=backfilled):
        (tmp_path / "gridjob.toml").write_text(settings)
        monkeypatch.setenv("GRIDJOB_DATABASE_URL", database.address.url)
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    return run


def test_top_ranks_a_district_by_the_costs_in_the_file(command, backfilled):
    found = command(
        "top", "--by", "cost", "--district", "North", "-n", "3", "--json", settings=COSTS
    )
    expected = query(
        backfilled,
        """SELECT feeder_id, 1000 * expected_faults FROM gridjob.current_risk
           WHERE district = 'North' AND horizon_days = 30 ORDER BY 2 DESC LIMIT 3""",
    )
    assert [(row["feeder_id"], row["expected_cost"]) for row in found] == expected


def test_top_is_a_table_and_loads_no_slow_library(gridjob, backfilled):
    done = gridjob("top", database=backfilled, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "30 days from 30 Sep 2024 (stale)" in done.stdout and len(done.stdout.splitlines()) == 23
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "psycopg" in imported and not imported & {"numba", "scipy", "sklearn", "matplotlib"}


def test_explain_prints_every_reason_and_flag(command):
    answers, text = (command("explain", "007", "--horizon", "365", *o) for o in (["--json"], []))
    assert answers["feeder_id"] == "007" and answers["flags"] and answers["similar_faults"]
    assert all(row["reason"] in text for row in answers["reasons"])
    assert all(row["meaning"] in text for row in answers["flags"])


def test_plan_equals_a_sort_when_there_is_one_remedy(command, backfilled):
    made = command("plan", "--budget", "100", "--dry-run", "--json", settings=COSTS)
    expected = query(
        backfilled,
        """SELECT feeder_id, 500 * expected_faults FROM gridjob.feeder_cause
           WHERE as_of = '2024-09-30' AND horizon_days = 365 AND cause_group = 'trees'
             AND feeder_id IN (SELECT feeder_id FROM grid.feeder WHERE overhead_share > 0)
             AND feeder_id NOT IN (SELECT feeder_id FROM grid.maintenance
                                   WHERE kind = 'tree trimming' AND performed_at > '2023-09-30')
           ORDER BY 2 DESC LIMIT 3""",
    )
    assert [visit["feeder_id"] for visit in made["visits"]] == [row[0] for row in expected]
    assert (made["cost"], made["removed"]) == (90, pytest.approx(sum(row[1] for row in expected)))
    text = command("plan", "--visits", "2", "--dry-run", settings=COSTS)
    assert "trim [b]trees: costs 30 EUR per visit" in text and "2 visits" in text
    assert "0 visits" in command("plan", "--budget", "10", "--dry-run", settings=COSTS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["top", "--district", "north"],
            "no feeder has the district 'north'. Try one like 'North'",
        ),
        (["top", "--horizon", "14"], "It has 7, 30, 365"),
        (["top", "--by", "cost"], "No cost is set"),
        (["explain", "7'; --"], "No feeder has the feeder_id"),
        (["plan"], "Give --budget, --visits or both"),
        (["plan", "--budget", "inf"], "an amount of money"),
        (["plan", "--visits", "3"], "No remedy is set"),
    ],
)
def test_a_question_that_cannot_be_answered_says_why(command, arguments, message):
    with pytest.raises(InputError, match=f"(?i){message}"):
        command(*arguments)


def test_unknown_losses_are_not_ranked(command, server, backfilled):
    database = server.new_database(like=backfilled)
    query(
        database, "UPDATE gridjob_store.feeder_outlook SET minutes_per_fault = NULL, loss_gap = 3"
    )
    with pytest.raises(InputError, match="restored_at"):
        command("top", "--by", "minutes", database=database)
    assert "Unknown: fewer than 5 faults" in command("explain", "007", database=database)


def test_nothing_published_is_said_plainly(command, database):
    with pytest.raises(JobError, match="No forecast is published yet"):
        command("top", database=database)
