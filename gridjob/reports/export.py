"""The current ranking as a file for other programs."""

import io
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gridjob.errors import InputError
from gridjob.local_times import local_text
from gridjob.members import MEMBER_COLUMNS
from gridjob.reports.files import format_of, replacing
from gridjob.reports.newest_slot import NewestSlot, read_newest_slot, read_ranking
from gridjob.reports.spreadsheets import csv_file, flattened, xlsx_file
from gridjob.settings import Settings
from gridjob.store import results
from gridjob.store.database import Database
from gridjob.store.frames import TIME
from gridjob.wording import listed

log = logging.getLogger(__name__)

# Named as in the views current_priority and current_risk.
_COLUMNS: dict[str, Any] = {
    "as_of": TIME,
    **dict.fromkeys(("horizon_days", "rank"), pl.Int64),
    **dict.fromkeys(("feeder_id", "name", "substation", "district"), pl.String),
    **dict.fromkeys(("probability", "expected_faults"), pl.Float64),
    "top_reason": pl.String,
    "flags": pl.List(pl.String),
    **dict.fromkeys(("faults_low", "faults_high"), pl.Int64),
    **dict.fromkeys(("expected_customers_out", "expected_customer_minutes"), pl.Float64),
    **dict.fromkeys(("saifi_share", "saidi_share", "expected_cost"), pl.Float64),
    **dict.fromkeys(("currency", "loss_unknown_because", "main_cause"), pl.String),
    **dict.fromkeys(("failure_rate_per_year", "probability_low", "probability_high"), pl.Float64),
    **dict.fromkeys(MEMBER_COLUMNS, pl.Float64),
    **dict.fromkeys(("length_km", "customers", "latitude", "longitude"), pl.Float64),
    "last_maintenance_at": TIME,
    **dict.fromkeys(("model_id", "run_id"), pl.Int64),
}


@dataclass(frozen=True)
class Selection:
    """Which rows to export. An empty filter keeps them all."""

    horizons: Sequence[int] = ()
    districts: Sequence[str] = ()
    substations: Sequence[str] = ()
    top: int | None = None  # of each horizon, after the other filters

    def of(self, ranking: pl.DataFrame) -> pl.DataFrame:
        filters: dict[str, Sequence[Any]] = {
            "horizon_days": self.horizons,
            "district": self.districts,
            "substation": self.substations,
        }
        rows = ranking
        for column, wanted in filters.items():
            if wanted:
                _require_known(ranking[column], wanted)
                rows = rows.filter(pl.col(column).is_in(list(wanted)))
        if rows.is_empty():
            raise InputError("No feeder is in both that district and that substation.")
        if self.top:
            rows = rows.filter(pl.int_range(pl.len()).over("horizon_days") < self.top)
        return rows


def _require_known(column: pl.Series, wanted: Sequence[Any]) -> None:
    known = column.drop_nulls().unique().sort().to_list()
    if unknown := [value for value in wanted if value not in known]:
        named = listed(known, 20) or "none"
        raise InputError(
            f"The current ranking has no {column.name} {unknown[0]!r}. It has: {named}."
        )


def export_ranking(
    database: Database, settings: Settings, path: Path, selection: Selection | None = None
) -> int:
    """Write the ranking in the format that the file's ending names. Returns the rows written."""
    encode = format_of(path, _FORMATS)
    with replacing(path) as draft:
        with database.snapshot() as connection:
            slot = read_newest_slot(connection, settings)
            ranking = _joined(read_ranking(connection, slot), results.current_risk(connection))
        rows = (selection or Selection()).of(ranking)
        rows = rows.with_columns(is_stale=slot.is_stale, is_simulated=settings.simulated)
        draft.write_bytes(encode(rows, slot))
    for caution in slot.cautions:
        log.warning(caution)
    return rows.height


def _joined(priorities: Sequence[Any], risks: Sequence[Any]) -> pl.DataFrame:
    by_key = {(row.horizon_days, row.feeder_id): row for row in risks}
    matched = [by_key[row.horizon_days, row.feeder_id] for row in priorities]
    sources = {name: priorities if name in priorities[0]._fields else matched for name in _COLUMNS}
    columns = {name: [getattr(row, name) for row in rows] for name, rows in sources.items()}
    return pl.DataFrame(columns, _COLUMNS)


def _parquet_file(rows: pl.DataFrame, slot: NewestSlot) -> bytes:
    file = io.BytesIO()
    # Parquet stores moments in UTC. The zone is only a label.
    zone = slot.settings.timezone
    rows.with_columns(pl.col(pl.Datetime).dt.convert_time_zone(zone)).write_parquet(file)
    return file.getvalue()


def _geojson_file(rows: pl.DataFrame, slot: NewestSlot) -> bytes:
    """RFC 7946. A feeder without a position keeps its feature, with a null geometry."""
    # Flat values, because GIS programs make a column of each property.
    flat = flattened(rows, slot, local_text)
    features = []
    for row in flat.iter_rows(named=True):
        position = [row.pop("longitude"), row.pop("latitude")]
        point = None if None in position else {"type": "Point", "coordinates": position}
        feature = {"type": "Feature", "geometry": point, "properties": row}
        features.append(json.dumps(feature, ensure_ascii=False, allow_nan=False))
    listed = ",\n".join(features)
    return f'{{"type": "FeatureCollection", "features": [\n{listed}\n]}}\n'.encode()


_FORMATS: dict[str, Callable[[pl.DataFrame, NewestSlot], bytes]] = {
    ".csv": csv_file,
    ".xlsx": xlsx_file,
    ".parquet": _parquet_file,
    ".geojson": _geojson_file,
}
