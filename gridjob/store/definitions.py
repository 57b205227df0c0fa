"""What every subject declares its tables and views with."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any

import sqlalchemy as sa
from psycopg import sql

from gridjob import store
from gridjob.store.database import Connection

metadata = sa.MetaData(schema="gridjob_store")
TIMESTAMPTZ = sa.DateTime(timezone=True)


def table(name: str, *parts: Any) -> sa.Table:
    """One with a slot_id column is pruned with its slot."""
    return sa.Table(name, metadata, *parts)


def key(name: str, *details: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *details, primary_key=True, **options)


def required(name: str, *details: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *details, nullable=False, **options)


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


def _modules() -> list[ModuleType]:
    found = pkgutil.walk_packages(store.__path__, "gridjob.store.")
    return [import_module(module.name) for module in found]


def declared_tables() -> sa.MetaData:
    _modules()
    return metadata


def declared_views() -> list[View]:
    """Each module's VIEWS, in name order, so a view may select from those of earlier modules."""
    return [view for module in _modules() for view in getattr(module, "VIEWS", ())]
