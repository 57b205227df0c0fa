"""What the declared tables share."""

from typing import Any

from sqlalchemy import Column, DateTime, MetaData

metadata = MetaData(schema="gridjob_store")
TIME = DateTime(timezone=True)


def required(name: str, *details: Any, **options: Any) -> Column[Any]:
    return Column(name, *details, nullable=False, **options)
