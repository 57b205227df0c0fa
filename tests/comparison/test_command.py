import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from gridjob.cli.main import app
from gridjob.comparison.grid_sample import sample_grid, sample_times
from gridjob.comparison.sample import CAUTION
from gridjob.errors import InputError
from gridjob.store.inputs.records import read_records
from tests.conftest import query

QUICK = ["--runs", 2, "--max-dimensions", 2, "--max-components", 2, "--model", "gmm-aic-separate"]
HOSTILE = "<script>\x1b[2J{{7*7}}"


def compare(*arguments):
    return CliRunner().invoke(app, ["compare", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.fixture
def states(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    path = tmp_path / f"{HOSTILE}.csv"
    frame = pl.DataFrame({HOSTILE: rng.normal(3 * y), "kind": rng.choice(["a", "b"], 200), "y": y})
    path.write_text(frame.write_csv())
    return path


def test_every_output_holds_the_figures_and_the_caution(states, tmp_path):
    files = {kind: tmp_path / f"out.{kind}" for kind in ("html", "csv", "xlsx", "parquet", "json")}
    outputs = [part for path in files.values() for part in ("-o", path)]
    shown = compare(states, *QUICK, "--model", "occ-2", *outputs)

    rows = pl.read_parquet(files["parquet"])
    row = rows.filter(section="table", model="occ-2", calibration="none", metric="accuracy")
    page = files["html"].read_text()
    for text in (shown, page):
        assert f"{row['mean'].item():.3f}" in text
        assert CAUTION in " ".join(text.split())
    assert "\x1b" not in shown
    assert "<script>" not in page
    assert page.count("<svg") == 3

    document = json.loads(files["json"].read_text())
    assert document["caution"] == CAUTION
    assert document["rows"] == rows.drop("caution", "is_simulated").to_dicts()
    for other in (pl.read_csv(files["csv"]), pl.read_excel(files["xlsx"])):
        assert other["mean"].to_list() == pytest.approx(rows["mean"].to_list())
        assert other["caution"][0] == CAUTION


def test_workers_give_the_serial_result(states):
    assert compare(states, *QUICK, "--json", "--workers", 2) == compare(states, *QUICK, "--json")


def test_a_cluster_gives_the_serial_result(states):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster:
        spread = compare(states, *QUICK, "--json", "--cluster", cluster.scheduler_address)
    assert spread == compare(states, *QUICK, "--json")


def test_bad_usage_is_refused_before_any_work(states, tmp_path):
    before = states.read_bytes()
    for arguments, message in [
        ([states, "-o", states], "would overwrite"),
        ([states, "-o", tmp_path / "out.doc"], "Cannot tell the format"),
        ([states, "-o", tmp_path / "nowhere" / "out.csv"], "Cannot write"),
        ([states, "--model", "svm"], "no model 'svm'"),
        ([states, "--circular", "kind"], "COLUMN=PERIOD"),
        ([states, "--horizon", 7], "is for the database"),
        (["--label", "y"], "describes a file"),
    ]:
        with pytest.raises(InputError, match=message):
            compare(*arguments)
    assert list(tmp_path.iterdir()) == [states]
    assert states.read_bytes() == before


def test_a_databases_comparison_is_kept_in_a_view(server, imported, grid_folder, monkeypatch):
    database = server.new_database(like=imported)
    monkeypatch.setenv("GRIDJOB_DATABASE_URL", database.address.url)
    options = ["--config", grid_folder / "gridjob.toml", "--horizon", 30, "--max-states", 120]
    document = json.loads(compare(*QUICK, "--model", "occ-2", "--json", *options))

    assert (document["n_faults"], document["n_normal"], document["is_simulated"]) == (60, 60, True)
    assert set(document["features"]) == {"numeric", "nominal", "circular", "location", "sequence"}
    columns = ", ".join(document["rows"][0])
    stored = query(database, f"SELECT {columns} FROM gridjob.model_comparison WHERE is_latest")
    assert set(stored) == {tuple(row.values()) for row in document["rows"]}


def test_a_database_without_faults_is_refused(database, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRIDJOB_DATABASE_URL", database.address.url)
    with pytest.raises(InputError, match="holds no faults"):
        compare(*QUICK)


def test_each_feeder_and_horizon_with_a_fault_gives_one_fault_state(imported, grid_settings):
    as_of = datetime(2024, 6, 1, 12, tzinfo=UTC)
    with imported.snapshot() as connection:
        times = sample_times(as_of, grid_settings, 30)
        records = read_records(connection, as_of, grid_settings, times=times)
    sample = sample_grid(records, grid_settings, 30, 100_000, 0)

    midnight = datetime(2024, 6, 1, tzinfo=grid_settings.zone)
    starts = [midnight - timedelta(days=30 * back) for back in range(1, 18)]
    ((expected,),) = query(
        imported,
        """
        SELECT count(DISTINCT (feeder_id, as_of))
        FROM unnest(%s) AS as_of, grid.fault JOIN grid.feeder USING (feeder_id)
        WHERE occurred_at >= as_of AND occurred_at < as_of + interval '720 hours'
          AND lower(cause) <> ALL(%s) AND tstzrange(in_service_from, in_service_to) @> as_of
        """,
        [starts, list(grid_settings.faults.exclude_causes)],
    )
    assert "17 dates" in sample.source
    assert (sample.n_faults, sample.n_normal) == (expected, expected)
