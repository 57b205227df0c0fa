"""The health view's row about missed slots."""

# Each run stores the slots ahead of time, so the count goes on while the job is down.
MISSED = """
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
