"""Which features a grid's records support."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial

import polars as pl

from gridjob import priors
from gridjob.inputs import (
    CLEAR,
    DEFECT,
    EVENTS,
    FAULT,
    FEED_NAMED,
    FEEDER,
    INSPECTION,
    MAINTENANCE,
    READINGS,
    REPAIRED,
    Feed,
    InputTable,
)
from gridjob.settings import Settings
from gridjob.states.columns import ID_NAME, as_labels, as_numbers
from gridjob.states.faults import is_counted
from gridjob.states.features import LOG_START_DAYS, ON_RECORD, Feature, Measure
from gridjob.states.records import Records

_NOT_FEATURES = {
    "feeder_id",
    "name",
    "in_service_to",
    "recorded_at",
    "restored_at",
    "renewed_share",
    "event_id",
}
_PLACES = ("substation", "district", "weather_area", "latitude", "longitude")
_MOST_LEVELS = 40
_MOST_KINDS = 6
_FEWEST_ROWS_OF_A_KIND = 20
_NEW_DEFECT_DAYS = 30
_UNITS = (("year", 360), ("month", 28), ("week", 6), ("day", 1))
_RATIO = "log of times the fleet's rate"


def plan_features(records: Records, settings: Settings) -> tuple[Feature, ...]:
    """Every feature that these records can fill. A model keeps the plan it was trained on."""
    feeders = records.tables[FEEDER.name]
    features = [Feature("day_of_year", "time of year", "day", "season", "calendar", "day_of_year")]
    features += (
        f._replace(label=ON_RECORD) if f.column == "in_service_from" and _dates_log(records) else f
        for f in _of_feeders(feeders, settings)
    )
    for table in EVENTS:
        rows = _owned(table, records)
        if table == FAULT:
            rows = rows.filter(is_counted(settings))
        lag = priors.RECENT_WORK_DAYS if table == MAINTENANCE else 0
        if lag:
            rows = rows.filter(pl.col(table.clock) < records.as_of - timedelta(days=lag))
        if rows.height:
            features += (_lagged(f, lag) for f in _of_events(table, rows, feeders, settings))
    for table in READINGS:
        totals = records.totals.get(table.name)
        n_rows = None if totals is None else int(totals["n_rows"].sum())
        features += _of_readings(table, _owned(table, records), settings, n_rows)
    rows = _owned(INSPECTION, records)
    is_recent = pl.col("inspected_at") >= records.as_of - timedelta(days=priors.RECENT_WORK_DAYS)
    is_work = as_labels(rows["outcome"]).is_in([CLEAR, REPAIRED]).fill_null(False)
    rows = rows.filter(~(is_recent & is_work))
    return (*features, *_of_inspections(rows, settings))


def _owned(table: InputTable, records: Records) -> pl.DataFrame:
    """The rows of known feeders or areas. If that is all of them, none is copied."""
    rows, owners = records.tables[table.name], records.tables[FEEDER.name][table.owner]
    is_owned = rows[table.owner].is_in(owners.drop_nulls().implode()).fill_null(False)
    return rows if is_owned.all() else rows.filter(is_owned)


def _dates_log(records: Records) -> bool:
    """Whether most feeders enter service within the log: then that is when it first names them."""
    dates, faults = records.tables[FEEDER.name]["in_service_from"], records.tables[FAULT.name]
    if faults.is_empty() or not dates.dtype.is_temporal():
        return False
    begins = faults.select(pl.col("occurred_at").min()).item() - timedelta(days=LOG_START_DAYS)
    return bool((dates >= begins).sum() > len(dates) / 2)


def _lagged(feature: Feature, days: int) -> Feature:
    label = f"{feature.label}, as of {days} days ago"
    return feature._replace(label=label, lag=days) if days else feature


def learned_kinds(table: InputTable, rows: pl.DataFrame, settings: Settings) -> dict[str, str]:
    """The columns of a table's raw rows that features would use: "number", "text" or "time"."""
    if table == FEEDER:
        used = {*(f.column for f in _of_feeders(rows, settings)), *_groupings(rows, settings)}
    elif table == INSPECTION:
        used = {feature.column for feature in _of_inspections(rows, settings)}
    elif table in EVENTS:
        used = {feature.column for feature in _of_events(table, rows, pl.DataFrame(), settings)}
    else:
        used = {feature.column for feature in _of_readings(table, rows, settings)}
    return {name: kind for name, kind in _kinds(table, rows, settings) if name in used}


