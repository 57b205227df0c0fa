"""The results of the paper's experiment."""

from typing import Any

import polars as pl
import sqlalchemy as sa

from gridjob.store.database import Connection
from gridjob.store.definitions import TIMESTAMPTZ, View, key, required, table
from gridjob.store.frames import write_frame

COMPARISON = table(
    "comparison",
    key("comparison_id", sa.Integer, sa.Identity()),
    required("compared_at", TIMESTAMPTZ),
    *(required(name, sa.Integer) for name in ("horizon_days", "n_faults", "n_normal")),
    required("is_simulated", sa.Boolean),
    required("method", sa.Text),
)
COMPARISON_ROW = table(
    "comparison_row",
    required("comparison_id", sa.ForeignKey("comparison.comparison_id", ondelete="CASCADE")),
    *(required(name, sa.Text) for name in ("section", "model", "calibration", "metric")),
    *(sa.Column(name, sa.Integer) for name in ("n_dimensions", "bin")),
    *(sa.Column(name, sa.Double) for name in ("mean", "deviation", "lowest", "highest")),
    required("n_runs", sa.Integer),
)


def save_comparison(connection: Connection, rows: pl.DataFrame, **facts: Any) -> int:
    new = COMPARISON.insert().values(compared_at=sa.func.now(), **facts)
    comparison_id = connection.core.execute(new.returning(COMPARISON.c.comparison_id)).scalar_one()
    write_frame(connection, COMPARISON_ROW, rows.with_columns(comparison_id=comparison_id))
    return comparison_id


VIEWS = (
    View(
        "model_comparison",
        "One row per figure of each gridjob compare. This is not a forecast: the states are a "
        "shuffled, balanced sample. For how forecasts held up, see calibration_report.",
        """
        SELECT comparison_id, compared_at,
               comparison_id = (SELECT max(comparison_id) FROM gridjob_store.comparison)
                   AS is_latest,
               section, model, calibration, n_dimensions, bin, metric,
               mean, deviation, lowest, highest, n_runs,
               horizon_days, n_faults, n_normal, is_simulated, method
        FROM gridjob_store.comparison JOIN gridjob_store.comparison_row USING (comparison_id)
        """,
        {
            "comparison_id": "One for each time that gridjob compare ran.",
            "compared_at": "When it finished.",
            "is_latest": "Whether it is the newest comparison.",
            "section": "table (Table 1, before and after calibration), dimension or reliability.",
            "model": "occ-CLUSTERS or gmm-SELECTION-COVARIANCE.",
            "calibration": "none, platt, beta or isotonic.",
            "n_dimensions": "In section dimension, the size that the embedding was held at.",
            "bin": "In section reliability, the tenth of the probability scale, from 1 to 10.",
            "metric": "What is measured on the test states, such as accuracy, auc or brier.",
            "mean": "Its mean over the runs; in section reliability, its value on all runs pooled.",
            "deviation": "Its standard deviation over the runs. Null for a single or pooled value.",
            "lowest": "Its lowest value in any run.",
            "highest": "Its highest value in any run.",
            "n_runs": "The runs in which it was defined.",
            "horizon_days": "A state is a fault state if a fault followed within this many days.",
            "n_faults": "The fault states in the sample.",
            "n_normal": "The normal states in the sample.",
            "is_simulated": "Whether the grid is simulated.",
            "method": "How the states were drawn, and which settings the models had.",
        },
    ),
)
