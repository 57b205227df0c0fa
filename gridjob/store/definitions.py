"""What every subject declares its tables and views with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from psycopg import sql
from sqlalchemy import Column, DateTime, MetaData

from gridjob.store.database import Connection

metadata = MetaData(schema="gridjob_store")
TIMESTAMPTZ = DateTime(timezone=True)


def required(name: str, *details: Any, **options: Any) -> Column[Any]:
    return Column(name, *details, nullable=False, **options)


SHARED_COMMENTS = {
    "as_of": "The slot: the moment the forecast looks forward from. It uses nothing later.",
    "horizon_days": "How far the forecast looks ahead, in days of 24 hours.",
    "feeder_id": "The feeder's id, spelled as in the input.",
    "name": "The feeder's name.",
    "substation": "The feeder's substation.",
    "district": "The feeder's district.",
    "model_id": "The model used: see model_card.",
    "run_id": "The attempt that wrote this row: see run_log.",
    "settings_hash": "Names the settings that affect results. Compare only rows that share it.",
}


@dataclass(frozen=True)
class View:
    name: str
    comment: str
    query: str
    columns: Mapping[str, str] = field(default_factory=dict)  # comments beyond the shared ones

    def create(self, connection: Connection) -> None:
        """Replace rather than drop, so that grants and planners' own views on it survive.

        The price is that a released view can gain columns only at its end.
        """
        name = sql.Identifier("gridjob", self.name)
        connection.execute(
            sql.SQL("CREATE OR REPLACE VIEW {} AS {}").format(name, sql.SQL(self.query))
        )
        comments = {**SHARED_COMMENTS, **self.columns}
        statements = [sql.SQL("COMMENT ON VIEW {} IS {}").format(name, self.comment)]
        empty = connection.execute(sql.SQL("SELECT * FROM {} LIMIT 0").format(name))
        for column in empty.description or ():
            target = sql.Identifier("gridjob", self.name, column.name)
            statements.append(
                sql.SQL("COMMENT ON COLUMN {} IS {}").format(target, comments[column.name])
            )
        connection.execute(sql.SQL("; ").join(statements))
