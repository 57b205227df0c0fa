"""Why a forecast is what it is, and how far to trust it.

A feeder has one row a slot. It holds codes and numbers, and the views turn them into sentences.
"""

from typing import Any

import sqlalchemy as sa
from psycopg import sql

from gridjob.forecasting.flags import MEANINGS
from gridjob.states.topics import LOCATION, SIZE
from gridjob.store.database import Connection
from gridjob.store.definitions import TIMESTAMPTZ, View, key, required, table
from gridjob.store.forecasts import FORECAST_COMMENTS
from gridjob.store.ledger import NEWEST_SLOT

SLOT_HORIZON = table(
    "slot_horizon",
    key("slot_id", sa.Integer),
    key("horizon_days", sa.SmallInteger),
    required("place", sa.SmallInteger),  # in the arrays that have a part for each horizon, from 0
    required("n_groups", sa.SmallInteger),  # of causes
    required("n_feeders", sa.Integer),
    sa.Column("follow_up_days", sa.SmallInteger),  # on one horizon: the days that pair like feeders
    required("typical_faults", sa.Double),
    sa.Column("customers_out", sa.Double),
    sa.Column("customer_minutes", sa.Double),
    sa.Column("customers", sa.Double),
)
SLOT_PHRASE = table(
    "slot_phrase",
    key("slot_id", sa.Integer),
    key("phrase", sa.SmallInteger),  # 0 is the remainder
    required("topic", sa.Text),
    required("template", sa.Text),  # for format(): the value, the usual one, and a plural's "s"
)
SLOT_PRECEDENT = table(
    "slot_precedent",
    key("slot_id", sa.Integer),
    key("place", sa.SmallInteger),
    sa.Column("pattern_id", sa.SmallInteger),
    required("occurred_at", TIMESTAMPTZ),
    required("similar_feeder_id", sa.Text),
)
FEEDER_OUTLOOK = table(
    "feeder_outlook",
    key("slot_id", sa.Integer),
    key("feeder_id", sa.Text),
    sa.Column("customers_per_fault", sa.REAL),
    sa.Column("minutes_per_fault", sa.REAL),
    sa.Column("loss_gap", sa.SmallInteger),
    sa.Column("pattern_id", sa.SmallInteger),
    sa.Column("like_feeder_id", sa.Text),
    required("phrases", sa.ARRAY(sa.SmallInteger)),
    required("evidence", sa.ARRAY(sa.REAL)),  # for each phrase: the value, then the usual one
    required(
        "log_factors", sa.ARRAY(sa.SmallInteger)
    ),  # in thousandths; for each horizon, each phrase
    required("cause_shares", sa.ARRAY(sa.SmallInteger)),  # in ten-thousandths
    required("ranges", sa.ARRAY(sa.SmallInteger)),  # for each horizon: low, high
    # For each: a place in slot_precedent, then the dissimilarity in thousandths.
    sa.Column("similar_faults", sa.ARRAY(sa.SmallInteger)),
    sa.Column("lasting_rate", sa.REAL),  # faults a year; null in a slot of 0.1.0
)

KEYS = "s.as_of, f.horizon_days::int, f.feeder_id"
# A forecast f of slot s, with what was stored about its horizon h and its feeder o.
OUTLOOKS = """
    gridjob_store.slot s
    JOIN gridjob_store.forecast f USING (slot_id)
    JOIN gridjob_store.slot_horizon h USING (slot_id, horizon_days)
    JOIN gridjob_store.feeder_outlook o USING (slot_id, feeder_id)
"""
# Series have fixed ends, or PostgreSQL would expect 1,000 rows of each and plan for that.
MOST_REASONS, _MOST_SIMILAR = 5, 3
# Reason i of such a forecast. Reason 0 is the remainder.
LOG_FACTOR = "o.log_factors[h.place * cardinality(o.phrases) + i] / 1000::float8"
_FILLED = """format(template, o.evidence[2 * i - 1]::numeric, o.evidence[2 * i]::numeric,
                  CASE WHEN o.evidence[2 * i - 1] <> 1 THEN 's' END)"""
