"""Each slot's work list, the newest one brought up to date, and what visits have found."""

from typing import Any

import sqlalchemy as sa

from gridjob.inputs import CLEAR, DEFECT, REPAIRED
from gridjob.priors import DEFECT_ENDS_IN_FAULT, HOLD_BACK_DAYS
from gridjob.settings.planning import Planning
from gridjob.store.database import Connection
from gridjob.store.definitions import TIMESTAMPTZ, View, key, required, table
from gridjob.store.ledger import NEWEST_SLOT
from gridjob.store.planning import GIVEN_COSTS
from gridjob.store.planning.explanations import OUTLOOKS, SENTENCE
from gridjob.store.planning.losses import priced, top_reason

WORK_ITEM = table(
    "work_item",
    key("slot_id", sa.Integer),
    key("feeder_id", sa.Text),
    required("rank", sa.Integer),
    required("horizon_days", sa.SmallInteger),  # of the forecast that it rests on
    required("basis", sa.Text),
    required("avoidable_faults", sa.REAL),
    sa.Column("last_visit_at", TIMESTAMPTZ),
    sa.Column("defect_found_at", TIMESTAMPTZ),
    sa.Column("look_for", sa.Text),
    sa.Column("alarms", sa.Integer),
    sa.Column("alarm_days", sa.SmallInteger),
    sa.Column("usual_alarms", sa.REAL),
    sa.Column("alarm_kind", sa.Text),
)

_TOP_FEEDERS, _TOP_SHARE = 20, 0.02  # whichever is more

# Of a work item w in slot s.
_ACTION = """
    CASE WHEN w.basis = 'defect' THEN 'Repair the open defect'
         WHEN w.basis = 'held' THEN 'Wait'
         WHEN w.basis = 'alarms' THEN
             concat('Patrol: find what sets off the ', w.alarm_kind || ' ', 'alarms')
         ELSE 'Patrol: look for ' || CASE w.look_for
             WHEN 'trees' THEN 'trees and branches near the line'
             WHEN 'animals' THEN 'nests and missing animal guards'
             WHEN 'equipment' THEN 'worn, hot or discharging equipment'
             ELSE coalesce('signs of ' || w.look_for || ' faults', 'damage and wear') END
    END"""
# Past jobs may stand for a feeder's size, but they are no reason to send a crew.
_NOT_OF_JOBS = f"topic <> 'maintenance' AND {SENTENCE} !~ 'maintenance job'"
_FORECAST_REASON = f"""(
    SELECT concat_ws('; ', 'risk is ' || round((f.expected_faults / h.typical_faults)::numeric, 1)
                           || ' times the average', {top_reason(_NOT_OF_JOBS)})
    FROM {OUTLOOKS}
    WHERE (s.slot_id, f.feeder_id, f.horizon_days) = (w.slot_id, w.feeder_id, w.horizon_days)
)"""
_REASON = f"""
    CASE w.basis
        WHEN 'defect' THEN 'a visit found a defect, and no repair is on record'
        WHEN 'held' THEN 'visited lately, with no fault or unusual alarms since'
        WHEN 'alarms' THEN format(
            '%s alarms in %s; usual for it is %s', w.alarms,
            CASE w.alarm_days WHEN 1 THEN 'a day' ELSE w.alarm_days || ' days' END,
            CASE WHEN w.usual_alarms < 0.1 THEN 'under 0.1'
                 ELSE round(w.usual_alarms::numeric, 1)::text END)
        ELSE concat_ws('; ', CASE
            WHEN w.basis = 'fault' THEN 'a fault since the last visit'
            WHEN w.basis = 'result' THEN 'a poor result at the last inspection'
            WHEN w.last_visit_at IS NULL THEN 'no inspection on record'
            ELSE 'no visit in ' || extract(day FROM s.as_of - w.last_visit_at) || ' days' END,
            {_FORECAST_REASON})
    END"""
_COLUMNS = f"""
    s.as_of, w.rank::int, w.feeder_id, {_ACTION} AS action, {_REASON} AS reason,
    w.avoidable_faults::float8, w.last_visit_at, w.basis, w.defect_found_at
"""


def _current(costs: str) -> str:
    """The newest list, with the visits recorded since, at these costs."""
    return f"""
        SELECT {_COLUMNS}, d.name, d.substation, d.district, w.avoidable_customer_minutes,
               w.avoidable_cost, w.currency, now() > s.stale_at AS is_stale
        FROM (
            SELECT *, row_number() OVER (ORDER BY
                basis <> 'defect', basis = 'held', CASE WHEN basis = 'held' THEN last_visit_at END,
                coalesce(avoidable_cost, avoidable_faults * cost_of_a_fault) DESC, slot_rank
            ) AS rank
            FROM (
                SELECT i.slot_id, i.feeder_id, i.rank AS slot_rank, i.horizon_days, i.look_for,
                       i.alarms, i.alarm_days, i.usual_alarms, i.alarm_kind, v.last_visit_at,
                       v.defect_found_at, now.basis, faults AS avoidable_faults, c.currency,
                       faults * o.minutes_per_fault AS avoidable_customer_minutes,
                       faults * one.cost AS avoidable_cost, avg(one.cost) OVER () AS cost_of_a_fault
                FROM gridjob_store.slot s
                JOIN gridjob_store.work_item i USING (slot_id)
                JOIN gridjob_store.feeder_outlook o USING (slot_id, feeder_id)
                LEFT JOIN gridjob_store.feeder_visit v USING (feeder_id)
                LEFT JOIN (SELECT * FROM {costs} one LIMIT 1) c ON true,
                LATERAL (SELECT CASE
                    WHEN v.defect_found_at IS NOT NULL THEN 'defect'
                    WHEN i.basis = 'defect' THEN 'held'
                    -- A visit that is reported late does not answer the signs that followed it.
                    WHEN v.last_visit_at > greatest(i.last_visit_at, s.as_of - interval '24 hours'
                        * coalesce(i.alarm_days, {HOLD_BACK_DAYS})) THEN 'held'
                    ELSE i.basis END AS basis) now,
                LATERAL (SELECT CASE now.basis
                    WHEN 'defect' THEN {DEFECT_ENDS_IN_FAULT} WHEN 'held' THEN 0
                    ELSE i.avoidable_faults::float8 END AS faults) avoidable,
                LATERAL (SELECT {priced("1", "o.customers_per_fault", "o.minutes_per_fault")}
                         AS cost) one
                WHERE s.slot_id = {NEWEST_SLOT}
            ) updated
        ) w
        JOIN gridjob_store.slot s USING (slot_id)
        LEFT JOIN gridjob.feeder d USING (feeder_id)
    """


