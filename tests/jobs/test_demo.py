"""The demo, on a smaller grid."""

from datetime import timedelta

import pytest

from gridjob.cli import demo as steps
from gridjob.cli.demo import demo
from gridjob.errors import InputError
from gridjob.runtime.cluster import PrivateCluster
from tests.jobs.conftest import contents


def test_the_demo_keeps_to_its_own_folder_and_can_be_repeated(
    tmp_path, database, monkeypatch, capsys
):
    monkeypatch.setattr(steps, "FEEDERS", 40)
    monkeypatch.setattr(steps, "BACKTEST", timedelta(days=21))
    monkeypatch.setattr(steps, "CREW_WEEKS", 2)
    monkeypatch.setenv("GRIDJOB_DATABASE_URL", database.address.url)
    folder, before = tmp_path / "my demo", contents(database)
    cluster = PrivateCluster(folder / ".gridjob")
    try:
        demo(folder)
        said = capsys.readouterr().out
        demo(folder)
        assert capsys.readouterr().out == said and not cluster.is_running()
    finally:
        cluster.destroy()
    for words in ("Riskiest feeders", "held up", "simulated", "Try next", "unset GRIDJOB_DATABASE"):
        assert words in said
    assert "from the list" in said and "Where a visit now prevents most" in said
    weeks = [path.read_text() for path in folder.glob("week-*/inspections.csv")]
    assert len(weeks) == 2 and all(text.count("patrol") >= steps.VISITS_A_WEEK for text in weeks)
    assert (folder / "report.html").exists() and contents(database) == before


def test_the_demo_leaves_a_folder_of_the_users_alone(tmp_path):
    (tmp_path / "faults.csv").write_text("mine")
    with pytest.raises(InputError, match="not a demo"):
        demo(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["faults.csv"]
