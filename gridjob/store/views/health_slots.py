"""The health view's row about missed slots."""

# The calendar of gridjob.slots, in SQL so that it keeps counting while the job is down.
MISSED = """
    SELECT 'missed_slots', NULL, count(*) = 0, min(as_of), count(*),
           CASE WHEN count(*) = 0 THEN 'No scheduled slot is missing.'
                ELSE count(*) || ' scheduled slots are missing. Run: gridjob run' END
    FROM gridjob_store.calendar c,
         LATERAL (SELECT CASE score_every WHEN 'hour' THEN 'UTC' ELSE timezone END,
                         replace('1 ' || score_every, '1 quarter', '3 months')::interval,
                         now() - wait_for_data - interval '1 hour') AS k(zone, step, latest),
         -- A prune can leave live_since between two slots.
         date_trunc(replace(score_every, 'hour', 'minute'), live_since AT TIME ZONE zone) AS first,
         generate_series(first, latest AT TIME ZONE zone, step) AS local,
         timezone(zone, local) AS as_of
    WHERE as_of >= live_since AND NOT EXISTS (
        SELECT FROM gridjob_store.slot s
        -- PostgreSQL takes the second of two midnights, and gridjob the first.
        WHERE is_current AND s.as_of BETWEEN as_of.as_of - least(step / 2, '1 hour') AND as_of.as_of
    ) AND EXISTS (
        SELECT FROM gridjob_store.feeder
        WHERE (in_service_from > as_of OR in_service_to <= as_of) IS NOT TRUE
    )
"""
