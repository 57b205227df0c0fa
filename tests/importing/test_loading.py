"""What an import stores: everything or nothing, once, with each replaced version kept."""

import csv
import os
import random
from datetime import UTC, datetime
from pathlib import Path

import pytest

from gridjob.importing import repeats
from gridjob.importing.formats import delimited
from gridjob.inputs import TABLES
from gridjob.settings import Settings, load_settings
from gridjob.store.loading.merging import Changes

FEEDERS = "feeder_id,length_km\n007,1.5\n7,2\n"
FAULTS = "feeder_id,occurred_at,cause\n007,2024-01-01 10:00,tree\n7,2024-01-01 10:00,cable\n"


def loads_every_line(load, folder):
    imported = load(folder, settings=load_settings(folder / "gridjob.toml"))
    for table in TABLES:
        if (path := folder / f"{table.file}.csv").exists():
            n_rows = len(path.read_text().splitlines()) - 1
            assert imported.changes[table.name] == Changes(added=n_rows)
            assert load.rows(f"SELECT count(*) FROM grid.{table.name}") == [(n_rows,)]


def test_the_simulators_folder_loads(load, grid_folder):
    loads_every_line(load, grid_folder)


@pytest.mark.skipif("GRIDJOB_REAL_DATA" not in os.environ, reason="needs GRIDJOB_REAL_DATA")
@pytest.mark.parametrize("name", ["sdge", "bpa"])
def test_real_records_load(load, name):
    loads_every_line(load, Path(os.environ["GRIDJOB_REAL_DATA"], name))


def test_007_and_7_stay_two_feeders_and_a_repeat_changes_nothing(tmp_path, write, load):
    write("feeders.csv", FEEDERS), write("faults.csv", FAULTS), write("truth.csv", "x")
    assert load(tmp_path).unread == ["truth.csv"]
    stored = (
        "SELECT feeder_id, length_km, cause, fault.xmin FROM grid.fault NATURAL JOIN grid.feeder"
    )
    before = sorted(load.rows(stored))
    assert [row[:3] for row in before] == [("007", 1.5, "tree"), ("7", 2, "cable")]
    assert list(load(tmp_path).changes.values()) == [Changes(unchanged=2)] * 2
    assert sorted(load.rows(stored)) == before
    assert load.rows("TABLE gridjob.replaced_input") == []


def test_every_problem_is_named_in_one_pass_and_nothing_is_loaded(tmp_path, write, load):
    write("feeders.csv", "feeder_id,Latitude,own\nA,95,1\nB,45,2\n007,45,3")
    write("alarms.csv", "feeder,when\nA,2024-01-01")
    write(
        "faults.csv",
        """
        Outages

        feeder_id,occurred_at,restored_at,customers_out
        A,2024-01-01,,5
        C,yesterday,,many
        7,2024-01-02,2024-01-01,-1
        """,
    )
    lines = load.refused(tmp_path).splitlines()
    starts = [
        "alarms.csv has no column feeder_id or occurred_at",
        "feeders.csv, row 2, column Latitude: '95' is not from -90 to 90",
        "faults.csv, row 5, column feeder_id: 'C' is not a known feeder.",
        "faults.csv, row 5, column occurred_at: 'yesterday' is not a date",
        "faults.csv, row 5, column customers_out: 'many' is not a number",
        "faults.csv, row 6, column feeder_id: '7' is not a known feeder, though one differs",
        "faults.csv, row 6, column restored_at: '2024-01-01' is before",
        "faults.csv, row 6, column customers_out: '-1' is negative",
        "Nothing was loaded.",
    ]
    assert [s for s in starts if not any(line.startswith(s) for line in lines)] == []
    assert len(lines) == len(starts)
    assert load.rows("TABLE grid.feeder") == []


def test_a_row_that_the_database_refuses_undoes_the_other_tables(tmp_path, write, load):
    write("feeders.csv", "feeder_id,own\n007,1\n7,2"), write("faults.csv", FAULTS)
    load.rows("ALTER TABLE grid.fault ADD CHECK (cause <> 'cable')")
    assert "grid.fault refused a row" in load.refused(tmp_path)
    assert load.rows("TABLE grid.feeder") == []
    assert load.rows("SELECT FROM pg_attribute WHERE attname = 'own'") == []