def _kinds(
    table: InputTable, rows: pl.DataFrame, settings: Settings, n_rows: int | None = None
) -> Iterator[tuple[str, str]]:
    """The columns worth learning from, each as "number", "text" or "time".

    `n_rows` is how many rows these stand for, where each is a group of readings.
    """
    chosen = settings.features
    for name in sorted(set(rows.columns) - _NOT_FEATURES - {*table.required, *chosen.ignore}):
        column = rows[name].drop_nulls()
        if column.is_empty():
            continue
        if name in chosen.numeric or name in chosen.nominal:
            yield name, "number" if name in chosen.numeric else "text"
        elif name in table.columns:
            yield name, table.columns[name]
        elif column.dtype.is_temporal():
            yield name, "time"
        # Text that is all numbers so far must not depend on what a later row made of the column.
        elif ID_NAME.search(name) is None and (
            column.dtype.is_numeric() or as_numbers(column).null_count() == 0
        ):
            if not _is_serial(as_numbers(column), n_rows or len(column)):
                yield name, "number"
        else:
            yield name, "text"


def _is_serial(values: pl.Series, n_rows: int) -> bool:
    """Whether numbers only number the rows: all whole, all different and nearly consecutive."""
    array = values.drop_nulls().to_numpy()
    if len(array) < 50 or (array[:1000] % 1).any():
        return False
    return bool(array.max() - array.min() < 1.2 * n_rows) and values.is_unique().all()


def _feature(
    table: InputTable,
    measure: Measure,
    label: str,
    unit: str = "",
    days: int = 0,
    column: str | None = None,
    value: str | None = None,
) -> Feature:
    subject = ", ".join(repr(part) for part in (column, value) if part is not None)
    name = f"{table.name}.{measure}" + (f"_{days}d" if days else "") + (subject and f"({subject})")
    group = table.group if isinstance(table, Feed) else "place" if column in _PLACES else "asset"
    return Feature(name, label, unit, group, table.name, measure, days, column, value)


def _category(table: InputTable, column: pl.Series, days: int = 0) -> Iterator[Feature]:
    """Nothing for ids and free text, whose values hardly repeat."""
    levels = as_labels(column.unique()).drop_nulls().unique().sort()
    if 0 < len(levels) <= min(_MOST_LEVELS, column.count() / 2):
        feature = _feature(table, "category", column.name, days=days, column=column.name)
        yield feature._replace(levels=tuple(levels))


def _of_feeders(feeders: pl.DataFrame, settings: Settings) -> Iterator[Feature]:
    for name, kind in _kinds(FEEDER, feeders, settings):
        if kind == "number":
            label, unit = ("length", "km") if name == "length_km" else (name, "")
            yield _feature(FEEDER, "number", label, unit, column=name)
        elif kind == "time":
            label = "time in service" if name == "in_service_from" else f"time since {name}"
            yield _feature(FEEDER, "years", label, "years", column=name)
        elif name != "substation":
            yield from _category(FEEDER, feeders[name])


def _groupings(feeders: pl.DataFrame, settings: Settings) -> Iterator[str]:
    """Columns whose groups of feeders may share their risks."""
    for name, kind in _kinds(FEEDER, feeders, settings):
        n_groups = as_labels(feeders[name]).drop_nulls().n_unique() if kind == "text" else 0
        is_grouping = name in ("substation", "district") or n_groups > _MOST_LEVELS
        if is_grouping and 1 < n_groups <= 0.7 * feeders[name].count():
            yield name


def _period(half_life: int, table: InputTable) -> str:
    """Most of a decayed rate comes from the last two half-lives."""
    days = min(2 * half_life, FEED_NAMED[table.name].lookback.days)
    unit, length = next(pair for pair in _UNITS if days >= pair[1])
    count = days // length
    return f"the last {count} {unit}s" if count > 1 else f"the last {unit}"


def _of_kind(noun: str, column: str, value: str) -> str:
    return f"{noun} ({value})" if column in ("kind", "cause") else f"{noun} ({column} {value})"


