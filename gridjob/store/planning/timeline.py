"""Views that set a forecast beside what came before or after it.

LIMIT 1 and OFFSET 0 keep each look-up on its index, where a join might read every slot.
"""

import sqlalchemy as sa

from gridjob.store.definitions import View, key, required, table
from gridjob.store.forecasts import FORECAST_COMMENTS
from gridjob.store.planning.explanations import KEYS

# Only in the first slot of a new model.
EARLIER_MODEL_FORECAST = table(
    "earlier_model_forecast",
    key("slot_id", sa.Integer),
    key("feeder_id", sa.Text),
    key("horizon_days", sa.SmallInteger),
    required("model_id", sa.Integer),
    required("probability", sa.REAL),
)

_FOLLOW_UP = "h.follow_up_days * interval '24 hours'"
_LONGEST_STEP = "interval '93 days'"  # between quarterly slots
_FEWEST_FAULTS = 20
CAVEAT = (
    "This is no trial. Crews may pick feeders for signs that the forecast does not see, "
    "and the like feeders got their usual care, so the work may do more or less than this shows."
)


def _probability(slot: str, feeder: str) -> str:
    return f"""(
        SELECT probability::float8 FROM gridjob_store.forecast
        WHERE slot_id = {slot}.slot_id AND feeder_id = {feeder} AND horizon_days = h.horizon_days
    )"""


def _faults_after(feeder: str) -> str:
    return f"""(
        SELECT count(*)::int FROM gridjob.counted_fault c WHERE c.feeder_id = {feeder}
        AND c.occurred_at > m.performed_at AND c.occurred_at <= m.performed_at + {_FOLLOW_UP}
    )"""


_OUTCOME_COMMENTS = {
    "kind": "The kind of maintenance.",
    "probability_before": "The feeder's probability in the last slot before the work.",
    "like_probability_before": "The like feeder's, in the same slot.",
    "probability_after": "The feeder's probability in the first slot after the follow-up.",
    "like_probability_after": "The like feeder's, in the same slot.",
    "faults_after": "Faults in the follow-up: 90 days, or the longest horizon if shorter.",
    "like_faults_after": "Faults in the same days on the like feeder.",
}

