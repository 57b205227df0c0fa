import csv
import json
import re
import resource
from datetime import datetime

import openpyxl
import polars as pl
import pytest

from gridjob.errors import InputError, JobError
from gridjob.reports.export import Selection, export_ranking
from gridjob.reports.files import replacing
from gridjob.reports.page import write_report
from gridjob.settings import Settings
from tests.conftest import query
from tests.reports.conftest import AWKWARD_IDS

ENDINGS = ("csv", "xlsx", "parquet", "geojson")


def read(path):
    if path.suffix == ".csv":
        with path.open(newline="", encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))
    if path.suffix == ".xlsx":
        header, *rows = openpyxl.load_workbook(path).worksheets[0].values
        return [dict(zip(header, row, strict=True)) for row in rows]
    if path.suffix == ".parquet":
        return pl.read_parquet(path).to_dicts()
    return [feature["properties"] for feature in json.loads(path.read_bytes())["features"]]


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_format_holds_the_current_ranking_and_marks_it(
    backfilled, grid_settings, tmp_path, ending
):
    path = tmp_path / f"ranking.{ending}"
    expected = query(backfilled, "SELECT * FROM gridjob.current_risk ORDER BY horizon_days, rank")
    assert export_ranking(backfilled, grid_settings, path) == len(expected)
    for row, risk in zip(read(path), expected, strict=True):
        assert (row["feeder_id"], int(row["rank"])) == (risk.feeder_id, risk.rank)
        assert (int(row["horizon_days"]), row["district"]) == (risk.horizon_days, risk.district)
        for name in ("probability", "expected_faults", "p_history"):
            assert float(row[name]) == pytest.approx(getattr(risk, name), rel=1e-12)
        assert row["is_simulated"] in (True, "true") and row["is_stale"] in (True, "true")
        assert (row["flags"] or "") in (risk.flags or "", " ".join(risk.flags))


@pytest.mark.parametrize("ending", ENDINGS[1:])
def test_typed_formats_give_every_id_back_as_spelled(awkward, tmp_path, ending):
    path = tmp_path / f"ranking.{ending}"
    export_ranking(awkward.database, awkward.settings, path)
    rows = pl.read_excel(path).to_dicts() if ending == "xlsx" else read(path)
    assert {row["feeder_id"]: row["name"] for row in rows} == {i: f"{i} line" for i in AWKWARD_IDS}
    assert not any(row["is_simulated"] for row in rows)


def test_a_workbook_holds_text_cells_local_times_and_its_warnings(awkward, tmp_path):
    export_ranking(awkward.database, awkward.settings, tmp_path / "r.XLSX")
    ranking, notes = openpyxl.load_workbook(tmp_path / "r.XLSX").worksheets
    columns = {cells[0].value: cells[1:] for cells in ranking.columns}
    for name in ("feeder_id", "name", "district"):
        assert {(cell.data_type, cell.number_format) for cell in columns[name]} == {("s", "@")}
    assert columns["as_of"][0].value == datetime.fromisoformat("2024-07-01")
    assert ranking.title == "Ranking (stale)"
    said = " ".join(note for (note,) in notes.values)
    assert "Out of date" in said and "Pacific/Auckland" in said and "alarm feed is silent" in said


def test_csv_spells_ids_for_programs_and_runs_no_formula(awkward, tmp_path):
    path = tmp_path / "r.csv"
    export_ranking(awkward.database, awkward.settings, path)
    rows = read(path)
    formulas = {"=1+1": "'=1+1", "@SUM(A1)": "'@SUM(A1)", "+A1": "'+A1", "a;=B2": "a;'=B2"}
    formulas["'=kept"] = "''=kept"
    assert {row["feeder_id"] for row in rows} == {formulas.get(i, i) for i in AWKWARD_IDS}
    labels = {row["feeder_label"] for row in rows}
    assert {"Feeder 007", "Feeder 7", "Feeder 3-4", "Feeder =1+1"} <= labels
    assert rows[0]["as_of"] == "2024-07-01T00:00:00+12:00"
    # Whichever separator the spreadsheet's region expects.
    for separator in ",;\t":
        with path.open(newline="", encoding="utf-8-sig") as file:
            cells = [cell for line in csv.reader(file, delimiter=separator) for cell in line]
        assert {cell for cell in cells if re.match(r"\s*[=+@-]", cell)} <= {"-12"}


