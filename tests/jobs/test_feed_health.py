"""Forecasts, `status` and `check` agree about a feed that has failed in one district."""

from gridjob.importing.checking.check import check_inputs
from gridjob.pipeline import run
from tests.jobs.test_bad_data import NOW, published


def test_a_district_whose_alarms_stop_and_readings_with_no_values(site):
    site.query(
        """
        UPDATE grid.feeder
            SET district = CASE WHEN hashtext(feeder_id) > 0 THEN 'it''s' ELSE 'b' END;
        DELETE FROM grid.alarm_event WHERE occurred_at > now() - interval '90 days'
            AND feeder_id IN (SELECT feeder_id FROM grid.feeder WHERE district <> 'b');
        UPDATE grid.grid_state SET load_pct = NULL, current_a = NULL, voltage_kv = 'NaN'
            WHERE observed_at > now() - interval '60 days'
        """
    )
    districts = dict(site.query("SELECT feeder_id, district FROM grid.feeder"))
    for row in published(site):
        assert ("stale_alarms" in row.flags) == (districts[row.feeder_id] != "b")
        assert "stale_grid_states" in row.flags
    run(site.job, lambda: NOW)
    assert site.unhealthy() == {"feed"}
    assert "it's" in site.command("status", exits=1)
    findings = check_inputs(site.job.database, site.job.settings, NOW).findings
    assert {f.input for f in findings if f.code == "silent"} == {"alarm_event", "grid_state"}