def current_list(
    connection: Connection, planning: Planning, limit: int, district: str | None
) -> list[Any]:
    """The first rows of work_list, at these costs."""
    query = _current("{costs}").replace("%", "%%").replace("{costs}", GIVEN_COSTS)
    return connection.execute(
        f"""
        SELECT * FROM ({query}) listed WHERE %(district)s::text IS NULL OR district = %(district)s
        ORDER BY rank LIMIT %(limit)s
        """,
        {**dict(planning), "district": district, "limit": limit},
    ).fetchall()


def find_rates(connection: Connection) -> list[Any]:
    return connection.execute("SELECT * FROM gridjob.find_rate ORDER BY visits").fetchall()


_COMMENTS = {
    "rank": "1 for the feeder to visit first. Open defects lead, and feeders held back come last.",
    "action": "What to do there, and what to look for.",
    "reason": "Why the feeder has this place.",
    "avoidable_faults": "The faults that a visit now is expected to prevent, if what it finds is "
    "repaired. 0 for a feeder that is held back.",
    "last_visit_at": "Its latest inspection or repair.",
    "basis": "defect (an open one), alarms (more than usual), fault (since a recent visit), "
    "result (a poor one, at a recent inspection), risk (its lasting risk) or held (visited "
    "lately, with no new evidence).",
    "defect_found_at": "When its open defect was found; null if it has none.",
}

VIEWS = (
    View(
        "work_list",
        "Where a visit now prevents most: one row per feeder, for the newest slot. "
        "Visits count from the import or run that follows them.",
        _current("gridjob_store.cost"),
        _COMMENTS
        | {
            "avoidable_customer_minutes": "avoidable_faults, times what one usually costs here.",
            "avoidable_cost": "Likewise, at the costs in the settings of the latest run.",
            "currency": "The currency named in the settings.",
            "is_stale": "True once the next slot is overdue.",
        },
    ),
    View(
        "work_list_history",
        "Each slot's work list as it was published: one row per slot and feeder.",
        f"""
        SELECT {_COLUMNS} FROM gridjob_store.slot s JOIN gridjob_store.work_item w USING (slot_id)
        WHERE s.is_current
        """,
        _COMMENTS,
    ),
    View(
        "find_rate",
        "How often visits to the top of the work list found a defect, beside other visits. "
        "Those with no outcome, with no list before them, or to a known defect are left out.",
        f"""
        WITH visit AS (
            SELECT s.slot_id, v.feeder_id, w.rank, w.basis,
                   bool_or(v.outcome <> '{CLEAR}') AS found
            FROM gridjob_store.inspection v
            CROSS JOIN LATERAL (
                SELECT slot_id FROM gridjob_store.slot
                WHERE is_current AND as_of <= v.inspected_at ORDER BY as_of DESC LIMIT 1
            ) s
            JOIN gridjob_store.work_item w ON (w.slot_id, w.feeder_id) = (s.slot_id, v.feeder_id)
            WHERE v.outcome IN ('{CLEAR}', '{DEFECT}', '{REPAIRED}')
            GROUP BY 1, 2, 3, 4
        )
        SELECT CASE WHEN place <= greatest({_TOP_FEEDERS}, {_TOP_SHARE} * n_feeders)
                    AND basis <> 'held' THEN 'from the list' ELSE 'other' END AS visits,
               count(*)::int AS n_visits, count(*) FILTER (WHERE found)::int AS n_found,
               avg(found::int)::float8 AS find_rate
        FROM (
            -- The list moves up as the feeders above are visited.
            SELECT *, rank - row_number() OVER (PARTITION BY slot_id ORDER BY rank) + 1 AS place,
                   (SELECT max(n_feeders) FROM gridjob_store.slot_horizon
                    WHERE slot_id = visit.slot_id) AS n_feeders
            FROM visit
        ) placed
        WHERE basis <> 'defect' GROUP BY 1
        """,
        {
            "visits": f"'from the list' if the feeder was among the first {_TOP_FEEDERS}, or the "
            f"first {_TOP_SHARE:.0%} if that is more, of the last slot's list, not counting other "
            "feeders visited before the next slot. Else 'other'.",
            "n_visits": "How many. A feeder's visits between two slots count as one.",
            "n_found": "How many had the outcome defect or repaired.",
            "find_rate": "n_found over n_visits.",
        },
    ),
)
