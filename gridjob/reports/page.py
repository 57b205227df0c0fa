"""The HTML report."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from gridjob.errors import JobError
from gridjob.reports.files import replacing
from gridjob.reports.plots import reliability_diagram
from gridjob.settings import Settings
from gridjob.store import loading_tables, results
from gridjob.store.database import Database


def write_report(database: Database, settings: Settings, path: Path) -> None:
    with database.snapshot() as connection:
        ranking = results.current_risk(connection)
        calibration = results.latest_calibration(connection)
        bins = results.latest_reliability(connection)
        causes = loading_tables.causes(connection)
    if not ranking:
        raise JobError("There are no forecasts to report yet. Run: gridjob run")
    templates = Environment(
        loader=PackageLoader("gridjob.reports"), autoescape=True, undefined=StrictUndefined
    )
    page = templates.get_template("report.html").render(
        settings=settings,
        ranking=ranking,
        calibration=calibration,
        diagrams={
            days: reliability_diagram([b for b in bins if b.horizon_days == days])
            for days in sorted({b.horizon_days for b in bins})
        },
        causes=[cause for cause, _ in causes if cause not in settings.faults.exclude_causes],
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")
