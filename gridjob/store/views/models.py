"""Views of the models, and of how far their inputs have moved."""

from gridjob.store.views.forecasts import NEWEST_SLOT
from gridjob.store.views.view import View

MEMBERS = ("history", "boosted", "occ", "gmm")
_WEIGHTS = ", ".join(
    f"coalesce((h.value->'weights'->>'{member}')::float8, 0) AS weight_{member}"
    for member in MEMBERS
)

VIEWS = (
    View(
        "model_card",
        "One row per model and horizon: what it learned from, and how it did on held-out records.",
        f"""
        SELECT model_id, h.key::int AS horizon_days, cutoff,
               (card->>'window_start')::timestamptz AS window_start,
               (card->>'window_end')::timestamptz AS window_end,
               (card->>'n_feeders')::int AS n_feeders, (card->>'n_faults')::int AS n_faults,
               (h.value->>'check_passed')::boolean AS check_passed, h.value->>'why_not' AS why_not,
               (h.value->>'extended_from')::int AS extended_from, {_WEIGHTS},
               nullif(h.value->'held_out', 'null') AS metrics,
               ARRAY(SELECT jsonb_array_elements_text(h.value->'suspected_leaks'))
                   AS suspected_leaks,
               t.document AS settings, (card->>'seed')::int AS seed,
               card->'versions' || jsonb_build_object('gridjob', r.version) AS versions,
               model_id IN (SELECT model_id FROM gridjob_store.pin) AS is_pinned,
               model_id IN (SELECT model_id FROM gridjob_store.slot WHERE slot_id = {NEWEST_SLOT})
                   AS is_in_use,
               r.finished_at AS trained_at, run_id, m.settings_hash
        FROM gridjob_store.model m JOIN gridjob_store.settings t USING (settings_hash)
        JOIN gridjob_store.run r USING (run_id), jsonb_each(card->'horizons') AS h
        """,
        {
            "model_id": "The model's id, as in feeder_forecast.",
            "cutoff": "The model saw nothing that was not known at this moment.",
            "window_start": "When the fault records that it learned from begin.",
            "window_end": "When they end.",
            "n_feeders": "Feeders in service at the cut-off.",
            "n_faults": "Counted faults in the window.",
            "check_passed": "True if this horizon was checked on held-out records, and passed.",
            "why_not": "Why check_passed is false.",
            "extended_from": "The horizon that stands in for this one, if the records are short.",
            **{
                f"weight_{member}": f"The {member} member's weight in the published probability."
                for member in MEMBERS
            },
            "metrics": "The held-out records, and each member's skill and AUC on them.",
            "suspected_leaks": "Columns that alone foretell faults too well to be believed.",
            "settings": "The settings that affect results, where they differ from the defaults.",
            "seed": "The seed of every random choice in training.",
            "versions": "Of gridjob and its libraries, in training.",
            "is_pinned": "True if `gridjob models pin` holds this model in use.",
            "is_in_use": "True if the newest slot used it.",
            "trained_at": "When training ended.",
        },
    ),
    View(
        "input_drift",
        "One row per slot and feature: how far the fleet has moved since the model was trained.",
        """
        SELECT as_of, feature, f.label, stability_index::float8,
               stability_index > 0.25 AS has_drifted, model_id
        FROM gridjob_store.slot JOIN gridjob_store.slot_drift USING (slot_id)
        JOIN gridjob_store.model USING (model_id)
        JOIN jsonb_to_recordset(card->'features') AS f(name text, label text) ON f.name = feature
        WHERE is_current
        """,
        {
            "feature": "The feature's name.",
            "label": "The feature in words.",
            "stability_index": "The population stability index against the last training year.",
            "has_drifted": "True above 0.25, the usual mark of a large shift.",
        },
    ),
)
