"""The view that says whether the job is doing its work. Ages are worked out when it is queried."""

from gridjob.store.views.view import View

_NEWEST = "SELECT * FROM gridjob_store.slot WHERE is_current ORDER BY as_of DESC LIMIT 1"
_SLOT = """
    SELECT 'slot' AS item, NULL::text AS subject, coalesce(now() <= stale_at, false) AS is_healthy,
           as_of AS happened_at, NULL::bigint AS n,
           CASE WHEN as_of IS NULL THEN 'Nothing is published yet. Run: gridjob run'
                WHEN now() > stale_at THEN 'The next slot is overdue. Run: gridjob run'
                ELSE 'The newest slot is current.' END AS detail
    FROM (SELECT) one LEFT JOIN newest ON true
"""
# The calendar of gridjob.slots, in SQL so that it keeps counting while the job is down.
_MISSED = """
    SELECT 'missed_slots', NULL, count(*) = 0, min(as_of), count(*),
           CASE WHEN count(*) = 0 THEN 'No scheduled slot is missing.'
                ELSE count(*) || ' scheduled slots are missing. Run: gridjob run' END
    FROM gridjob_store.calendar c,
         LATERAL (SELECT CASE score_every WHEN 'hour' THEN 'UTC' ELSE timezone END,
                         replace('1 ' || score_every, '1 quarter', '3 months')::interval,
                         now() - wait_for_data - interval '1 hour') AS k(zone, step, latest),
         generate_series(live_since AT TIME ZONE zone, latest AT TIME ZONE zone, step) AS local,
         timezone(zone, local) AS as_of
    WHERE NOT EXISTS (
        SELECT FROM gridjob_store.slot s
        -- PostgreSQL takes the second of two midnights, and gridjob the first.
        WHERE is_current AND s.as_of BETWEEN as_of.as_of - least(step / 2, '1 hour') AND as_of.as_of
    )
"""
_FEEDS = """
    SELECT 'feed', feed, NOT is_silent, last_row_at, NULL,
           CASE WHEN is_silent THEN 'Silent, so forecasts are flagged. Check its loader.'
                ELSE 'Delivering.' END
    FROM newest JOIN gridjob_store.slot_feed USING (slot_id)
"""
_MODEL = """
    SELECT 'model', model_id::text, true, cutoff, NULL, 'In use.'
    FROM newest JOIN gridjob_store.model USING (model_id)
"""
_FAILURES = """
    SELECT 'failures', NULL, count(*) = 0, max(started_at), count(*),
           coalesce((array_agg(kind || ' failed: ' || error ORDER BY run_id DESC))[1],
                    'No failed work is outstanding.')
    FROM gridjob_store.run r
    WHERE status = 'failed' AND started_at > now() - interval '7 days' AND NOT EXISTS (
        SELECT FROM gridjob_store.run later
        WHERE later.kind = r.kind AND (later.as_of = r.as_of OR r.kind = 'evaluate')
          AND later.status IN ('succeeded', 'skipped')
          AND (later.run_id > r.run_id OR later.finished_at > r.started_at)
    )
"""
# Only a leak counts against health: the other verdicts are for planners, not for a pager.
_CALIBRATION = """
    SELECT 'calibration', horizon_days || ' days', warning IS NULL, as_of, n_forecasts,
           concat_ws(' ', warning, verdict)
    FROM gridjob.calibration_report
    WHERE as_of = (SELECT as_of FROM newest) AND model = 'published' AND segment = 'all'
"""

VIEWS = (
    View(
        "health",
        "One row per thing that can go wrong. The job is healthy when every row is.",
        f"""
        WITH newest AS ({_NEWEST})
        SELECT item, subject, is_healthy, happened_at, now() - happened_at AS age, n, detail
        FROM ({" UNION ALL ".join((_SLOT, _MISSED, _FAILURES, _FEEDS, _MODEL, _CALIBRATION))}) AS t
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
        },
    ),
)
