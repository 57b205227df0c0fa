"""Exports that come again: following their rows, and asking about those that they lack."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

import polars as pl

from gridjob.errors import InputError
from gridjob.importing import limits
from gridjob.importing.file_order import file_spans
from gridjob.importing.matching import beside, lacking, match, moved_faults
from gridjob.importing.problems import CheckedFile
from gridjob.importing.repeats import WithoutRepeats
from gridjob.importing.sheet import FILE, ROW
from gridjob.inputs import EVENTS, FAULT, InputTable
from gridjob.local_times import local_clock
from gridjob.store.database import Connection
from gridjob.store.loading import feeders, identities
from gridjob.wording import and_more, counted

_SHOWN = 10
_FEW_DOUBTS = 4  # so many tickets that moved far are corrections under --replace; more are new
_IDENTITY = ["owner", "at", "kind", "key"]
_DAY = timedelta(days=1)
_SETTLE = "For a file that comes often, write replace = true or add = true in its [[files]] entry."


@dataclass
class Corrected:
    deliveries: Sequence[Iterable[pl.DataFrame]]
    n_repeats: int = 0
    moved: pl.DataFrame | None = None  # stored identities, each beside its new one
    removed: pl.DataFrame | None = None


@dataclass
class Corrector:
    """Compares the files of one import with the stored rows, and gathers its questions."""

    connection: Connection
    files: Sequence[CheckedFile]
    zone: str
    districts: pl.DataFrame
    questions: list[str] = field(default_factory=list)

    def refuse_questions(self) -> None:
        if self.questions:
            raise InputError("\n".join([*self.questions, f"{_SETTLE} Nothing was loaded."]))

    def correct(
        self, table: InputTable, given: Sequence[WithoutRepeats], elsewhere: pl.DataFrame
    ) -> Corrected:
        """Takes the files in turn. `elsewhere` has the outages that a log puts in other tables."""
        start = self._stored(table, given)
        if start is None:
            return Corrected(given)
        parts = [pl.concat([*part.rows, *part.superseded]) for part in given if part.rows.n_rows]
        every = pl.concat(identities.of(table, part, FILE, ROW) for part in parts).sort(FILE, ROW)
        known, next_id = start, len(start)
        seen, lacks = [], []
        for (number,), rows in every.group_by(FILE, maintain_order=True):
            file, new = self.files[number], rows.select(*_IDENTITY, row=ROW)
            pairs, doubts = match(new, known, follow=_FEW_DOUBTS if file.format.replace else 0)
            if len(doubts) and not (file.format.replace or file.format.add):
                self._ask_about_keys(file, doubts)
            added = new.join(pairs, on="row", how="anti").with_row_index("id", next_id)
            next_id += len(added)
            new = pl.concat([pairs[added.columns], added])
            seen.append(new.select("id", pl.lit(number, pl.UInt32).alias(FILE), **{ROW: "row"}))
            if not file.format.add:
                lacked, n_repeated = lacking(new, known, self.districts)
                is_shifted = False
                if table is FAULT:
                    # A fault that has its own key is no other key's earlier version.
                    free = known.filter(pl.col("key").is_null() | (new["key"].count() == 0))
                    free = pl.concat([free, known.join(new, on="id", how="semi")]).unique("id")
                    moved, is_shifted = moved_faults(new, free)
                    lacked = pl.concat([lacked, moved]).unique("id")
                lacked = lacked.join(elsewhere, on=["owner", "at"], how="anti")
                if len(lacked):
                    lacks.append((number, lacked, n_repeated, is_shifted))
            known = pl.concat([known.join(new, on="id", how="anti"), new[known.columns]])

        places = pl.concat(seen)
        for number, lacked, n_repeated, is_shifted in lacks:
            file = self.files[number]
            lacked = lacked.join(places.filter(pl.col(FILE) > number), on="id", how="anti")
            if file.format.replace:
                known = known.join(lacked, on="id", how="anti")
            elif table in EVENTS and len(lacked) and (len(lacked) < n_repeated or is_shifted):
                self._ask_about_rows(file, table, lacked.sort("at"), n_repeated)

        places = places.join(known, on="id")
        deliveries = [[_as_known(table, part, places)] for part in parts]
        n_dropped = sum(part.rows.n_rows for part in given) - sum(len(d) for (d,) in deliveries)
        both = known.join(start, on="id", suffix="_was")
        differs = pl.any_horizontal(pl.col(n).ne_missing(pl.col(f"{n}_was")) for n in _IDENTITY)
        removed = _with_withdrawal(start.join(known, on="id", how="anti"), known, len(start))
        return Corrected(deliveries, n_dropped, both.filter(differs), removed)

    def _stored(self, table: InputTable, given: Sequence[WithoutRepeats]) -> pl.DataFrame | None:
        """The stored rows that the files may hold again. None if there is nothing to compare."""
        replaces = any(f.format.replace for f in self.files) and table.clock
        if not (table in EVENTS or replaces) or not any(part.rows.n_rows for part in given):
            return None
        spans = file_spans([(table, s) for part in given for s in (part.rows, part.superseded)])
        first, last = spans.select(pl.min("first") - _DAY, pl.max("last") + _DAY).row(0)
        has_keys = table is FAULT and any("event_id" in part.rows.columns for part in given)
        stored = identities.read(
            self.connection, table, first, last, has_keys, limits.ROWS_COMPARED + 1
        )
        spans = spans.sort("first")
        overlap = (spans["first"] <= spans["last"].cum_max().shift()).any()
        if stored.is_empty() and not (overlap or (has_keys and len(spans) > 1)):
            return None
        n_rows = max(len(stored), sum(part.rows.n_rows for part in given))
        if any(self.files[number].format.replace for number in spans[FILE].unique()):
            limits.refuse_beyond(limits.ROWS_COMPARED, n_rows, "rows", "The period to replace")
        elif n_rows > limits.ROWS_COMPARED or table not in EVENTS:
            return None
        return stored.unique(maintain_order=True).with_row_index("id")

    def _listed(self, rows: pl.DataFrame) -> list[str]:
        times = local_clock(rows["at"], self.zone)
        lines = [
            f"{owner!r} at {at:%Y-%m-%d %H:%M:%S}" + (f", event_id {key!r}" if key else "")
            for owner, at, key in zip(rows["owner"], times, rows["key"], strict=True)
        ]
        return [f"  {line}" for line in and_more(lines, _SHOWN)]

    def _ask_about_rows(
        self, file: CheckedFile, table: InputTable, lacked: pl.DataFrame, n_repeated: int
    ) -> None:
        self.questions += [
            f"{file.sheet.path.name} repeats {counted(n_repeated, 'row')} of {table.name}, but "
            f"lacks or moves {len(lacked):,} more of the same period:",
            *self._listed(lacked),
            "Give --replace if the file corrects that period, or --add if those rows are to stay.",
        ]

    def _ask_about_keys(self, file: CheckedFile, doubts: pl.DataFrame) -> None:
        self.questions += [
            f"{file.sheet.path.name} has {counted(len(doubts), 'row')} whose event_id belongs to "
            "a fault far away in time:",
            *self._listed(doubts),
            "Give --replace if they correct those faults, or --add if the ids are used again.",
        ]

    def missing_feeders(self, given: Sequence[WithoutRepeats]) -> list[str]:
        """The feeders to retire: those in service that the lists of their districts lack."""
        batches = [batch for part in given for batch in part.rows]
        if not batches:
            return []
        listed = pl.concat(batch.select(FILE, owner="feeder_id") for batch in batches)
        files = [self.files[number] for number in listed[FILE].unique().sort()]
        stored = feeders.listed_in_service(self.connection)
        repeated = stored.join(listed, on="owner", how="semi")
        missing = stored.join(listed, on="owner", how="anti")
        missing = missing.join(repeated, on="district", how="semi", nulls_equal=True)
        ids = missing["owner"].sort().to_list()
        if any(file.format.replace for file in files):
            return ids
        if 0 < len(ids) < len(repeated) and not all(file.format.add for file in files):
            shown = ", ".join(and_more([repr(id) for id in ids], _SHOWN))
            self.questions += [
                f"{files[-1].sheet.path.name} lists {counted(len(repeated), 'stored feeder')}, "
                f"but lacks {len(ids):,} in service: {shown}.",
                "Give --replace to retire them from now on, or --add if they are still in service.",
            ]
        return []


def _as_known(table: InputTable, rows: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """The last version of each row that stays, under the identity that it ends with."""
    # No column's name holds a zero byte, so this cannot collide with the user's.
    final = {"\0id": "id", table.owner: "owner", str(table.clock): "at"}
    final |= {"event_id": "key"} if table is FAULT else {}
    rows = rows.drop(final, strict=False).join(places.select(FILE, ROW, **final), on=[FILE, ROW])
    rows = rows.sort(FILE, ROW).unique("\0id", keep="last", maintain_order=True)
    return rows.drop("\0id", FILE, ROW)


def _with_withdrawal(removed: pl.DataFrame, known: pl.DataFrame, n_stored: int) -> pl.DataFrame:
    """A removed row was withdrawn, unless a new one looks like it with another time or feeder."""
    added = known.filter(pl.col("id") >= n_stored)
    is_moved = pl.col("id").is_in(beside(removed, added, _DAY)["id"].implode())
    is_moved |= pl.col("at").is_in(added["at"].implode())
    return removed.with_columns(is_withdrawn=pl.col("key").is_not_null() | ~is_moved)
