"""Views of the inputs, wherever they are read from, and of what imports did to them."""

from gridjob.store.definitions import View

VIEWS = (
    View(
        "feeder",
        "One row per feeder that is or was in service, as of the latest run or import.",
        "SELECT * FROM gridjob_store.feeder",
        {
            "latitude": "In degrees.",
            "longitude": "In degrees.",
            "length_km": "The feeder's length.",
            "customers": "How many customers it serves.",
            "in_service_from": "When it entered service; null if before the records.",
            "in_service_to": "When it was retired; null if it is still in service.",
            "last_maintenance_at": "Its latest maintenance.",
        },
    ),
    View(
        "counted_fault",
        "One row per counted fault, as of the latest run or import. Close rows are merged.",
        "SELECT * FROM gridjob_store.counted_fault",
        {
            "occurred_at": "The time of the fault's first row.",
            "restored_at": "The latest restoration among its rows.",
            "cause": "The first cause given among its rows.",
            "customers_out": "The most customers out among its rows.",
            "is_major": "True if it began on a major event day.",
            "n_rows": "How many input rows were merged into it.",
            "last_row_at": "The time of the last of them.",
        },
    ),
    View(
        "maintenance",
        "One row per maintenance job done, as of the latest run or import.",
        "SELECT * FROM gridjob_store.maintenance",
        {"performed_at": "When it was done.", "kind": "What was done."},
    ),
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
