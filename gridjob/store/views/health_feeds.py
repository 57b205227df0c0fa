"""The health view's rows about feeds."""

# As the last run found them, or else as the newest backfilled slot did. Faults are always needed.
FEEDS = """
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
