"""The view that says whether the job is doing its work. Ages are worked out when it is queried."""

from gridjob.store.definitions import View
from gridjob.store.runs import KILLED, OUTSTANDING_FAILURE

_NEWEST = "SELECT * FROM gridjob_store.slot WHERE is_current ORDER BY as_of DESC LIMIT 1"
_SLOT = """
    SELECT 'slot' AS item, NULL::text AS subject,
           coalesce(now() BETWEEN as_of - interval '1 hour' AND stale_at, false) AS is_healthy,
           as_of AS happened_at, NULL::bigint AS n,
           CASE WHEN as_of IS NULL THEN 'Nothing is published yet. Run: gridjob run'
                WHEN now() > stale_at THEN 'The next slot is overdue. Run: gridjob run'
                WHEN now() < as_of - interval '1 hour'
                THEN 'The newest slot lies in the future. Check the clocks.'
                ELSE 'The newest slot is current.' END AS detail
    FROM (SELECT) one LEFT JOIN newest ON true
"""
# Each run stores the slots ahead of time, so the count goes on while the job is down.
_MISSED = """
    SELECT 'missed_slots', NULL, count(*) = 0, min(as_of), count(*),
           CASE WHEN count(*) = 0 THEN 'No scheduled slot is missing.'
                ELSE count(*) || ' scheduled slots are missing. Run: gridjob run' END
    FROM gridjob_store.calendar, unnest(slots) AS due (as_of)
    WHERE as_of BETWEEN live_since AND now() - wait_for_data - interval '1 hour' AND NOT EXISTS (
        SELECT FROM gridjob_store.slot s WHERE is_current AND s.as_of = due.as_of
    ) AND EXISTS (
        SELECT FROM gridjob_store.feeder
        WHERE (in_service_from > as_of OR in_service_to <= as_of) IS NOT TRUE
    )
"""
# As the last run found them, or else as the newest backfilled slot did. Faults are always needed.
_FEEDS = """
    SELECT 'feed', feed, k.is_well OR is_retired IS TRUE,
           coalesce(f.last_row_at, s.last_row_at), NULL,
           CASE WHEN k.is_well THEN 'Delivering.' WHEN is_retired THEN 'Retired.'
                WHEN k.problem IS NOT NULL
                THEN k.problem || ' Forecasts are flagged. Check its loader.'
                WHEN s.slot_id IS NULL THEN 'The newest slot found no rows. Check its loader.'
                ELSE 'Silent, so forecasts are flagged. Check its loader.' END
    FROM (SELECT s.* FROM newest JOIN gridjob_store.slot_feed s USING (slot_id)) s
    FULL JOIN gridjob_store.feed f USING (feed)
    FULL JOIN (SELECT 'fault' FROM newest) AS needed(feed) USING (feed),
    LATERAL (SELECT CASE WHEN f.feed IS NULL THEN s.problem ELSE f.problem END) AS p(problem),
    LATERAL (SELECT p.problem, NOT coalesce(f.is_silent, s.is_silent, true) AND p.problem IS NULL)
        AS k(problem, is_well)
"""
_MODEL = """
    SELECT 'model', model_id::text, trouble IS NULL, cutoff, NULL,
           coalesce(trouble, CASE model_choice WHEN 'pinned' THEN 'In use, by a pin.'
                                               ELSE 'In use.' END)
    FROM newest JOIN gridjob_store.model USING (model_id), LATERAL (
        SELECT CASE
            WHEN model_choice = 'older'
            THEN 'In use because training failed. Run gridjob train, then restate.'
            WHEN model_choice = 'history'
            THEN 'Fault history alone, because training failed. Run gridjob train, then restate.'
            WHEN NOT EXISTS (SELECT FROM gridjob_store.counted_fault)
            THEN 'No fault is counted. Check faults.exclude_causes.'
            WHEN model_choice = 'own' AND EXISTS (
                SELECT FROM gridjob_store.pin JOIN gridjob_store.model pinned USING (model_id)
                JOIN gridjob_store.run ON run.run_id = newest.run_id
                WHERE pin.settings_hash = newest.settings_hash AND pinned.cutoff <= newest.as_of
                  AND pinned_at < run.started_at
            ) THEN 'In use because the pinned model is damaged. Run: gridjob models unpin'
        END
    ) AS found(trouble)
"""
_FAILURES = f"""
    SELECT 'failures', NULL, count(*) = 0, max(started_at), count(*),
           coalesce((array_agg(kind || ' failed: ' || coalesce(error, '{KILLED}')
                               ORDER BY run_id DESC))[1],
                    'No failed work is outstanding.')
    FROM gridjob_store.run
    WHERE started_at > now() - interval '7 days' AND {OUTSTANDING_FAILURE}
"""
# Only a leak counts against health: the other verdicts are for planners, not for a pager.
_CALIBRATION = """
    SELECT 'calibration', horizon_days || ' days', warning IS NULL, as_of, n_forecasts,
           concat_ws(' ', warning, verdict), verdict_code
    FROM gridjob.calibration_report
    WHERE as_of = (SELECT as_of FROM newest) AND model = 'published' AND segment = 'all'
    UNION ALL
    -- A process that is killed between two attempts leaves no failure.
    SELECT 'calibration', NULL, false, as_of, NULL,
           'The newest slot has no evaluation. Run: gridjob run', NULL
    FROM newest WHERE published_at < now() - interval '1 hour' AND (settings_hash, as_of) NOT IN
        (SELECT settings_hash, as_of FROM gridjob_store.evaluation WHERE as_of = newest.as_of)
"""

VIEWS = (
    View(
        "health",
        "One row per thing that can go wrong. The job is healthy when every row is.",
        f"""
        WITH newest AS ({_NEWEST})
        SELECT item, subject, is_healthy, happened_at, now() - happened_at AS age, n, detail,
               verdict_code
        FROM (
            SELECT *, NULL::text AS verdict_code
            FROM ({" UNION ALL ".join((_SLOT, _MISSED, _FAILURES, _FEEDS, _MODEL))}) AS checks
            UNION ALL {_CALIBRATION}
        ) AS t
        """,
        {
            "item": "slot (the last good one), missed_slots, failures, feed, model or calibration.",
            "subject": "Which feed, model or horizon.",
            "is_healthy": "False if an operator should act.",
            "happened_at": "The slot's as_of, the oldest missed slot, the latest failure, the "
            "feed's last row, the model's cut-off, or the evaluation's as_of.",
            "age": "How long ago that was.",
            "n": "How many slots are missed, attempts failed, or forecasts judged.",
            "detail": "The state in words, with the remedy.",
            "verdict_code": "For calibration, the verdict_code of calibration_report.",
        },
    ),
)