def test_a_corrected_row_is_updated_and_its_old_version_kept(write, load):
    start = datetime.now(UTC)
    load(write("faults.csv", FAULTS))
    later = "feeder_id,occurred_at,cause\n7,2024-01-01T09:00Z,joint\n7,2024-02-01,tree"
    assert load(write("faults.csv", later)).changes["fault"] == Changes(added=1, updated=1)
    load(write("faults.csv", "feeder_id,occurred_at,customers_out\n007,2024-01-01 10:00,9"))
    assert load.rows("SELECT cause, customers_out FROM grid.fault ORDER BY feeder_id, 1") == [
        ("tree", 9),
        ("joint", None),
        ("tree", None),
    ]
    ((cause, loaded_at, replaced_at),) = load.rows(
        "SELECT old_row ->> 'cause', loaded_at, replaced_at FROM gridjob.replaced_input "
        "WHERE owner_id = '7'"
    )
    assert cause == "cable"
    assert start < loaded_at < replaced_at


def test_kind_is_part_of_an_alarms_identity(write, load):
    path = write("alarms.csv", "feeder_id,occurred_at,kind\nA,2024-01-01,trip\nA,2024-01-01,\n")
    assert load(path).changes["alarm_event"] == Changes(added=2)
    assert load(path).changes["alarm_event"] == Changes(unchanged=2)


def test_overlapping_exports_equal_a_dictionary_updated_in_order(write, load, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 500)
    monkeypatch.setattr(repeats, "CELLS_IN_MEMORY", 200)
    draw, expected, paths = random.Random(0), {}, []
    for number in range(3):
        rows = [(draw.choice("ABC"), draw.randint(1, 28), draw.randint(0, 2)) for _ in range(50)]
        expected |= {(feeder, day): value for feeder, day, value in rows}
        lines = (f"{feeder},2024-02-{day:02},{value}\n" for feeder, day, value in rows)
        paths.append(write(f"{number}.csv", "feeder_id,observed_at,load\n" + "".join(lines)))
    options = {"table": "grid_states", "timezone": "UTC", "repeats": "last"}
    load(paths[0], **options)
    load(*paths[1:], **options)
    stored = load.rows("SELECT feeder_id, extract(day FROM observed_at), load FROM grid.grid_state")
    assert sorted(stored) == sorted((*key, value) for key, value in expected.items())
    again = load(*paths, **options).changes["grid_state"]
    assert again == Changes(unchanged=len(expected), repeated=150 - len(expected))


def test_rows_that_disagree_are_refused_or_combined(write, load):
    path = write(
        "faults.csv",
        """
        feeder_id,occurred_at,restored_at,customers_out,cause
        A,2024-01-01T10:00Z,2024-01-01T12:00Z,100,tree
        A,2024-01-01T10:00Z,2024-01-01T11:00Z,400,
        A,2024-01-01T10:00Z,2024-01-01T11:00Z,400,
        """,
    )
    assert "row 3, column feeder_id: 'A' is in another row" in load.refused(path)
    load(path, repeats="combine")
    assert load.rows("SELECT restored_at, customers_out, cause FROM grid.fault") == [
        (datetime(2024, 1, 1, 12, tzinfo=UTC), 500, "tree")
    ]


def test_rejects_can_be_corrected_and_imported(tmp_path, write, load):
    load(write("feeders.csv", FEEDERS))
    path = write("faults.csv", FAULTS + "8,2024-01-05,=1+1\n")
    rejects = tmp_path / "rejects.csv"
    assert load(path, rejects=rejects).rejected == 1
    (row,) = csv.DictReader(rejects.read_text("utf-8-sig").splitlines())
    assert (row["gridjob_file"], row["gridjob_row"], row["cause"]) == ("faults.csv", "4", "'=1+1")
    assert "not a known feeder" in row["gridjob_problem"]
    rejects.write_text(rejects.read_text().replace(",8,", ",7,"))
    assert load(rejects, table="faults").changes["fault"] == Changes(added=1)
    assert "would overwrite" in load.refused(path, rejects=path)


