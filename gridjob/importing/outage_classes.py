"""An outage that the logs of one import class in more than one way.

One that was still open in March's export is a fault there, but April's may show it momentary.
"""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from gridjob.importing.problems import CheckedFile
from gridjob.importing.sheet import FILE, PLACE, ROW
from gridjob.importing.spool import Spool
from gridjob.inputs import ALARM, FAULT, MAINTENANCE, OUTAGE_TABLES


def keep_last_class(
    rows: dict[str, list[Spool]], files: Sequence[CheckedFile], scratch: Path
) -> None:
    """Leaves each outage in the table that the last export to have it puts it in."""
    last_row_wins = [n for n, file in enumerate(files) if file.format.repeats == "last"]
    place = PLACE - pl.when(pl.col(FILE).is_in(last_row_wins)).then(0).otherwise(ROW)
    parts = [(t, spool) for t in OUTAGE_TABLES for spool in rows.get(t.name, ()) if spool.n_rows]
    outages = pl.concat(
        batch.select("feeder_id", at=table.clock, place=place, table=pl.lit(table.name))
        for table, spool in parts
        for batch in spool
    ).filter(pl.col("place") == pl.col("place").max().over("feeder_id", "at"))
    for table, spool in parts:
        own = outages.filter(table=table.name).select("feeder_id", **{table.clock: "at"})
        kept, spools = Spool(scratch), rows[table.name]
        for batch in spool:
            kept.append(batch.join(own, table.required, "semi"))
        spools[spools.index(spool)] = kept
    _drop_open_rows(rows, scratch)


def _drop_open_rows(rows: dict[str, list[Spool]], scratch: Path) -> None:
    """A ticket's open rows are no fault if the same log shows it to be momentary or planned."""
    others = [
        batch.select(FILE, "feeder_id", occurred_at=table.clock)
        for table in (ALARM, MAINTENANCE)
        for spool in rows.get(table.name, ())
        for batch in spool
    ]
    for place, spool in enumerate(rows.get(FAULT.name, ())):
        if others and {"event_id", "restored_at"} <= set(spool.columns) and spool.n_rows:
            faults = pl.concat(spool)
            is_open = pl.col("restored_at").is_null().all().over(FILE, "event_id")
            closed = faults.filter(is_open).join(pl.concat(others), others[0].columns, "semi")
            kept = rows[FAULT.name][place] = Spool(scratch)
            kept.append(faults.join(closed, [FILE, "event_id"], "anti"))
