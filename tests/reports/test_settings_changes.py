from datetime import date

from gridjob.cli.report import report
from gridjob.runtime.job import Job
from gridjob.settings import Forecast
from tests.conftest import backfill


def test_the_page_and_the_command_say_where_settings_changed(
    server, awkward, tmp_path, monkeypatch, capsys
):
    database = server.new_database(like=awkward.database)
    forecast = Forecast(horizons_days=(7, 30))
    job = Job(database, awkward.settings.model_copy(update={"forecast": forecast}))
    backfill(job, date(2024, 7, 2), date(2024, 7, 2))
    monkeypatch.setattr("gridjob.cli.report.open_job", lambda _: job)
    report(tmp_path / "page.html")
    words = "Settings changed on 2 Jul 2024: forecast.horizons_days. The track record carries on."
    assert words in capsys.readouterr().out
    assert words in (tmp_path / "page.html").read_text(encoding="utf-8")
