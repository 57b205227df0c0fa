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
from gridjob.reports.edition import Edition, read_edition
from gridjob.reports.files import replacing
from gridjob.reports.spreadsheets import csv_file, xlsx_file
from gridjob.settings import Settings
from gridjob.store.database import Database

log = logging.getLogger(__name__)

_MOST_CHOICES_NAMED = 20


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
        named = ", ".join(map(repr, known[:_MOST_CHOICES_NAMED])) or "none"
        more = ", ..." if len(known) > _MOST_CHOICES_NAMED else ""
        raise InputError(
            f"The current ranking has no {column.name} {unknown[0]!r}. It has: {named}{more}."
        )


def export_ranking(
    database: Database, settings: Settings, path: Path, selection: Selection | None = None
) -> int:
    """Write the ranking in the format that the file's ending names. Returns the rows written."""
    encode = _FORMATS.get(path.suffix.lower())
    if encode is None:
        raise InputError(f"Cannot tell the format of {path}: end it in {', '.join(_FORMATS)}.")
    with replacing(path) as draft:
        with database.snapshot() as connection:
            edition = read_edition(connection, settings)
        rows = (selection or Selection()).of(edition.ranking)
        rows = rows.with_columns(
            pl.col(pl.Datetime).dt.convert_time_zone(edition.settings.timezone),
            is_stale=edition.is_stale,
            is_simulated=settings.simulated,
        )
        draft.write_bytes(encode(rows, edition))
    for caution in edition.cautions:
        log.warning(caution)
    return rows.height


def _parquet_file(rows: pl.DataFrame, _edition: Edition) -> bytes:
    file = io.BytesIO()
    rows.write_parquet(file)
    return file.getvalue()


def _geojson_file(rows: pl.DataFrame, _edition: Edition) -> bytes:
    """RFC 7946. A feeder without a position keeps its feature, with a null geometry."""
    # Flat values, because GIS programs make a column of each property.
    flat = rows.with_columns(
        pl.col(pl.Datetime).dt.to_string("%Y-%m-%dT%H:%M:%S%:z"), pl.col("flags").list.join(" ")
    )
    features = []
    for row in flat.iter_rows(named=True):
        position = [row.pop("longitude"), row.pop("latitude")]
        point = None if None in position else {"type": "Point", "coordinates": position}
        feature = {"type": "Feature", "geometry": point, "properties": row}
        features.append(json.dumps(feature, ensure_ascii=False, allow_nan=False))
    listed = ",\n".join(features)
    return f'{{"type": "FeatureCollection", "features": [\n{listed}\n]}}\n'.encode()


_FORMATS: dict[str, Callable[[pl.DataFrame, Edition], bytes]] = {
    ".csv": csv_file,
    ".xlsx": xlsx_file,
    ".parquet": _parquet_file,
    ".geojson": _geojson_file,
}