def test_users_text_stays_text(write, load):
    header = 'feeder_id,"50% ""x""; DROP",^a$,xmin,Load,load,' + "é" * 40
    load(write("feeders.csv", header + "\n\\.,%s,b,c,1,2,d"))
    assert load.rows("SELECT * FROM grid.feeder")[0][-6:] == ("%s", "b", "c", 1, 2, "d")
    assert load(write("feeders.csv", header + "\n\\.,%s,b,c,1,3,d")).changes["feeder"].updated == 1


def test_a_stored_column_of_numbers_can_become_text(write, load):
    load(write("feeders.csv", "feeder_id,type\nA,1"))
    path = write("feeders.csv", "feeder_id,type\nB,2b")
    assert "is not a number" in load.refused(path)
    load(path, settings=Settings.model_validate({"features": {"nominal": ["type"]}}))
    assert load.rows("SELECT type FROM grid.feeder ORDER BY 1") == [("1",), ("2b",)]


def test_the_settings_say_which_file_is_which(tmp_path, write, load):
    write("Log [a] 2.csv", "Ckt;Off;Why\nA;03/04/2024;défaut", "cp1252")
    write("Log [a] 1.csv", "Ckt;Off;Why\nA;03/04/2024;unknown", "cp1252")
    toml = """
        [[files]]
        name = "log [a] *.csv"
        table = "faults"
        encoding = "cp1252"
        date_order = "dmy"
        columns = { feeder_id = "Ckt", occurred_at = "Off", cause = "Why" }
        """
    settings = load_settings(write("gridjob.toml", toml))
    load(tmp_path, settings=settings)
    assert load.rows("SELECT occurred_at, cause FROM grid.fault") == [
        (datetime(2024, 4, 3, tzinfo=UTC), "défaut")
    ]
    renamed = write("may.csv", "Ckt;Off;Reason\nA;03/05/2024;tree")
    assert "no column 'Why'" in load.refused(renamed, settings=settings, table="faults")
    assert settings.hash == Settings().hash


def test_a_file_for_an_input_that_has_a_source_is_refused(write, load):
    settings = Settings.model_validate({"sources": {"fault": {"table": "oms.outage"}}})
    assert "[sources.fault]" in load.refused(write("faults.csv", FAULTS), settings=settings)


def test_asset_changes_and_successions(tmp_path, write, load):
    write("feeders.csv", "feeder_id;Length km;Laid\nA;2,5;2020-01-01\nB;1;1990-01-01")
    changes = "feeder_id;changed_at;attribute;old_value\nA;2020-01-01;Length km;3,5\n"
    write("asset_changes.csv", changes + "A;2020-01-01;colour;red\nB;2020-01-01;length_km;long")
    write("successions.csv", "feeder_id,changed_at,predecessor_id,share\nA,2021-01-01,C,50")
    message = load.refused(tmp_path)
    for problem in ("'colour' is not a feeder column", "'long' is not a", "'C' is not", "'50' is"):
        assert problem in message
    write("asset_changes.csv", changes + "A;2020-01-01;laid;25.03.1970")
    write("successions.csv", "feeder_id,changed_at,predecessor_id,share\nA,2021-01-01,B,0.5")
    assert load(tmp_path).changes["succession"].added == 1
    assert load.rows("SELECT attribute, old_value FROM grid.asset_change ORDER BY 1") == [
        ("laid", "1970-03-24T23:00:00+00:00"),
        ("length_km", "3.5"),
    ]


def test_a_changed_feeder_is_dated_unless_it_is_a_correction(write, load):
    load(write("feeders.csv", FEEDERS))
    path = write("feeders.csv", FEEDERS.replace("1.5", "4"))
    assert load(path).changed_feeders == 1
    assert load.rows("SELECT feeder_id, old_value FROM grid.asset_change") == [("007", "1.5")]
    load(path, corrections=True)
    assert load.rows("TABLE grid.asset_change") == []


def test_the_command_lists_causes_and_says_that_a_backtest_has_hindsight(write, gridjob, database):
    write("gridjob.toml", '[faults]\nexclude_causes = ["Cable", "dig-in"]')
    write("log.csv", FAULTS.replace("occurred_at", "Off"))
    options = ("--table", "faults", "--column", "occurred_at=Off")
    done = gridjob("import", "log.csv", *options, database=database)
    assert "counted as faults: 'tree' (1)\nCauses not counted: 'cable' (1)" in done.stdout
    assert "hindsight" in done.stdout
    assert "'dig-in', but no fault has that cause" in done.stderr