SENTENCE = f"""(
    SELECT {_FILLED}
    FROM gridjob_store.slot_phrase
    WHERE slot_id = o.slot_id AND phrase = coalesce(o.phrases[i], 0)
)"""
TOPIC = """(
    SELECT topic FROM gridjob_store.slot_phrase
    WHERE slot_id = o.slot_id AND phrase = coalesce(o.phrases[i], 0)
)"""
_IS_BASELINE = f"topic IN ('{SIZE}', '{LOCATION}')"
# Of reasons i with a topic and a log-factor, part. What can be acted on leads, unless it is slight.
REASON_ORDER = f"(part >= 0.05 AND NOT {_IS_BASELINE}) IS TRUE DESC, part DESC NULLS LAST, i"

_MEANINGS = sql.SQL(", ").join(sql.SQL("({}, {})").format(*pair) for pair in MEANINGS.items())
_FLAG_COMMENTS = {"flag": "The flag, as in a forecast's flags.", "meaning": "What it means."}
_PATTERN_COMMENTS = {
    "pattern_id": "The failure pattern's number within its model. 1 has the most faults.",
    "description": "How feeders stood out from the rest before the pattern's faults.",
    "name": "The pattern in a few words, such as Burst of alarms or No marked signs.",
}

VIEWS = (
    View(
        "newest_slot",
        "The slot that current_risk shows. Filter other views by its as_of.",
        f"SELECT as_of, model_id FROM gridjob_store.slot WHERE slot_id = {NEWEST_SLOT}",
    ),
    View(
        "forecast_reason",
        "Why a forecast is high or low: up to five reasons, then the remainder. "
        "typical_faults times all of its factors is the forecast's expected_faults.",
        f"""
        SELECT {KEYS}, r.rank::int, {SENTENCE} AS reason,
               r.topic, r.factor, h.typical_faults, {_IS_BASELINE} AS is_baseline
        FROM {OUTLOOKS}, LATERAL (
            SELECT i, topic, row_number() OVER w AS rank, coalesce(
                exp(part), f.expected_faults / h.typical_faults / exp(coalesce(sum(part) OVER w, 0))
            ) AS factor
            FROM generate_series(0, {MOST_REASONS}) i,
                 LATERAL (SELECT CASE WHEN i > 0 THEN {LOG_FACTOR} END AS part,
                                 {TOPIC} AS topic) given
            WHERE i <= cardinality(o.phrases) AND part IS DISTINCT FROM 0
            WINDOW w AS (ORDER BY {REASON_ORDER})
        ) r
        WHERE s.is_current
        """,
        {
            "rank": "What raises the risk and can be acted on comes first, then the other "
            "factors from the largest down. The remainder comes last.",
            "reason": "The facts behind the factor, in the records' own units.",
            "topic": "What the reason is about, such as recent alarms. The remainder is all else.",
            "factor": "How many times this multiplies the expected faults. Below 1 lowers them.",
            "typical_faults": "The average feeder's expected faults, in this slot and horizon.",
            "is_baseline": "Whether it is the feeder's size or location, which no visit changes.",
        },
    ),
    View(
        "fault_pattern",
        "The grid's typical ways of failing: the one-class classifier's clusters, for each model.",
        """
        SELECT m.model_id, p.pattern_id, p.n_faults, p.share, p.description,
               coalesce(p.name, CASE p.description WHEN 'no marked signs' THEN 'No marked signs'
                                ELSE 'Pattern ' || p.pattern_id END) AS name
        FROM gridjob_store.model m, jsonb_to_recordset(m.card -> 'patterns')
             AS p(pattern_id int, n_faults int, share float8, description text, name text)
        """,
        _PATTERN_COMMENTS
        | {
            "n_faults": "How many of the latest faults before the model's cut-off fall in it.",
            "share": "Their share of those faults.",
        },
    ),
    View(
        "feeder_pattern",
        "The failure pattern that each feeder is nearest to. Nearest need not mean near.",
        """
        SELECT s.as_of, o.feeder_id, s.model_id, p.pattern_id, p.description, p.name
        FROM gridjob_store.slot s JOIN gridjob_store.feeder_outlook o USING (slot_id)
        JOIN gridjob.fault_pattern p ON p.model_id = s.model_id AND p.pattern_id = o.pattern_id
        WHERE s.is_current
        """,
        _PATTERN_COMMENTS,
    ),
    View(
        "similar_fault",
        "The past faults before which a feeder looked most as this one does at the slot.",
        f"""
        SELECT s.as_of, o.feeder_id, rank, p.similar_feeder_id, p.occurred_at,
               (SELECT min(cause) FROM gridjob.counted_fault c
                WHERE c.feeder_id = p.similar_feeder_id AND c.occurred_at = p.occurred_at) AS cause,
               o.similar_faults[2 * rank] / 1000::float8 AS dissimilarity, p.pattern_id::int
        FROM gridjob_store.slot s JOIN gridjob_store.feeder_outlook o USING (slot_id)
        CROSS JOIN generate_series(1, {_MOST_SIMILAR}) rank
        CROSS JOIN LATERAL (
            SELECT * FROM gridjob_store.slot_precedent
            WHERE slot_id = s.slot_id AND place = o.similar_faults[2 * rank - 1] LIMIT 1
        ) p
        WHERE s.is_current
        """,
        {
            "rank": "1 for the most alike.",
            "similar_feeder_id": "The other feeder, which had the fault.",
            "occurred_at": "When that fault began.",
            "cause": "Its recorded cause.",
            "dissimilarity": "From 0 for equal states to 1 for opposite ones.",
            "pattern_id": "That fault's pattern: see fault_pattern.",
        },
    ),
    View(
        "feature_importance",
        "Which features tell this grid's feeders apart, for each model at its shortest horizon.",
        """
        SELECT m.model_id, i.rank::int, i.feature, i.label, i.feature_group, i.importance,
               coalesce(i.topic, i.label) AS topic
        FROM gridjob_store.model m,
             ROWS FROM (jsonb_to_recordset(m.card -> 'importances')
                        AS (feature text, label text, "group" text, share float8, topic text))
             WITH ORDINALITY AS i(feature, label, feature_group, importance, topic, rank)
        """,
        {
            "rank": "1 for the most important.",
            "feature": "The feature's name in the model.",
            "label": "The feature in words.",
            "feature_group": "Its kind, such as alarms or asset.",
            "importance": "Its share in how the forecasts differ. A model's shares add up to 1.",
            "topic": "What it is about. Features of one topic share their credit.",
        },
    ),
    View(
        "flag_meaning",
        "Every flag that can mark a forecast as weaker.",
        f"SELECT * FROM (VALUES {_MEANINGS.as_string()}) AS known(flag, meaning)",
        _FLAG_COMMENTS,
    ),
    View(
        "forecast_flag",
        "Which forecasts to trust less, and why: one row per forecast and flag.",
        """
        SELECT f.as_of, f.horizon_days, f.feeder_id, f.probability, f.rank, flag, m.meaning
        FROM gridjob.feeder_forecast f CROSS JOIN unnest(f.flags) flag
        LEFT JOIN gridjob.flag_meaning m USING (flag)
        WHERE f.flags <> '{}'
        """,
        FORECAST_COMMENTS | _FLAG_COMMENTS,
    ),
)


def ordered_sentences(
    connection: Connection,
    phrases: list[dict[str, Any]],
    evidence: list[float],
    log_factors: list[int],
) -> list[Any]:
    """One forecast's reasons, worded and ordered as forecast_reason would if they were stored.

    The last of the phrases is the remainder, whose part is null.
    """
    query = f"""
        SELECT {_FILLED} AS reason, topic, part
        FROM unnest(%s::text[], %s::text[], %s::float8[])
             WITH ORDINALITY AS phrase (template, topic, part, i),
             (SELECT %s::real[] AS evidence) o
        WHERE part IS DISTINCT FROM 0 ORDER BY {REASON_ORDER}
    """
    texts = ([phrase[name] for phrase in phrases] for name in ("template", "topic"))
    parts = [part / 1000 for part in log_factors]
    return connection.execute(query, [*texts, parts, evidence]).fetchall()
