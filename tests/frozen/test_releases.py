"""What users stored with any release opens whole, and its models score as they did."""

from datetime import timedelta

import pytest

from gridjob.pipeline import run
from gridjob.runtime.job import Job
from gridjob.steps.score import score_alone
from gridjob.steps.train import open_model
from gridjob.store.migrate import migrate
from gridjob.verify import verify
from tests.conftest import query
from tests.frozen.freeze import FOLDER, LAST_RUN, SETTINGS, thawed

DUMPS = sorted(FOLDER.glob("*.sql.xz"))
NUMBERS = "probability", "p_occ", "p_gmm", "p_history", "p_boosted", "expected_faults"
# Views whose other columns are not stored, but worked out by the running release's rule.
DERIVED = {"feeder_per_km": "as_of, horizon_days, feeder_id, length_km"}


def spelled(row):
    """A view's sums may differ in their last bit, with the order in which a plan adds them.

    A flag is stored, but its meaning in words is the running release's.
    """
    cells = [cell for name, cell in row._asdict().items() if name != "meaning"]
    return repr([f"{cell:.9g}" if isinstance(cell, float) else cell for cell in cells])


def test_every_release_is_frozen():
    assert {FOLDER / "0.1.0.sql.xz", FOLDER / "0.2.0.sql.xz"} <= set(DUMPS)


@pytest.mark.parametrize("dump", DUMPS, ids=lambda path: path.name)
def test_a_released_database_and_its_model(server, dump):
    job = Job(database := thawed(server, dump.name.removesuffix(".sql.xz")), SETTINGS)
    views = query(database, "SELECT viewname FROM pg_views WHERE schemaname = 'gridjob'")
    lasting = [name for (name,) in views if name != "health"]
    before = {
        name: query(database, f"SELECT {DERIVED.get(name, '*')} FROM gridjob.{name}")
        for name in lasting
    }

    migrate(database)
    for name, rows in before.items():
        columns = ", ".join(f'"{field}"' for field in rows[0]._fields) if rows else "*"
        after = query(database, f"SELECT {columns} FROM gridjob.{name}")
        if name == "flag_meaning":  # a release may add flags, but drops none
            after = [row for row in after if row.flag in {old.flag for old in rows}]
        assert sorted(map(spelled, after)) == sorted(map(spelled, rows)), name

    stored = query(database, "SELECT * FROM gridjob.current_risk ORDER BY feeder_id, horizon_days")
    as_of, model = stored[0].as_of, open_model(job, stored[0].model_id, "own")
    again = score_alone(job, as_of, model).tables["forecast"]
    for name in NUMBERS:
        assert again[name].to_list() == pytest.approx([getattr(r, name) for r in stored], rel=1e-3)

    assert not any("Input changed" in line for line in verify(job, stored[0].run_id).details)

    assert stored[0].settings_hash == SETTINGS.hash
    week = timedelta(days=7)
    assert run(job, lambda: LAST_RUN + week).published == [as_of + week]
    if dump.name == "0.1.0.sql.xz":  # its reader could put values on other rows
        (newest,) = query(database, "SELECT DISTINCT model_id FROM gridjob.current_risk")
        assert newest.model_id != model.model_id
