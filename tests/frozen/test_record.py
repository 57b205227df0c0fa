"""A released database's track record comes through the upgrade, and through the runs after it."""

import pytest

from gridjob.runtime.job import Job
from gridjob.settings import Forecast
from gridjob.steps.evaluate import evaluate
from gridjob.store.migrate import migrate
from tests.conftest import query
from tests.frozen.freeze import SETTINGS, thawed

KEYS = "as_of, horizon_days, model, segment"


@pytest.mark.parametrize("deleted", [0, 20])
def test_evaluations_are_redone_to_the_same_figures(server, deleted):
    database = thawed(server, "0.1.0")
    # Of a feeder deleted before the first run, the old version had kept no columns of your own.
    rows = (
        "segment = 'all' OR segment LIKE 'district=%'" if deleted else "segment <> 'without_work'"
    )
    report = f"SELECT * FROM gridjob.calibration_report WHERE {rows} ORDER BY {KEYS}"
    before = query(database, report)
    assert any(row.n_faults for row in before)

    migrate(database)
    gone = f"feeder_id IN (SELECT feeder_id FROM grid.feeder ORDER BY 1 LIMIT {deleted})"
    for table in "fault", "feeder":
        unlinked = "SET session_replication_role = replica"
        query(database, f"{unlinked}; DELETE FROM grid.{table} WHERE {gone}")
    more_horizons = Forecast(horizons_days=(7, 30, 90))
    evaluate(Job(database, SETTINGS.model_copy(update={"forecast": more_horizons})))

    for old, new in zip(before, query(database, report), strict=True):
        assert new.run_id > old.run_id
        for name in {*old._fields} - {"run_id", "evaluated_at", *["hindsight"] * deleted}:
            was = getattr(old, name)
            # The old version took Student's t from a table with three decimals.
            within = 1e-3 if name.endswith(("_low", "_high")) else 1e-9
            wanted = pytest.approx(was, within, within) if isinstance(was, float) else was
            assert getattr(new, name) == wanted, name
