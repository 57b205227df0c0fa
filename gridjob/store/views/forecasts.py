"""Views of the forecasts."""

from gridjob.store.views.view import View

FORECAST_COMMENTS = {
    "probability": "The chance of at least one counted fault on the feeder within the horizon.",
    "probability_low": "The lower end of the range in which the feeder's true chance likely lies.",
    "probability_high": "The upper end of the range in which the feeder's true chance likely lies.",
    "p_occ": "The one-class classifier's own calibrated probability. If null, flags say why.",
    "p_gmm": "The Gaussian mixtures' own calibrated probability. If null, flags say why.",
    "p_history": "The probability from the feeder's fault history, shrunk towards its peers'.",
    "p_boosted": "The boosted model's own calibrated probability. If null, flags say why.",
    "expected_faults": "The expected number of faults within the horizon. Adds up over feeders.",
    "expected_faults_ordinary": "The same, leaving out major event days.",
    "failure_rate_per_year": "Expected faults, scaled from the horizon to a year.",
    "rank": "1 for the highest probability of the slot and horizon. Ties go by feeder_id.",
    "flags": "Why this number is weaker than usual. Empty if it is not.",
    "revision": "1 when first published, and one more with each restatement.",
    "is_live": "True if published on schedule; false if backfilled, caught up or restated.",
    "published_at": "When this revision was published.",
}
# Stored as real, shown as double precision: PostgreSQL would add reals up in single precision.
_COLUMNS = """
    s.as_of, f.horizon_days::int, f.feeder_id,
    f.probability::float8, f.probability_low::float8, f.probability_high::float8,
    f.p_occ::float8, f.p_gmm::float8, f.p_history::float8, f.p_boosted::float8,
    f.expected_faults::float8, f.expected_faults_ordinary::float8, f.failure_rate_per_year::float8,
    f.rank, f.flags, s.model_id, s.run_id, s.revision, s.is_live, s.published_at, s.settings_hash
"""
_JOINED = "gridjob_store.slot s JOIN gridjob_store.forecast f USING (slot_id)"
NEWEST_SLOT = (
    "(SELECT slot_id FROM gridjob_store.slot WHERE is_current ORDER BY as_of DESC LIMIT 1)"
)

VIEWS = (
    View(
        "feeder_forecast",
        "One row per slot, horizon and feeder, in its latest revision.",
        f"SELECT {_COLUMNS} FROM {_JOINED} WHERE s.is_current",
        FORECAST_COMMENTS,
    ),
    View(
        "forecast_revision",
        "Every revision of every forecast, including those that a restatement replaced.",
        f"SELECT {_COLUMNS}, s.is_current FROM {_JOINED}",
        FORECAST_COMMENTS | {"is_current": "True for the revision that feeder_forecast shows."},
    ),
    View(
        "current_risk",
        "One row per horizon and feeder, for the newest slot.",
        f"""
        SELECT {_COLUMNS}, d.name, d.substation, d.district,
               -- Work that a loader has added to schema grid shows before the next run.
               greatest(d.last_maintenance_at, (
                   SELECT max(performed_at) FROM grid.maintenance m
                   WHERE m.feeder_id = f.feeder_id AND performed_at <= now()
               )) AS last_maintenance_at,
               now() > s.stale_at AS is_stale
        FROM {_JOINED} LEFT JOIN gridjob_store.feeder d USING (feeder_id)
        WHERE s.slot_id = {NEWEST_SLOT}
        """,
        FORECAST_COMMENTS
        | {
            "last_maintenance_at": "The feeder's latest maintenance, even if after as_of.",
            "is_stale": "True once the next slot is more than an hour overdue.",
        },
    ),
)
