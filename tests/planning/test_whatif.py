"""`whatif` and `explain --now`, against really importing the rows and scoring."""

import json
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from typer.testing import CliRunner

from gridjob.cli.main import app
from gridjob.errors import InputError
from gridjob.importing.load import import_paths
from gridjob.runtime.job import Job
from gridjob.steps.train import open_model
from gridjob.store.inputs.records import read_records
from tests.conftest import query

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


@pytest.fixture
def command(backfilled, grid_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, database=backfilled, more="", **files):
        (tmp_path / "gridjob.toml").write_text((grid_folder / "gridjob.toml").read_text() + more)
        monkeypatch.setenv("GRIDJOB_DATABASE_URL", database.address.url)
        names = map(str, written(tmp_path, files))
        done = CliRunner().invoke(app, [*arguments, *names], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    return run


@pytest.fixture
def copy(server, backfilled):
    return server.new_database(like=backfilled)


@pytest.fixture(scope="module")
def slot(backfilled):
    return query(backfilled, "SELECT * FROM gridjob.newest_slot")[0]


@pytest.fixture(scope="module")
def worst(backfilled):
    """The feeders by rank."""
    ranked = "SELECT feeder_id FROM gridjob.current_risk WHERE horizon_days = 365 ORDER BY rank"
    return [row.feeder_id for row in query(backfilled, ranked)]


def written(folder, files):
    for name, rows in files.items():
        pl.DataFrame(rows).write_csv(folder / f"{name}.csv", datetime_format="%FT%T%.f%:z")
    return [folder / f"{name}.csv" for name in files]


def scored(database, settings, slot, as_of=None, days=30):
    forecaster = open_model(Job(database, settings), slot.model_id, "own").forecaster
    with database.snapshot() as connection:
        records = read_records(connection, as_of or slot.as_of, settings)
    rows = forecaster.forecast(records, settings).filter(horizon_days=days)
    return pytest.approx(dict(rows.select("feeder_id", "probability").rows()), rel=1e-5)


def chances(answer, name="whatif_probability"):
    return {row["feeder_id"]: row[name] for row in answer["feeders"] if row[name] is not None}


def trips(feeder_id, last):
    times = [last - 2 * HOUR, last - HOUR, last]
    return [{"feeder_id": feeder_id, "occurred_at": at, "kind": "trip"} for at in times]


def test_a_what_if_equals_importing_and_scoring(
    command, copy, grid_settings, slot, worst, tmp_path
):
    then = slot.as_of - DAY
    [fault] = query(
        copy,
        "SELECT * FROM grid.fault WHERE occurred_at < %s ORDER BY occurred_at DESC LIMIT 1",
        [then],
    )
    [load] = query(
        copy,
        "SELECT * FROM grid.grid_state WHERE observed_at < %s ORDER BY observed_at DESC, 1 LIMIT 1",
        [then],
    )
    doubled = {k: 2 * v if isinstance(v, float) else v for k, v in load._asdict().items()}
    files = {
        "alarms": trips(worst[40], then),
        "maintenance": [{"feeder_id": worst[0], "performed_at": then, "renewed_share": 1}],
        "inspections": [{"feeder_id": worst[1], "inspected_at": then, "outcome": "clear", "n": 2}],
        "faults": [
            {"feeder_id": fault.feeder_id, "occurred_at": fault.occurred_at, "cause": "planned"}
        ],
        "grid_states": [doubled],
    }
    answer = command("whatif", "--json", **files)
    published = "SELECT feeder_id, probability FROM gridjob.current_risk WHERE horizon_days = 30"
    real = chances(answer, "probability")
    assert real == pytest.approx(dict(query(copy, published)), rel=1e-5)
    import_paths(copy, grid_settings, written(tmp_path, files))
    assert chances(answer) == scored(copy, grid_settings, slot)
    assert chances(answer)[worst[40]] > 1.1 * real[worst[40]]
    assert chances(answer)[worst[0]] < 0.9 * real[worst[0]]
    for name, total in answer["grid"].items():
        assert sum(row[name] for row in answer["districts"]) == pytest.approx(total)


def test_a_fault_follows_its_event_id(command, copy, grid_settings, slot, worst, tmp_path):
    def fault(feeder_id, ago, **more):
        return {"feeder_id": feeder_id, "occurred_at": slot.as_of - ago, **more}

    stored = [
        fault(worst[40], 2 * DAY, event_id="T1", cause="tree"),
        fault(worst[41], 2 * DAY, event_id="T2", cause="planned"),
    ]
    import_paths(copy, grid_settings, written(tmp_path, {"faults": stored}))
    restated = [
        fault(worst[42], 2 * DAY + HOUR, event_id="T1"),
        fault(worst[41], 3 * DAY, event_id="T2"),  # and is still planned
    ]
    answer = command("whatif", "--json", faults=restated, database=copy)
    assert chances(answer)[worst[40]] < 0.99 * chances(answer, "probability")[worst[40]]
    with pytest.raises(InputError, match="row 2: its event_id belongs to a stored fault far away"):
        command("whatif", faults=[fault(worst[40], 99 * DAY, event_id="T1")], database=copy)
    import_paths(copy, grid_settings, written(tmp_path, {"faults": restated}))
    assert chances(answer) == scored(copy, grid_settings, slot)


def test_what_lies_ahead_has_just_happened(command, copy, grid_settings, slot, worst, tmp_path):
    def files(at):
        job = {"feeder_id": worst[0], "performed_at": at, "renewed_share": 0.5}
        return {"alarms": trips(worst[40], at), "maintenance": [job]}

    answer = command("whatif", "--json", **files(datetime.now(UTC) + 9 * DAY))
    assert [note["rows"] for note in answer["redated_rows"]] == [[2, 3, 4], [2]]
    assert not answer["unused_rows"]
    import_paths(copy, grid_settings, written(tmp_path, files(slot.as_of - timedelta(seconds=1))))
    assert chances(answer) == pytest.approx(scored(copy, grid_settings, slot).expected, rel=1e-3)


def test_a_changed_feeder_is_changed_now(command, copy, grid_settings, slot, worst, tmp_path):
    feeders = [
        {"feeder_id": worst[0], "length_km": 0.5, "in_service_to": None},
        {"feeder_id": "new", "length_km": 9.0, "in_service_to": None},
    ]
    # A change that really came later does not undo it.
    later = "INSERT INTO grid.asset_change VALUES (%s, %s, 'length_km', '77')"
    query(copy, later, [worst[0], slot.as_of + DAY])
    answer = command("whatif", "--json", feeders=feeders, database=copy)
    query(copy, "UPDATE grid.asset_change SET changed_at = %s WHERE old_value = '77'", [slot.as_of])
    import_paths(copy, grid_settings, written(tmp_path, {"feeders": feeders}))
    query(copy, "DELETE FROM grid.asset_change WHERE changed_at > now() - interval '1h'")
    assert chances(answer) == scored(copy, grid_settings, slot)
    assert chances(answer).keys() - chances(answer, "probability").keys() == {"new"}
    grid = answer["grid"]
    assert grid["whatif_expected_faults"] == pytest.approx(grid["expected_faults"], rel=0.002)


def test_a_gale_equals_importing_its_forecast(command, copy, grid_settings, slot, tmp_path):
    stored = query(copy, "SELECT DISTINCT ON (weather_area) * FROM grid.weather")
    gale = [
        {"weather_area": row.weather_area, "issued_at": slot.as_of - timedelta(seconds=1)}
        | {"valid_at": slot.as_of + 2 * DAY, "temperature_c": 12, "rain_mm": 30, "gust_m_s": 30}
        for row in stored
    ]
    later = [row | {"issued_at": datetime.now(UTC)} for row in gale]
    answer = command("whatif", "--json", "--horizon", "7", weather_forecasts=later)
    import_paths(copy, grid_settings, written(tmp_path, {"weather_forecasts": gale}))
    assert chances(answer) == scored(copy, grid_settings, slot, days=7)
    rises = [day["whatif_expected_faults"] / day["expected_faults"] for day in answer["days"]]
    assert rises[1] > 1.5 and rises[1] == max(rises) and not answer["unused_rows"]


def test_it_only_reads_and_takes_the_utilitys_own_tables(command, copy, slot, worst):
    alarms = trips(worst[40], slot.as_of - HOUR)
    ours = command("whatif", "--json", alarms=alarms)
    query(
        copy,
        """
        CREATE TABLE "Log%" AS SELECT feeder_id AS line, occurred_at AT TIME ZONE 'UTC' AS at, kind,
            duration_s, recorded_at FROM grid.alarm_event;
        DELETE FROM grid.alarm_event;
        DO $$ BEGIN EXECUTE format(
            'ALTER DATABASE %I SET default_transaction_read_only = on', current_database()
        ); END $$
    """,
    )
    source = """
        [sources.alarm_event]
        table = '"Log%"'
        timezone = "UTC"
        columns = { feeder_id = "line", occurred_at = "at" }
    """
    assert command("whatif", "--json", alarms=alarms, database=copy, more=source) == ours


def test_rows_with_no_effect_are_named(command, backfilled, slot, worst):
    [stored] = query(
        backfilled, "SELECT feeder_id, occurred_at, kind FROM grid.alarm_event ORDER BY 2 LIMIT 1"
    )
    text = command(
        "whatif",
        alarms=[stored._asdict(), *trips(worst[0], slot.as_of - 400 * DAY)],
        faults=[{"feeder_id": worst[0], "occurred_at": slot.as_of - DAY, "cause": "planned"}],
        maintenance=[{"feeder_id": worst[0], "performed_at": slot.as_of, "kind": "painting"}],
    )
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert "alarms.csv 2 The inputs already hold the same row." in lines
    assert "alarms.csv 3, 4, 5 A forecast looks back only 365 days at these." in lines
    assert "faults.csv 2 The settings exclude its cause." in lines
    assert "only if it has a renewed_share" in text and "No feeder's chance moves" in text


def test_bad_rows_get_the_importers_errors(command, slot):
    with pytest.raises(InputError, match=r"alarms.csv, row 2, column feeder_id: 'nowhere'"):
        command("whatif", alarms=trips("nowhere", slot.as_of))


def test_now_at_the_slot_is_the_published_forecast(command, copy, slot, worst):
    for table in ("fault", "alarm_event"):
        query(copy, f"DELETE FROM grid.{table} WHERE occurred_at >= %s", [slot.as_of])
    now, then = (command("explain", worst[0], "--json", *o, database=copy) for o in (["--now"], []))
    assert now["probability"] == pytest.approx(then["probability"], rel=1e-6)
    assert now["rank"] == then["rank"] and now["records_have_ended"]
    assert [r["reason"] for r in now["reasons"]] == [r["reason"] for r in then["reasons"]]
    factors = [r["factor"] for r in then["reasons"]]
    assert [r["factor"] for r in now["reasons"]] == pytest.approx(factors, rel=1e-4)


def test_three_trips_this_morning_raise_the_chance(
    command, copy, grid_settings, slot, worst, tmp_path
):
    """The records are moved on, so that the slot is of yesterday and they end now."""
    shift = datetime.now(UTC) - slot.as_of - DAY
    times = """
        SELECT table_name, string_agg(format('%1$I = %1$I + {0}', column_name), ',')
        FROM information_schema.columns WHERE data_type LIKE 'timestamp%'
        AND (table_schema = 'grid' OR table_name = 'slot' AND table_schema = 'gridjob_store')
        GROUP BY 1
    """.replace("{0}", f"interval ''{shift.days} days''")
    for table, changes in query(copy, times):
        query(
            copy, f"UPDATE {'gridjob_store' if table == 'slot' else 'grid'}.{table} SET {changes}"
        )
    arguments = "explain", worst[60], "--now", "--horizon", "7"
    calm = command(*arguments, "--json", database=copy)
    alarms = trips(worst[60], datetime.now(UTC) - timedelta(minutes=1))
    supposed = command("whatif", "--json", "--horizon", "7", alarms=alarms, database=copy)
    import_paths(copy, grid_settings, written(tmp_path, {"alarms": alarms}))
    now = command(*arguments, "--json", database=copy)
    assert not now["records_have_ended"] and now["published"] == calm["published"]
    assert now["probability"] > 1.5 * calm["probability"]
    assert now["probability"] == pytest.approx(chances(supposed)[worst[60]], rel=1e-3)
    assert len(now["alarms_since_slot"]) == len(calm["alarms_since_slot"]) + 3
    assert now["burst"]["n_alarms"] >= 3 and "alarm" in now["reasons"][0]["reason"]
    text = command(*arguments, database=copy)
    assert f"{now['burst']['n_followed_by_fault']} of {now['burst']['n_like']} on this grid" in text
