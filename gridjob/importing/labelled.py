"""Reading a file of labelled states, for `gridjob compare`."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from gridjob.arrays import Mask
from gridjob.comparison.sample import Sample, balanced_rows
from gridjob.errors import InputError
from gridjob.importing.formats import open_sheet
from gridjob.importing.headers import Header, Row, filled_cells, letters, no_column, widest_row
from gridjob.importing.labelled_features import Declared, FeatureColumns, refuse_first
from gridjob.importing.layout import layout_warning, without_layout
from gridjob.importing.sheet import MISFIT, Sheet, as_text, is_missing, tidy
from gridjob.inputs import InputTable
from gridjob.settings.files import FileFormat

log = logging.getLogger(__name__)

MOST_CELLS = 50_000_000
_LABEL = "GRIDJOB LABEL"
_STATES = InputTable(name="state", file="states", owner=_LABEL)
_USUAL_LABELS = ("fault", "is_fault", "faulted", "label", "class", "target", "y")
_FAULT_WORDS = ["1", "true", "t", "yes", "y", "fault"]
_NORMAL_WORDS = ["0", "-1", "false", "f", "no", "n", "normal"]


@dataclass(frozen=True)
class LabelledFile:
    path: Path
    format: FileFormat
    declared: Declared
    label: str | None = None  # the column's header
    fault_value: str | None = None

    def sample(self, most: int, seed: int) -> Sample:
        sheet, cells = self._cells()
        faulted = self._faulted(sheet, cells)
        states, kinds = FeatureColumns(sheet, cells.drop(_LABEL), self.format).read(self.declared)
        rows = balanced_rows(faulted, most, seed)
        share = "all" if len(rows) == len(cells) else f"a random {len(rows):,}"
        source = (
            f"States from {self.path.name}: {share} of its {len(cells):,} rows, "
            f"labelled by column {sheet.header.labels[_LABEL]}."
        )
        return Sample(source, states[rows], faulted[rows], kinds)

    def find(self, rows: Sequence[Row], where: str) -> Header | None:
        """The header is the widest row that names the label. Ignored columns are not read."""
        wanted = {letters(name) for name in ([self.label] if self.label else _USUAL_LABELS)}
        named = [
            (number, cells, places)
            for number, cells in enumerate((filled_cells(row, where) for row in rows), 1)
            if len(cells) > 1 and (places := [at for at in cells if letters(cells[at]) in wanted])
        ]
        if not named:
            return None
        number, cells, places = max(named, key=lambda found: len(found[1]))
        if len(places) > 1:
            raise InputError(
                f"{where}: any of {[cells[at] for at in places]} could be the label. "
                "Name it with --label, and give no two columns one name."
            )
        labels = {_LABEL if at in places else f"column {at + 1}": at for at in cells}
        ignored = {letters(header) for header in self.declared.ignore} - wanted
        positions = {name: at for name, at in labels.items() if letters(cells[at]) not in ignored}
        return Header(number, positions, {n: cells[at] for n, at in labels.items()}, len(cells))

    def not_found(self, rows: Iterable[Row], where: str) -> InputError:
        widest = widest_row(rows, where)
        if len(widest) < 2:
            return InputError(f"{where} holds no table of a label and at least one feature.")
        advice = "Say which column marks the faults with --label."
        return no_column(where, self.label or ", ".join(_USUAL_LABELS), widest, advice)

    def _cells(self) -> tuple[Sheet, pl.DataFrame]:
        try:
            sheet = open_sheet(self.path, self.format, self, lists=True)
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from None
        batches, n_cells = [], 0
        for batch in map(tidy, sheet.batches):
            batches.append(batch)
            if (n_cells := n_cells + len(batch) * len(sheet.header.positions)) > MOST_CELLS:
                raise InputError(f"{self.path.name} has over {MOST_CELLS:,} cells. Give a sample.")
        if not n_cells:
            raise InputError(f"{self.path.name} has a header but no states.")
        cells = pl.concat(batches, how="vertical_relaxed")
        cells, layout = without_layout(cells, _STATES, sheet.header)
        if layout:
            log.warning(layout_warning(self.path, layout))
        what = "it has more or fewer cells than the header."
        refuse_first(sheet, cells, cells[MISFIT], None, what)
        return replace(sheet, batches=[cells]), cells

    def _faulted(self, sheet: Sheet, cells: pl.DataFrame) -> Mask:
        labels = _plain(cells[_LABEL])
        if self.fault_value is None:
            what = (
                "marks neither a fault (1, true, yes, fault) nor a normal state (0, false, no, "
                "normal). Correct it, or name the value that marks a fault with --fault-value."
            )
            is_known = labels.is_in(_FAULT_WORDS + _NORMAL_WORDS).fill_null(False)
            refuse_first(sheet, cells, ~is_known, _LABEL, what)
            return labels.is_in(_FAULT_WORDS).to_numpy()
        what = "is no label. Fill it in, or remove the row."
        refuse_first(
            sheet, cells, is_missing(labels) & (labels != "none").fill_null(True), _LABEL, what
        )
        if labels.n_unique() > 2:
            raise InputError(
                f"{self.path.name}: the label must have two values, but has {labels.n_unique():,}, "
                f"such as {labels.unique().sort().head(5).to_list()}."
            )
        return (labels == _plain(pl.Series([self.fault_value])).item()).to_numpy()


def _plain(labels: pl.Series) -> pl.Series:
    """1.0 and 1,00 are 1, and letter case makes no difference."""
    return (
        as_text(labels).str.to_lowercase().str.replace(r"^\+?(-?\d)(?:[.,]0+)?(?:e\+?0+)?$", "$1")
    )