def test_geojson_puts_longitude_first_and_keeps_feeders_without_a_position(
    server, backfilled, grid_settings, tmp_path
):
    database = server.new_database(like=backfilled)
    first, second, third = query(
        database,
        "SELECT * FROM gridjob.current_priority WHERE horizon_days = 7 ORDER BY rank LIMIT 3",
    )
    move = "UPDATE gridjob_store.feeder SET latitude = %s WHERE feeder_id = %s"
    query(database, move, [None, second.feeder_id])
    query(database, move, [5_412_000, third.feeder_id])  # a northing, in metres
    export_ranking(database, grid_settings, tmp_path / "r.geojson", Selection([7], top=3))
    features = json.loads((tmp_path / "r.geojson").read_bytes())["features"]
    point = {"type": "Point", "coordinates": [first.longitude, first.latitude]}
    assert [feature["geometry"] for feature in features] == [point, None, None]


def test_the_command_filters_then_takes_the_top_of_each_horizon(
    backfilled, grid_folder, gridjob, tmp_path
):
    ranking = query(backfilled, "SELECT * FROM gridjob.current_risk ORDER BY rank")
    district = ranking[-1].district
    done = gridjob(
        *("export", "-o", "r.csv", "--config", grid_folder / "gridjob.toml"),
        *("--horizon", 7, "--horizon", 365, "--district", district, "--top", 2),
        database=backfilled,
    )
    local = [row for row in ranking if row.district == district]
    expected = [r for days in (7, 365) for r in [r for r in local if r.horizon_days == days][:2]]
    assert [(row["feeder_id"], int(row["rank"])) for row in read(tmp_path / "r.csv")] == [
        (row.feeder_id, row.rank) for row in expected
    ]
    assert "Wrote 4 rows" in done.stdout
    assert "Simulated" in done.stderr and "Out of date" in done.stderr


@pytest.mark.parametrize(
    ("name", "selection", "words"),
    [
        ("r.txt", Selection(), ".csv, .xlsx, .parquet, .geojson"),
        ("missing/r.csv", Selection(), "a folder that exists"),
        ("r.csv", Selection(horizons=[30, 14]), "no horizon_days 14. It has: 30"),
        ("r.csv", Selection(districts=["1"]), "no district '1'. It has: '01'"),
    ],
)
def test_a_bad_request_names_the_choices_and_writes_nothing(
    awkward, tmp_path, name, selection, words
):
    with pytest.raises(InputError, match=re.escape(words)):
        export_ranking(awkward.database, awkward.settings, tmp_path / name, selection)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("write", [export_ranking, write_report])
def test_without_forecasts_it_says_what_to_run(database, tmp_path, write):
    with pytest.raises(JobError, match="gridjob run"):
        write(database, Settings(), tmp_path / "r.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", [*ENDINGS, "html"])
def test_a_disk_without_room_leaves_the_old_file_whole(awkward, tmp_path, ending):
    path = tmp_path / f"r.{ending}"
    path.write_text("last week's")
    write = write_report if ending == "html" else export_ranking
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(JobError, match=r"Cannot write .*File too large") as raised:
            write(awkward.database, awkward.settings, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert raised.value.exit_code == 1
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "last week's"
    write(awkward.database, awkward.settings, path)
    assert path.stat().st_size > 2000


def test_replacing_keeps_a_link_and_a_private_mode(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    with replacing(link) as draft:
        draft.write_text("new")
    assert link.is_symlink() and target.read_text() == "new"
    assert target.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("ending", ["csv", "xlsx", "geojson"])
def test_local_times_follow_the_rules_that_decide_slots(server, awkward, tmp_path, ending):
    database = server.new_database(like=awkward.database)
    query(
        database,
        """
        UPDATE gridjob_store.settings
        SET document = document || '{"timezone": "America/Vancouver"}';
        UPDATE gridjob_store.feeder SET last_maintenance_at = '2026-12-16 06:30Z'
        """,
    )
    export_ranking(database, awkward.settings, path := tmp_path / f"r.{ending}")
    wanted = "2026-12-15 23:30:00" if ending == "xlsx" else "2026-12-15T23:30:00-07:00"
    assert {str(row["last_maintenance_at"]) for row in read(path)} == {wanted}
