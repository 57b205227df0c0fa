"""The health view's rows about feeds."""

# As the last run found them, or else as the newest backfilled slot did. Faults are always needed.
FEEDS = """
    SELECT 'feed', feed, NOT k.is_silent OR is_retired IS TRUE,
           coalesce(f.last_row_at, s.last_row_at), NULL,
           CASE WHEN NOT k.is_silent THEN 'Delivering.' WHEN is_retired THEN 'Retired.'
                WHEN s.slot_id IS NULL THEN 'The newest slot found no rows. Check its loader.'
                ELSE 'Silent, so forecasts are flagged. Check its loader.' END
    FROM (SELECT s.* FROM newest JOIN gridjob_store.slot_feed s USING (slot_id)) s
    FULL JOIN gridjob_store.feed f USING (feed)
    FULL JOIN (SELECT 'fault' FROM newest) AS needed(feed) USING (feed),
    LATERAL (SELECT coalesce(f.is_silent, s.is_silent, true)) AS k(is_silent)
"""
