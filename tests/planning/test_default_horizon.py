"""The commands and the report open on the same horizon."""

import json
import re
from datetime import date

from typer.testing import CliRunner

from gridjob.cli.main import app
from gridjob.importing.load import import_paths
from gridjob.runtime.job import Job
from gridjob.settings import Settings
from gridjob.simulation import simulate
from tests.conftest import backfill


def test_with_7_and_90_days_all_open_on_90(database, tmp_path, monkeypatch):
    settings = Settings(forecast={"horizons_days": [7, 90]})
    grid = simulate(21, date(2024, 1, 1), date(2024, 6, 30))
    grid.feeders.write_csv(tmp_path / "feeders.csv")
    grid.faults.write_csv(tmp_path / "faults.csv")
    import_paths(database, settings, [tmp_path])
    backfill(Job(database, settings), date(2024, 7, 1), date(2024, 7, 1))
    (tmp_path / "gridjob.toml").write_text("[forecast]\nhorizons_days = [7, 90]\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRIDJOB_DATABASE_URL", database.address.url)

    def run(*arguments):
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    assert json.loads(run("top", "--json"))[0]["horizon_days"] == 90
    assert json.loads(run("explain", "001", "--json"))["horizon_days"] == 90
    run("report", "--output", "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert re.search(r'"main_horizon": ?(\d+)', page)[1] == "90"
