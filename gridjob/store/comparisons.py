"""Keeping the results of the paper's experiment."""

from typing import Any

import polars as pl
from psycopg import sql

from gridjob.store.database import Connection, value
from gridjob.store.frames import write_frame


def save_comparison(connection: Connection, rows: pl.DataFrame, **facts: Any) -> int:
    comparison_id = value(
        connection,
        """
        INSERT INTO gridjob_store.comparison
            (compared_at, horizon_days, n_faults, n_normal, is_simulated, method)
        VALUES (now(), %(horizon_days)s, %(n_faults)s, %(n_normal)s, %(is_simulated)s, %(method)s)
        RETURNING comparison_id
        """,
        facts,
    )
    table = sql.Identifier("gridjob_store", "comparison_row")
    write_frame(connection, table, rows.with_columns(comparison_id=comparison_id))
    return comparison_id