def _of_events(
    table: InputTable, rows: pl.DataFrame, feeders: pl.DataFrame, settings: Settings
) -> Iterator[Feature]:
    events = FEED_NAMED[table.name].events
    assert events
    noun = f"{events.noun}s"

    def decayed(
        subject: str, rates: tuple[int, ...], surges: tuple[int, ...], *kind: str
    ) -> Iterator[Feature]:
        for days in rates:
            yield _feature(
                table, "rate", f"{subject} in {_period(days, table)}", _RATIO, days, *kind
            )
        for days in surges:
            label = f"new {subject} in {_period(days, table)}"
            yield _feature(table, "surge", label, "log of times its usual", days, *kind)

    yield from decayed(noun, events.rates, events.surges)
    if events.since:
        what, most = events.since
        yield _feature(table, "since", f"time since {what}", "days", most)
    for days in events.counts:
        yield _feature(table, "count", f"{noun} in {days} days", noun, days)
    for name in _groupings(feeders, settings):
        for days in events.rates_of_peers:
            label = f"{noun} on other feeders of its {name} in {_period(days, table)}"
            yield _feature(table, "peers", label, _RATIO, days, name)
    for name, kind in _kinds(table, rows, settings):
        if kind == "number":
            label = f"mean {name} of {noun} in {events.mean} days"
            yield _feature(table, "mean", label, days=events.mean, column=name)
        elif kind == "text":
            for value in _common_values(rows[name]):
                subject = _of_kind(noun, name, value)
                yield from decayed(
                    subject, events.rates_of_kinds, events.surges_of_kinds, name, value
                )


def _common_values(column: pl.Series) -> list[str]:
    tally = column.alias("value").value_counts(name="n")
    totals = (
        tally.with_columns(as_labels(tally["value"]))
        .drop_nulls()
        .group_by("value")
        .agg(pl.col("n").sum())
        .filter(
            pl.col("n").is_between(max(_FEWEST_ROWS_OF_A_KIND, len(column) / 100), len(column) - 1)
        )
    )
    return totals.sort("n", "value", descending=True)["value"].head(_MOST_KINDS).to_list()


def _of_inspections(rows: pl.DataFrame, settings: Settings) -> Iterator[Feature]:
    """Only what was found. That a feeder was inspected, and when, mark it as troubled at most."""
    kinds = as_labels(rows.get_column("kind", default=pl.repeat(None, len(rows), eager=True)))
    for kind in kinds.unique().sort():
        own = rows.filter(kinds.eq_missing(kind)).drop("kind", "notes", strict=False)
        if len(own) < _FEWEST_ROWS_OF_A_KIND:
            continue
        feature = partial(_of_result, kind)
        for name, sort in _kinds(INSPECTION, own, settings):
            if name == "outcome":
                if (as_labels(own[name]) == DEFECT).any():
                    yield feature("defect", "defect", name, DEFECT)
                    yield feature("defect", "new defect", name, DEFECT, days=_NEW_DEFECT_DAYS)
            elif sort == "number":
                yield feature("result", name, name)
            elif sort == "text":
                for grade in _common_values(own[name].drop_nulls()):
                    yield feature("grade", f"{name} {grade}", name, grade)


def _of_result(
    kind: str | None, measure: Measure, subject: str, column: str, *level: str, days: int = 0
) -> Feature:
    label = f"{subject} at its last {kind or 'inspection'}"
    plain = _feature(INSPECTION, measure, label, "", days, column, kind)
    name = plain.name + "".join(f" = {text!r}" for text in level)
    return plain._replace(name=name, group="condition", levels=level)


def _of_readings(
    table: InputTable, rows: pl.DataFrame, settings: Settings, n_rows: int | None = None
) -> Iterator[Feature]:
    for name, kind in _kinds(table, rows, settings, n_rows):
        if kind == "number":
            yield _feature(table, "mean", f"mean {name} in 7 days", days=7, column=name)
            yield _feature(table, "max", f"highest {name} in 7 days", days=7, column=name)
            yield _feature(table, "mean", f"mean {name} in 28 days", days=28, column=name)
        elif kind == "text":
            yield from _category(table, rows[name], days=7)
