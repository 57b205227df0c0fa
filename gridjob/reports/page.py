"""The HTML report: one file that needs no network."""

import base64
import hashlib
from collections.abc import Iterable
from functools import partial
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gridjob import wording
from gridjob.forecasting.flags import MEANINGS
from gridjob.reports import answers, crews, labels, outlook, payload, plots, reliability
from gridjob.reports.contents import Contents, read_contents
from gridjob.reports.files import replacing
from gridjob.reports.horizons import HorizonSummary
from gridjob.reports.newest_slot import USUAL_DAYS
from gridjob.settings import Settings
from gridjob.store.database import Database
from gridjob.store.outlook import BAD_DAY

_STYLES = ("page", "tables", "crews", "detail", "print")
_SCRIPTS = (
    *("data", "elements", "address", "ranking", "crews", "map", "map_controls"),
    *("timeline", "detail", "start"),
)
_FILTERS = ("amount", "chance", "counted", "price", "rate", "sentence", "share", "whole")


def write_report(database: Database, settings: Settings, path: Path) -> Contents:
    """Returns what the page was made from."""
    with replacing(path) as draft:
        with database.snapshot() as connection:
            contents = read_contents(connection, settings)
        draft.write_bytes(render(contents).encode())
    return contents


def render(contents: Contents) -> str:
    slot = contents.slot
    templates = Environment(
        loader=PackageLoader("gridjob.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # a template is rendered once, so folding its constants only costs time
    )
    templates.filters |= {name: getattr(wording, name) for name in _FILTERS}
    templates.filters["likely"] = labels.likely
    templates.filters["day"] = partial(wording.day, zone=slot.settings.zone)
    templates.filters["day_and_time"] = partial(wording.day_and_time, zone=slot.settings.zone)
    summaries = [HorizonSummary(contents, days) for days in slot.horizons]
    # Globals, so that the macros see them too.
    templates.globals |= {
        "contents": contents,
        "slot": slot,
        "settings": slot.settings,
        "summaries": summaries,
        "main": summaries[slot.horizons.index(slot.nearest_horizon(USUAL_DAYS))],
        "answers": answers,
        "crews": crews,
        "payload": payload,
        "wording": wording,
        "labels": labels,
        "reliability": reliability,
        "outlook": outlook,
        "budget_curve": plots.budget_curve,
        "outlook_chart": plots.outlook_chart,
        "bad_day_rule": BAD_DAY,
        "flag_meanings": MEANINGS,
        "fewest_in_bin": plots.FEWEST_IN_BIN,
    }
    script = _joined(f"scripts/{name}.js" for name in _SCRIPTS)
    return templates.get_template("report.html").render(
        style=_joined(f"styles/{name}.css" for name in _STYLES),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=version("gridjob"),
    )


def _joined(names: Iterable[str]) -> Markup:
    folder = files("gridjob.reports") / "templates"
    return Markup("\n".join((folder / name).read_text(encoding="utf-8") for name in names))
