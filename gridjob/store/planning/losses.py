"""Where the faults and the losses are expected."""

import sqlalchemy as sa

from gridjob.store.definitions import View, key, required, table
from gridjob.store.forecasts import FORECAST_COMMENTS
from gridjob.store.ledger import NEWEST_SLOT
from gridjob.store.planning.explanations import (
    KEYS,
    LOG_FACTOR,
    MOST_REASONS,
    OUTLOOKS,
    REASON_ORDER,
    SENTENCE,
    TOPIC,
)

SLOT_CAUSE = table(
    "slot_cause",
    key("slot_id", sa.Integer),
    key("place", sa.SmallInteger),  # from 1
    required("cause_group", sa.Text),
)
AREA_OUTLOOK = table(
    "area_outlook",
    key("slot_id", sa.Integer),
    key("area_kind", sa.Text),
    key("area", sa.Text),  # empty for the grid, and for the feeders that name no area
    required("n_feeders", sa.Integer),
    # For each horizon: all faults, then each group of causes.
    required("expected", sa.ARRAY(sa.REAL)),
    required("low", sa.ARRAY(sa.Integer)),
    required("high", sa.ARRAY(sa.Integer)),
)

RANGE_COMMENTS = {
    "expected_faults": "The expected number of faults within the horizon.",
    "faults_low": "Fewer faults than this have a chance of under 5%.",
    "faults_high": "More faults than this have a chance of at most 5%.",
}
_AREA_COMMENTS = RANGE_COMMENTS | {"n_feeders": "How many feeders were in service there."}
_CAUSE_COMMENTS = {"cause_group": "A group of causes from the settings, or other."}
_LENGTH_COMMENT = {"length_km": "The feeder's length."}
_AREAS = """
    gridjob_store.slot s
    JOIN gridjob_store.slot_horizon h USING (slot_id)
    JOIN gridjob_store.area_outlook a USING (slot_id)
"""


def top_reason(among: str = "true") -> str:
    """The first reason that raises a forecast in OUTLOOKS, among those i that meet a condition."""
    return f"""(
        SELECT {SENTENCE} FROM (
            SELECT i FROM generate_series(1, {MOST_REASONS}) i,
                          LATERAL (SELECT {LOG_FACTOR} AS part, {TOPIC} AS topic) given
            WHERE i <= cardinality(o.phrases) AND part > 0 AND {among}
            ORDER BY {REASON_ORDER} LIMIT 1
        ) top
    )"""


def priced(faults: str, customers_out: str, minutes: str) -> str:
    """These losses at the costs c. Null if none is set, or if a loss that they price is unknown."""
    return f"""
        CASE WHEN greatest(c.per_fault, c.per_customer_out, c.per_customer_minute) > 0 THEN
            coalesce(c.per_fault, 0) * {faults}
            + CASE WHEN c.per_customer_out > 0 THEN c.per_customer_out * {customers_out} ELSE 0 END
            + CASE WHEN c.per_customer_minute > 0 THEN c.per_customer_minute * {minutes} ELSE 0 END
        END"""


def priorities_query(costs: str) -> str:
    """current_priority, priced by this relation, which is shaped like gridjob_store.cost."""
    cost = priced("f.expected_faults", "expected_customers_out", "expected_customer_minutes")
    return f"""
        SELECT {KEYS}, d.name, d.substation, d.district, d.latitude, d.longitude, d.length_km,
               d.customers, f.rank, f.probability::float8, f.expected_faults::float8,
               o.ranges[2 * h.place + 1]::int AS faults_low,
               o.ranges[2 * h.place + 2]::int AS faults_high,
               expected_customers_out, expected_customer_minutes,
               {cost} AS expected_cost,
               c.currency,
               expected_customers_out / nullif(h.customers_out, 0) AS saifi_share,
               expected_customer_minutes / nullif(h.customer_minutes, 0) AS saidi_share,
               CASE o.loss_gap
                   WHEN 1 THEN 'fewer than 5 faults have customers_out'
                   WHEN 2 THEN 'the feeder has no customers count, and no fault with customers_out'
                   WHEN 3 THEN 'fewer than 5 faults have both customers_out and restored_at'
               END AS loss_unknown_because,
               (SELECT cause_group FROM gridjob_store.slot_cause g WHERE g.slot_id = o.slot_id
                AND g.place = array_position(o.cause_shares,
                    (SELECT max(share) FROM unnest(o.cause_shares) share))) AS main_cause,
               f.flags, now() > s.stale_at AS is_stale,
               {top_reason()} AS top_reason
        FROM {OUTLOOKS}
        LEFT JOIN gridjob.feeder d USING (feeder_id)
        LEFT JOIN (SELECT * FROM {costs} one LIMIT 1) c ON true,
        LATERAL (
            SELECT f.expected_faults::float8 * o.customers_per_fault AS expected_customers_out,
                   f.expected_faults::float8 * o.minutes_per_fault AS expected_customer_minutes
        ) loss
        WHERE s.slot_id = {NEWEST_SLOT}
    """


