"""The types of the user's own columns, which an import adds to its tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from gridjob.importing.cells.profile import ColumnProfile
from gridjob.importing.headers import own_name
from gridjob.inputs import ColumnType, InputTable
from gridjob.settings import Features


@dataclass
class OwnColumns:
    """Those that one table's files bring."""

    table: InputTable
    stored: Mapping[str, ColumnType]
    features: Features
    profiles: dict[str, ColumnProfile] = field(default_factory=dict)

    def add(self, batch: pl.DataFrame) -> None:
        for cells in batch.drop(self.table.columns, strict=False):
            if cells.name not in self.stored or self._may_be_text(cells.name):
                self.profiles.setdefault(cells.name, ColumnProfile()).add(cells)

    def _may_be_text(self, name: str) -> bool:
        return name in map(own_name, (*self.features.nominal, *self.features.ignore))

    def _declared(self, name: str) -> ColumnType | None:
        if name in map(own_name, self.features.numeric):
            return "number"
        profile = self.profiles[name]
        is_mixed = profile.values not in (profile.numbers, profile.times)
        is_nominal = name in map(own_name, self.features.nominal)
        return "text" if is_nominal or (is_mixed and self._may_be_text(name)) else None

    def kinds(self) -> dict[str, ColumnType]:
        """The columns to add, and those to turn into text.

        A column with no value yet waits for one, which will show its type.
        """
        kinds: dict[str, ColumnType] = {}
        for name, profile in self.profiles.items():
            if name not in self.stored and (profile.values or self._declared(name)):
                kinds[name] = self._declared(name) or profile.kind
            elif self.stored.get(name) == "number" and (profile.odd_one or profile.has_codes):
                kinds[name] = "text"
        return kinds

    def warnings(self) -> list[str]:
        return [
            f"Column {name} is stored as text, because {profile.odd_one[:60]!r} is not a number."
            for name, profile in self.profiles.items()
            if profile.odd_one and profile.kind == "text" and not self._declared(name)
            if profile.is_mostly_measured
        ]
