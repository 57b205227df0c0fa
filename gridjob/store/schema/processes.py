"""How the job knows its own processes."""

from sqlalchemy import Column, ForeignKey, Integer, Table, Text

from gridjob.store.schema.base import metadata, required

Table(
    "run_session",
    metadata,
    Column("run_id", ForeignKey("run.run_id", ondelete="CASCADE"), primary_key=True),
    required("backend_pid", Integer),
)
Table("backfill_token", metadata, Column("token", Text, primary_key=True))