def _area_risk(kind: str, comment: str, columns: str, comments: dict[str, str]) -> View:
    return View(
        f"{kind}_risk",
        comment,
        f"""
        SELECT s.as_of, h.horizon_days::int, {columns}, a.n_feeders,
               a.expected[i]::float8 AS expected_faults,
               a.low[i] AS faults_low, a.high[i] AS faults_high
        FROM {_AREAS}, LATERAL (SELECT h.place * (h.n_groups + 1) + 1 AS i) total
        WHERE s.is_current AND a.area_kind = '{kind}'
        """,
        _AREA_COMMENTS | comments,
    )


VIEWS = (
    View(
        "current_priority",
        "What is at stake on each feeder, for the newest slot: one row per horizon and feeder.",
        priorities_query("gridjob_store.cost"),
        FORECAST_COMMENTS
        | RANGE_COMMENTS
        | _LENGTH_COMMENT
        | {
            "latitude": "The feeder's latitude.",
            "longitude": "The feeder's longitude.",
            "customers": "How many customers the feeder serves.",
            "expected_customers_out": "Expected faults, times the customers that one usually "
            "leaves out for over five minutes here, shrunk towards the feeder's peers.",
            "expected_customer_minutes": "Expected faults, times the customer-minutes that one "
            "usually costs here, shrunk towards the feeder's peers.",
            "expected_cost": "The expected loss, at the costs in the settings of the latest run. "
            "Null if none are set, or if a loss that they price is unknown.",
            "currency": "The currency named in the settings.",
            "saifi_share": "The feeder's share of all known expected_customers_out.",
            "saidi_share": "The feeder's share of all known expected_customer_minutes.",
            "loss_unknown_because": "Why an expected loss is null.",
            "main_cause": "The group of causes with the largest share of the feeder's faults.",
            "is_stale": "True once the next slot is overdue.",
            "top_reason": "What raises the forecast most; null if nothing does.",
        },
    ),
    View(
        "feeder_per_km",
        "Is a feeder bad, or only long? One row per horizon and feeder, for the newest slot. "
        "It rests on lasting risk, so every horizon has the same answer. "
        "Its peers are the other feeders within about a quarter of its length either way.",
        f"""
        SELECT as_of, h.horizon_days::int, feeder_id, length_km,
               100 * rate / length_km AS faults_per_100km_year,
               100 * peers_rate AS peers_per_100km_year, times_peers, times_fleet,
               CASE WHEN length_km IS NULL THEN 'length unknown'
                    WHEN times_peers IS NULL THEN 'no peers of its length'
                    WHEN times_peers >= 1.5 THEN 'bad for its length'
                    WHEN times_fleet >= 1.25 AND times_fleet >= 1.2 * times_peers THEN 'only long'
                    WHEN times_peers <= 1 / 1.5 THEN 'good for its length'
                    ELSE 'usual' END AS verdict
        FROM (
            SELECT s.slot_id, s.as_of, feeder_id, length_km, rate,
                   rate / avg(rate) OVER () AS times_fleet,
                   CASE WHEN length_km > 0 AND count(*) OVER peers > 3 THEN
                       (sum(rate) OVER peers - rate) / (sum(length_km) OVER peers - length_km)
                   END AS peers_rate
            FROM gridjob_store.slot s JOIN gridjob_store.forecast f USING (slot_id)
            JOIN gridjob_store.feeder_outlook o USING (slot_id, feeder_id)
            LEFT JOIN (SELECT feeder_id, length_km FROM gridjob.feeder
                       WHERE length_km > 0 AND length_km < 1e6) d USING (feeder_id),
            -- A slot of 0.1.0 has no lasting rate. Its longest horizon comes nearest.
            LATERAL (SELECT coalesce(o.lasting_rate, f.failure_rate_per_year)::float8 AS rate) own
            WHERE s.slot_id = {NEWEST_SLOT} AND f.horizon_days = (
                SELECT max(horizon_days) FROM gridjob_store.slot_horizon
                WHERE slot_id = {NEWEST_SLOT})
            -- In whole steps, so that the sums are redone once a step and not once a feeder.
            WINDOW peers AS (ORDER BY round(20 * ln(length_km))
                             RANGE BETWEEN 5 PRECEDING AND 5 FOLLOWING)
        ) compared JOIN gridjob_store.slot_horizon h USING (slot_id),
        LATERAL (SELECT rate / length_km / peers_rate AS times_peers) ratio
        """,
        _LENGTH_COMMENT
        | {
            "faults_per_100km_year": "The faults forecast per 100 km and year, leaving out what "
            "will pass, such as an alarm train or the coming weather.",
            "peers_per_100km_year": "The same for its peers together. Null with under three.",
            "times_peers": "Its rate per km over theirs.",
            "times_fleet": "Its lasting rate over the average feeder's.",
            "verdict": "bad for its length (1.5 times its peers or more), only long, usual, "
            "good for its length, no peers of its length, or length unknown.",
        },
    ),
    View(
        "feeder_cause",
        "Each forecast's expected faults by group of causes, in the shares of the feeder's past "
        "faults, shrunk towards its peers'.",
        f"""
        SELECT {KEYS}, g.cause_group, share, share * f.expected_faults AS expected_faults
        FROM gridjob_store.slot s JOIN gridjob_store.forecast f USING (slot_id)
        JOIN gridjob_store.feeder_outlook o USING (slot_id, feeder_id)
        JOIN gridjob_store.slot_cause g USING (slot_id),
        LATERAL (SELECT o.cause_shares[g.place] / 10000::float8 AS share) part
        WHERE s.is_current
        """,
        RANGE_COMMENTS | _CAUSE_COMMENTS | {"share": "The group's share of the feeder's faults."},
    ),
    *(
        _area_risk(
            kind,
            f"Expected faults by {kind}, for each slot and horizon.",
            f"nullif(a.area, '') AS {kind}",
            {kind: f"The {kind}; null for the feeders that name none."},
        )
        for kind in ("substation", "district")
    ),
    _area_risk(
        "grid",
        "Expected faults and reliability indices of the whole grid, for each slot and horizon.",
        """h.customers_out / nullif(h.customers, 0) AS expected_saifi,
           h.customer_minutes / nullif(h.customers, 0) AS expected_saidi""",
        {
            "expected_saifi": "Interruptions per customer within the horizon, major event days "
            "included. Null unless every feeder has a customers count.",
            "expected_saidi": "Likewise, minutes without supply per customer.",
        },
    ),
    View(
        "area_cause",
        "Expected faults by group of causes, for each substation and district and for the grid.",
        f"""
        SELECT s.as_of, h.horizon_days::int, a.area_kind, nullif(a.area, '') AS area, g.cause_group,
               a.expected[i]::float8 AS expected_faults,
               a.low[i] AS faults_low, a.high[i] AS faults_high
        FROM {_AREAS} JOIN gridjob_store.slot_cause g USING (slot_id),
        LATERAL (SELECT h.place * (h.n_groups + 1) + 1 + g.place AS i) part
        WHERE s.is_current
        """,
        RANGE_COMMENTS
        | _CAUSE_COMMENTS
        | {
            "area_kind": "substation, district or grid.",
            "area": "Its name; null for the grid, and for the feeders that name none.",
        },
    ),
)
