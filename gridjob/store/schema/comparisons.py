"""The results of the paper's experiment."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Identity, Integer, Table, Text

from gridjob.store.schema.base import TIME, metadata, required

Table(
    "comparison",
    metadata,
    Column("comparison_id", Integer, Identity(), primary_key=True),
    required("compared_at", TIME),
    *(required(name, Integer) for name in ("horizon_days", "n_faults", "n_normal")),
    required("is_simulated", Boolean),
    required("method", Text),
)
Table(
    "comparison_row",
    metadata,
    required("comparison_id", ForeignKey("comparison.comparison_id", ondelete="CASCADE")),
    *(required(name, Text) for name in ("section", "model", "calibration", "metric")),
    *(Column(name, Integer) for name in ("n_dimensions", "bin")),
    *(Column(name, Double) for name in ("mean", "deviation", "lowest", "highest")),
    required("n_runs", Integer),
)
