"""What was understood of an outage log, in a few lines that its owner can check."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl
from psycopg import sql

from gridjob.inputs import ALARM, FAULT, MAINTENANCE, OUTAGE_KINDS
from gridjob.settings import Settings
from gridjob.states.columns import as_labels
from gridjob.states.faults import is_counted
from gridjob.store.database import Database
from gridjob.store.inputs import profile
from gridjob.store.inputs.records import read_rows
from gridjob.store.inputs.sources import Rows, open_inputs
from gridjob.wording import counted, rough, share, whole

_YEAR = timedelta(days=365.25)
_FEWEST_DAYS_FOR_RATE = 28
_CAUSES_SHOWN = 5
_FEW_STRAYS = 10


@dataclass(frozen=True)
class Outages:
    faults: pl.DataFrame  # with those of excluded causes
    n_planned: int
    n_momentary: int


def sampled_outages(samples: Mapping[str, pl.DataFrame]) -> Outages:
    def split_off(table: str) -> int:
        rows = samples.get(table, pl.DataFrame())
        return len(rows.filter(kind=OUTAGE_KINDS[table]).unique()) if "kind" in rows.columns else 0

    faults = samples.get(FAULT.name, pl.DataFrame())
    return Outages(faults, split_off(MAINTENANCE.name), split_off(ALARM.name))


def stored_outages(database: Database, settings: Settings) -> Outages:
    with database.snapshot() as connection, open_inputs(connection, settings) as inputs:

        def split_off(rows: Rows) -> int:
            kind = sql.SQL("{} = {}").format(rows.column("kind"), OUTAGE_KINDS[rows.table.name])
            return int(profile.rows_by_owner(rows.where(kind))["n_rows"].sum())

        faults = read_rows(inputs.rows(FAULT).only([*FAULT.columns]))
        return Outages(faults, split_off(inputs.rows(MAINTENANCE)), split_off(inputs.rows(ALARM)))


def after_strays(times: pl.Series) -> datetime:
    """Where a log really begins: an export may also list a few much older rows."""
    at: list[datetime] = times.sort().to_list()
    most = min(len(at) // 5, _FEW_STRAYS + len(at) // 50)
    for n in range(most, 0, -1):
        lead, usual = at[n] - at[0], (at[-1] - at[n]) / (len(at) - n)
        if lead > max(_YEAR, 10 * n * usual) and at[n] - at[n - 1] > _YEAR / 4:
            return at[n]
    return at[0]


def understood(outages: Outages, settings: Settings, with_causes: bool = True) -> Iterator[str]:
    """Counts are of rows, before those within merge_within become one fault."""
    if outages.faults.is_empty():
        return
    rows = outages.faults
    absent = {"cause": pl.String(), "customers_out": pl.Float64()}
    absent_end = {"restored_at": rows["occurred_at"].dtype}
    rows = pl.concat([rows, pl.DataFrame(schema=absent | absent_end)], how="diagonal_relaxed")
    n_rows = len(rows)
    rows = rows.unique(FAULT.required, keep="last", maintain_order=True)
    faults = rows.filter(is_counted(settings))
    n_all = len(rows) + outages.n_planned + outages.n_momentary
    yield (
        f"{counted(n_all, 'outage')}: {share(outages.n_planned / n_all)} planned, "
        f"{share(outages.n_momentary / n_all)} momentary, "
        f"{share((len(rows) - len(faults)) / n_all)} of excluded causes"
    )
    if faults.is_empty():
        return
    yield _extent(faults, settings)
    minutes = (faults["restored_at"] - faults["occurred_at"]).dt.total_seconds() / 60
    yield f"Length: {_spread(minutes, is_length=True)}"
    customers = faults["customers_out"]
    # The total depends on how repeated rows are settled.
    has_total = customers.count() and n_rows == len(rows)
    total = f"; {whole(float(customers.sum()))} in all" if has_total else ""
    yield f"Customers out: {_spread(customers, is_length=False)}{total}"
    if with_causes:
        causes = as_labels(faults["cause"]).alias("cause").value_counts()
        commonest = causes.sort("count", "cause", descending=[True, False]).head(_CAUSES_SHOWN)
        yield "Commonest causes: " + ", ".join(
            f"{cause_name(cause)} ({share(n / len(faults))})" for cause, n in commonest.rows()
        )


def cause_name(cause: str | None) -> str:
    return repr(cause) if cause else "none given"


def _extent(faults: pl.DataFrame, settings: Settings) -> str:
    times = faults["occurred_at"].sort()
    first, last, begins = times[0], times[-1], after_strays(times)
    text = (
        f"{counted(len(faults), 'fault')} on {counted(faults['feeder_id'].n_unique(), 'feeder')}, "
        f"from {first.astimezone(settings.zone):%Y-%m-%d %H:%M} "
        f"to {last.astimezone(settings.zone):%Y-%m-%d %H:%M}"
    )
    if (last - begins).days >= _FEWEST_DAYS_FOR_RATE:
        text += f": {whole(int((times > begins).sum()) * (_YEAR / (last - begins)))} a year"
        text += f" since {begins.astimezone(settings.zone).date()}" if begins > first else ""
    return text


def _spread(values: pl.Series, is_length: bool) -> str:
    if not values.count():
        return "not given"
    name = _length if is_length else whole
    median, most = (name(values.quantile(q, "linear") or 0) for q in (0.5, 1))
    missing = values.null_count() / len(values)
    return f"median {median}, at most {most}" + (
        f", not given for {share(missing)}" * (missing > 0)
    )


def _length(minutes: float) -> str:
    if minutes < 120:
        return f"{rough(minutes)} min"
    return f"{rough(minutes / 60)} h" if minutes < 2880 else f"{rough(minutes / 1440)} days"
