"""The tutorial's commands, as it gives them, lead from the raw export to the report."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import polars as pl

from tests.conftest import query

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def test_the_tutorial(tmp_path, server, gridjob):
    export = Path(shutil.copy(ROOT / "examples" / "outage_export_2025.csv", tmp_path))
    database = server.new_database()
    seen = export.read_text("utf-8-sig")
    for line in "".join(blocks("sh")).splitlines():
        arguments = shlex.split(line, comments=True)[1:]
        done = gridjob(*arguments, database=database, exits=2 if "# fails" in line else 0)
        seen += done.stdout + done.stderr

    assert [line for line in "".join(blocks("text")).splitlines() if line not in seen] == []
    proposed = tomllib.loads((tmp_path / "gridjob.toml").read_text())
    assert proposed["files"] == tomllib.loads(blocks("toml")[0])["files"]
    ranking = pl.read_excel(tmp_path / "ranking.xlsx")
    assert ranking["feeder_id"].n_unique() == 148
    assert "020" in ranking["feeder_id"]
    assert "020" in (tmp_path / "report.html").read_text()
    assert query(database, "SELECT bool_or(hindsight) FROM gridjob.calibration_report") == [(True,)]
    assert query(database, "SELECT count(DISTINCT as_of) FROM gridjob.feeder_forecast") == [(26,)]
