"""What is published beside the forecasts, and the costs that price it.

A feeder has one row a slot. It holds codes and numbers, and the views turn them into sentences.
"""

from sqlalchemy import (
    ARRAY,
    REAL,
    Boolean,
    Column,
    Double,
    Integer,
    PrimaryKeyConstraint,
    SmallInteger,
    Table,
    Text,
)

from gridjob.store.schema.base import TIME, metadata, required

Table(
    "slot_horizon",
    metadata,
    required("slot_id", Integer),
    required("horizon_days", SmallInteger),
    required("place", SmallInteger),  # in the arrays that have a part for each horizon, from 0
    required("n_groups", SmallInteger),  # of causes
    required("n_feeders", Integer),
    Column("follow_up_days", SmallInteger),  # on one horizon: the days that pair like feeders
    required("typical_faults", Double),
    Column("customers_out", Double),
    Column("customer_minutes", Double),
    Column("customers", Double),
    PrimaryKeyConstraint("slot_id", "horizon_days"),
)
Table(
    "slot_cause",
    metadata,
    required("slot_id", Integer),
    required("place", SmallInteger),  # from 1
    required("cause_group", Text),
    PrimaryKeyConstraint("slot_id", "place"),
)
Table(
    "slot_phrase",
    metadata,
    required("slot_id", Integer),
    required("phrase", SmallInteger),  # 0 is the remainder
    required("topic", Text),
    required("template", Text),  # for format(): the value, the usual one, and a plural's "s"
    PrimaryKeyConstraint("slot_id", "phrase"),
)
Table(
    "slot_precedent",
    metadata,
    required("slot_id", Integer),
    required("place", SmallInteger),
    Column("pattern_id", SmallInteger),
    required("occurred_at", TIME),
    required("similar_feeder_id", Text),
    PrimaryKeyConstraint("slot_id", "place"),
)
Table(
    "feeder_outlook",
    metadata,
    required("slot_id", Integer),
    Column("customers_per_fault", REAL),
    Column("minutes_per_fault", REAL),
    Column("loss_gap", SmallInteger),
    Column("pattern_id", SmallInteger),
    required("feeder_id", Text),
    Column("like_feeder_id", Text),
    required("phrases", ARRAY(SmallInteger)),
    required("evidence", ARRAY(REAL)),  # for each phrase: the value, then the usual one
    required("log_factors", ARRAY(SmallInteger)),  # in thousandths; for each horizon, each phrase
    required("cause_shares", ARRAY(SmallInteger)),  # in ten-thousandths
    required("ranges", ARRAY(SmallInteger)),  # for each horizon: low, high
    # For each: a place in slot_precedent, then the dissimilarity in thousandths.
    Column("similar_faults", ARRAY(SmallInteger)),
    PrimaryKeyConstraint("slot_id", "feeder_id"),
)
Table(
    "area_outlook",
    metadata,
    required("slot_id", Integer),
    required("n_feeders", Integer),
    required("area_kind", Text),
    required("area", Text),  # empty for the grid, and for the feeders that name no area
    # For each horizon: all faults, then each group of causes.
    required("expected", ARRAY(REAL)),
    required("low", ARRAY(Integer)),
    required("high", ARRAY(Integer)),
    PrimaryKeyConstraint("slot_id", "area_kind", "area"),
)
# Only in the first slot of a new model.
Table(
    "earlier_model_forecast",
    metadata,
    required("slot_id", Integer),
    required("model_id", Integer),
    required("probability", REAL),
    required("horizon_days", SmallInteger),
    required("feeder_id", Text),
    PrimaryKeyConstraint("slot_id", "feeder_id", "horizon_days"),
)
Table(
    "cost",
    metadata,
    Column("is_only_row", Boolean, primary_key=True),
    required("currency", Text),
    Column("per_fault", Double),
    Column("per_customer_out", Double),
    Column("per_customer_minute", Double),
)
