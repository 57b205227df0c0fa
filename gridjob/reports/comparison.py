"""A comparison as a page, or as rows in a file."""

import io
import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from gridjob.comparison import tables
from gridjob.comparison.results import Comparison
from gridjob.comparison.sample import CAUTION
from gridjob.comparison.verdict import verdict
from gridjob.reports.comparison_plots import dimension_curve, reliability_diagrams
from gridjob.reports.files import format_of


def encoder(path: Path) -> Callable[[Comparison], bytes]:
    """What makes a file of the format that the ending names."""
    formats: dict[str, Callable[[Comparison], bytes]] = {
        ".html": lambda comparison: as_html(comparison).encode(errors="replace"),
        ".json": lambda comparison: as_json(comparison).encode(),
        ".csv": lambda comparison: _rows_file(comparison, pl.DataFrame.write_csv),
        ".xlsx": lambda comparison: _rows_file(comparison, pl.DataFrame.write_excel),
        ".parquet": lambda comparison: _rows_file(comparison, pl.DataFrame.write_parquet),
    }
    return format_of(path, formats)


def as_json(comparison: Comparison) -> str:
    sample = comparison.sample
    document = {
        "caution": CAUTION,
        "verdict": verdict(comparison),
        "source": sample.source,
        "is_simulated": sample.is_simulated,
        "n_faults": sample.n_faults,
        "n_normal": sample.n_normal,
        "features": sample.features,
        "plan": asdict(comparison.plan),
        "rows": comparison.rows.to_dicts(),
    }
    return json.dumps(document, indent=1, allow_nan=False)


def as_html(comparison: Comparison) -> str:
    templates = Environment(
        loader=PackageLoader("gridjob.reports"), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template("comparison.html").render(
        caution=CAUTION,
        description=tables.description(comparison),
        verdict=verdict(comparison),
        features=comparison.sample.plain_features,
        table_1=tables.table_1(comparison),
        by_dimension=tables.by_dimension(comparison),
        by_calibration=tables.by_calibration(comparison),
        curve=dimension_curve(comparison) if comparison.plan.curve_model else None,
        diagrams={m: reliability_diagrams(comparison, m) for m in comparison.plan.models},
    )


def _rows_file(
    comparison: Comparison, write: Callable[[pl.DataFrame, io.BytesIO], object]
) -> bytes:
    """No cell holds the user's own text, so none can pass for a formula."""
    file = io.BytesIO()
    is_simulated = comparison.sample.is_simulated
    write(comparison.rows.with_columns(is_simulated=is_simulated, caution=pl.lit(CAUTION)), file)
    return file.getvalue()
