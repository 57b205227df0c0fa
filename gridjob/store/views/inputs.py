"""Views of what imports did to the input tables."""

from gridjob.store.views.view import View

VIEWS = (
    View(
        "replaced_input",
        "One row per version of an input row that a later import replaced.",
        """
        SELECT input_table, owner_id, event_at, old_row, loaded_at, replaced_at
        FROM gridjob_store.replaced_row
        """,
        {
            "input_table": "The table in schema grid.",
            "owner_id": "The row's feeder_id or weather_area.",
            "event_at": "The row's event time; null for a feeder.",
            "old_row": "The whole row as it was.",
            "loaded_at": "When that version was imported; null if something else wrote it.",
            "replaced_at": "When the import that replaced it began.",
        },
    ),
)