VIEWS = (
    View(
        "risk_change",
        "How each forecast differs from the slot before, and whether data or a new model did it.",
        f"""
        SELECT {KEYS}, f.probability::float8, f.rank, earlier.as_of AS previous_as_of,
               p.probability::float8 AS previous_probability, p.rank AS previous_rank,
               f.probability::float8 - p.probability AS change,
               kept - p.probability AS change_from_data,
               CASE WHEN p.rank > 0 THEN f.probability - kept END AS change_from_model,
               CASE WHEN p.rank IS NULL THEN 'new'
                    WHEN earlier.settings_hash <> s.settings_hash THEN 'settings'
                    WHEN kept IS NULL THEN 'data or model'
                    WHEN abs(f.probability - kept) > abs(kept - p.probability) THEN 'model'
                    ELSE 'data' END AS driver
        FROM gridjob_store.slot s
        CROSS JOIN LATERAL (
            SELECT slot_id, as_of, model_id, settings_hash FROM gridjob_store.slot
            WHERE is_current AND as_of < s.as_of ORDER BY as_of DESC LIMIT 1
        ) earlier
        JOIN gridjob_store.forecast f ON f.slot_id = s.slot_id
        LEFT JOIN LATERAL (
            SELECT probability, rank FROM gridjob_store.forecast WHERE slot_id = earlier.slot_id
            AND feeder_id = f.feeder_id AND horizon_days = f.horizon_days LIMIT 1
        ) p ON true
        LEFT JOIN gridjob_store.earlier_model_forecast e
          ON (e.slot_id, e.feeder_id, e.horizon_days, e.model_id)
           = (s.slot_id, f.feeder_id, f.horizon_days, earlier.model_id),
        LATERAL (
            SELECT CASE WHEN earlier.settings_hash <> s.settings_hash THEN NULL
                        WHEN earlier.model_id = s.model_id THEN f.probability
                        ELSE e.probability END::float8 AS kept
        ) with_the_earlier_model
        WHERE s.is_current
        """,
        FORECAST_COMMENTS
        | {
            "previous_as_of": "The published slot before this one.",
            "previous_probability": "The probability then.",
            "previous_rank": "The rank then.",
            "change": "probability less previous_probability.",
            "change_from_data": "The part that the previous slot's model would have shown too.",
            "change_from_model": "The part that retraining added.",
            "driver": "data or model, whichever part is larger. Else: settings (they changed), "
            "new (no forecast then), or 'data or model' (the earlier slot was published later).",
        },
    ),
    View(
        "forecast_before_fault",
        "What was forecast before each fault: one row per counted fault and horizon that held it, "
        "from the last slot before the fault.",
        """
        SELECT c.feeder_id, c.occurred_at, c.cause, f.horizon_days::int, s.as_of,
               f.probability::float8, f.rank, h.n_feeders, f.flags,
               s.published_at < c.occurred_at AS was_published_before, s.revision
        FROM gridjob.counted_fault c
        CROSS JOIN LATERAL (
            SELECT slot_id, as_of, published_at, revision FROM gridjob_store.slot
            WHERE is_current AND as_of <= c.occurred_at ORDER BY as_of DESC LIMIT 1
        ) s
        CROSS JOIN LATERAL (
            SELECT * FROM gridjob_store.forecast
            WHERE slot_id = s.slot_id AND feeder_id = c.feeder_id OFFSET 0
        ) f
        LEFT JOIN gridjob_store.slot_horizon h
          ON h.slot_id = s.slot_id AND h.horizon_days = f.horizon_days
        WHERE c.occurred_at < s.as_of + f.horizon_days * interval '24 hours'
        """,
        FORECAST_COMMENTS
        | {
            "occurred_at": "When the fault began.",
            "cause": "Its recorded cause.",
            "n_feeders": "How many feeders were ranked.",
            "was_published_before": "False if this revision was computed after the fault, as in a "
            "backfill. forecast_revision has any earlier ones.",
        },
    ),
    View(
        "maintenance_outcome",
        "Each maintenance job with a slot before it and a closed follow-up, beside a like feeder: "
        "one for which that slot expected as many faults over the follow-up.",
        f"""
        SELECT m.feeder_id, m.performed_at, m.kind, h.horizon_days::int, o.like_feeder_id,
               {_probability("before", "m.feeder_id")} AS probability_before,
               {_probability("before", "o.like_feeder_id")} AS like_probability_before,
               later.*, {_faults_after("m.feeder_id")} AS faults_after,
               {_faults_after("o.like_feeder_id")} AS like_faults_after, h.follow_up_days::int
        FROM gridjob.maintenance m
        CROSS JOIN LATERAL (
            SELECT slot_id, as_of FROM gridjob_store.slot
            WHERE is_current AND as_of <= m.performed_at ORDER BY as_of DESC LIMIT 1
        ) before
        JOIN gridjob_store.slot_horizon h ON h.slot_id = before.slot_id AND h.follow_up_days > 0
        CROSS JOIN LATERAL (
            SELECT slot_id, as_of FROM gridjob_store.slot
            WHERE is_current AND as_of >= m.performed_at + {_FOLLOW_UP} ORDER BY as_of LIMIT 1
        ) after
        JOIN gridjob_store.slot_feed feed ON feed.slot_id = after.slot_id AND feed.feed = 'fault'
        CROSS JOIN LATERAL (
            SELECT like_feeder_id FROM gridjob_store.feeder_outlook
            WHERE slot_id = before.slot_id AND feeder_id = m.feeder_id OFFSET 0
        ) o
        CROSS JOIN LATERAL (
            SELECT {_probability("after", "m.feeder_id")} AS probability_after,
                   {_probability("after", "o.like_feeder_id")} AS like_probability_after OFFSET 0
        ) later
        WHERE m.performed_at < before.as_of + {_LONGEST_STEP}
          AND after.as_of < m.performed_at + {_FOLLOW_UP} + {_LONGEST_STEP}
          AND (NOT feed.is_silent OR feed.last_row_at >= m.performed_at + {_FOLLOW_UP})
          AND probability_after IS NOT NULL AND like_probability_after IS NOT NULL
          -- A fault since the slot would make the pair unlike.
          AND NOT EXISTS (
              SELECT FROM gridjob.counted_fault c
              WHERE c.feeder_id = ANY (ARRAY[m.feeder_id, o.like_feeder_id])
              AND c.occurred_at BETWEEN before.as_of AND m.performed_at OFFSET 0)
          -- One job may take several rows or days, and a like feeder in the same round is no guide.
          AND NOT EXISTS (
              SELECT FROM gridjob.maintenance other
              WHERE other.feeder_id = m.feeder_id AND other.kind IS NOT DISTINCT FROM m.kind
              AND other.performed_at < m.performed_at
              AND other.performed_at > m.performed_at - {_FOLLOW_UP})
          AND NOT EXISTS (
              SELECT FROM gridjob.maintenance other WHERE other.feeder_id = o.like_feeder_id
              AND other.performed_at BETWEEN before.as_of AND m.performed_at + interval '24 hours')
        """,
        _OUTCOME_COMMENTS
        | {
            "performed_at": "When the work was done.",
            "horizon_days": "The horizon of the probabilities.",
            "follow_up_days": "For how many days after the work faults are counted.",
            "like_feeder_id": "Its neighbour in the order of expected faults, before the work.",
        },
    ),
    View(
        "maintenance_effect",
        "Did risk and faults fall after maintenance, more than on like feeders? One row per kind.",
        f"""
        SELECT kind, n_jobs, probability_before, like_probability_before, probability_after,
               like_probability_after, faults_after, like_faults_after, change_per_job,
               change_per_job - margin AS change_low, change_per_job + margin AS change_high,
               CASE WHEN margin IS NULL THEN 'too few to tell'
                    WHEN change_per_job + margin < 0 THEN 'fewer faults than like feeders'
                    WHEN change_per_job - margin > 0 THEN 'more faults than like feeders'
                    ELSE 'no clear difference' END AS verdict,
               '{CAVEAT}'::text AS caveat
        FROM (
            SELECT kind, count(*)::int AS n_jobs, avg(probability_before) AS probability_before,
                   avg(like_probability_before) AS like_probability_before,
                   avg(probability_after) AS probability_after,
                   avg(like_probability_after) AS like_probability_after,
                   sum(faults_after)::int AS faults_after,
                   sum(like_faults_after)::int AS like_faults_after,
                   avg(faults_after - like_faults_after)::float8 AS change_per_job,
                   CASE WHEN least(count(*), sum(faults_after + like_faults_after))
                             >= {_FEWEST_FAULTS}
                        THEN 2 * stddev(faults_after - like_faults_after) / sqrt(count(*))
                   END AS margin
            FROM (SELECT * FROM gridjob.maintenance_outcome OFFSET 0) jobs GROUP BY kind
        ) kinds
        """,
        {
            name: f"{text} Over all jobs: the {'sum' if 'faults' in name else 'mean'}."
            for name, text in _OUTCOME_COMMENTS.items()
        }
        | {
            "kind": _OUTCOME_COMMENTS["kind"],
            "n_jobs": "How many rows of maintenance_outcome are of this kind.",
            "change_per_job": "faults_after less like_faults_after, per job. Below 0 is better.",
            "change_low": "The lower end of its 95% interval. Null with under 20 jobs or faults.",
            "change_high": "The upper end of its 95% interval.",
            "verdict": "What the interval comes to, in words.",
            "caveat": "What this cannot prove.",
        },
    ),
)
