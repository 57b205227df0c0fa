"""The forecast with rows laid over the inputs, beside the real one."""

from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from gridjob.forecasting.flags import MEANINGS
from gridjob.importing.given_files import GivenFiles
from gridjob.importing.overlay import IS_MOVED, NOTES, rows_to_lay
from gridjob.importing.sheet import FILE, ROW
from gridjob.inputs import FEEDER
from gridjob.reports.newest_slot import NewestSlot
from gridjob.runtime.job import Job
from gridjob.steps.train import open_model
from gridjob.steps.unpublished import Unpublished, end_of_records
from gridjob.steps.unused_rows import WHY, unused_rows
from gridjob.store.inputs.records import read_records

_MEASURES = ("probability", "expected_faults")
_MOVED = "Taken as known at the time of the forecast, whatever its own date."


def what_if(job: Job, slot: NewestSlot, given: GivenFiles, days: int) -> dict[str, Any]:
    """Each figure of the real forecast has its counterpart under a name that begins whatif_."""
    settings, model = slot.settings, open_model(job, slot.model_id, slot.model_choice)
    with job.database.snapshot() as connection:
        has_ended = end_of_records(connection, slot) is not None
        as_of = slot.as_of if has_ended else max(slot.read_at, slot.as_of)
        laid, restated = rows_to_lay(connection, given, as_of, slot.read_at, settings)
        real = Unpublished(slot, model, read_records(connection, as_of, settings))
        rows = {table: rows.drop(NOTES, strict=False) for table, rows in laid.items()}
        supposed = real.with_rows(connection, rows, restated)

    (before, usual_days), (after, supposed_days) = (
        (side.forecasts.filter(horizon_days=days), side.prediction.daily.expected)
        for side in (real, supposed)
    )
    feeders = _side_by_side(before, after, supposed.records.tables[FEEDER.name])
    totals = pl.col("expected_faults", "whatif_expected_faults").cast(pl.Float64).sum()
    districts = feeders.group_by("district").agg(totals).sort("district", nulls_last=True)
    raised = feeders.select(flag=pl.col("whatif_flags").list.set_difference("flags"))
    raised = raised.explode("flag").drop_nulls().group_by("flag").len("n_feeders").sort("flag")
    # Changes that were made to date a feeder's row are no row of the user's.
    laid = {table: rows.drop_nulls(ROW) for table, rows in laid.items() if ROW in rows.columns}
    moved = [
        rows.filter(IS_MOVED).with_columns(pl.lit(_MOVED).alias(WHY)) for rows in laid.values()
    ]
    unused = [unused_rows(table, rows, real, supposed) for table, rows in laid.items()]
    return {
        "as_of": as_of,
        "records_have_ended": has_ended,
        "horizon_days": days,
        "model_id": slot.model_id,
        "grid": feeders.select(totals).row(0, named=True),
        "districts": districts.to_dicts() if feeders["district"].count() else [],
        "days": [
            {
                "day": (as_of + timedelta(days=ahead)).astimezone(settings.zone).date().isoformat(),
                "starts_at": as_of + timedelta(days=ahead),
                "expected_faults": float(np.sum(usual_days[ahead])),
                "whatif_expected_faults": float(np.sum(supposed_days[ahead])),
            }
            for ahead in range(len(usual_days))
        ],
        "feeders": feeders.to_dicts(),
        "new_flags": [row | {"meaning": MEANINGS.get(row["flag"])} for row in raised.to_dicts()],
        "redated_rows": _by_file(moved, given),
        "unused_rows": _by_file(unused, given),
    }


def _side_by_side(
    real: pl.DataFrame, supposed: pl.DataFrame, feeders: pl.DataFrame
) -> pl.DataFrame:
    """Those that move most come first. A feeder that is out of service on one side has nulls."""
    names = (*_MEASURES, "rank", "flags")
    supposed = supposed.select("feeder_id", pl.col(names).name.prefix("whatif_"))
    both = real.select("feeder_id", *names).join(supposed, "feeder_id", "full", coalesce=True)
    change = pl.col("whatif_probability").fill_null(0) - pl.col("probability").fill_null(0)
    both = feeders.select("feeder_id", "district").join(both, "feeder_id", "right")
    both = both.select("feeder_id", pl.exclude("feeder_id"), change=change)
    return both.sort(-pl.col("change").abs(), "feeder_id")


def _by_file(parts: list[pl.DataFrame], given: GivenFiles) -> list[dict[str, Any]]:
    if not parts:
        return []
    rows = pl.concat(part.select(FILE, ROW, WHY) for part in parts)
    groups = (
        rows.group_by(FILE, WHY)
        .agg(pl.col(ROW).unique().sort())
        .sort(FILE, pl.col(ROW).list.first())
    )
    return [
        {"file": given.names[file], "rows": own, "why": why} for file, why, own in groups.rows()
    ]
