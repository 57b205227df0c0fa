"""The feeders: what the asset register shows, what it hides, and their maintenance plan."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints, Mask
from gridjob.simulation.days import YEAR, date_of, time_of_day, timestamps
from gridjob.simulation.mechanisms import Mechanisms

_DISTRICTS = np.array(["North", "East", "South", "West"])
_INSULATION = np.array(["paper", "EPR", "XLPE"])
_FEEDERS_PER_SUBSTATION = 8
_TURNOVER = 0.02  # of feeders enter service during the records, and as many leave
_LONG = 10**6  # days


class Sites(NamedTuple):
    """Where each feeder is."""

    substation: Ints
    bearing: Floats  # share of a turn from the centre
    remoteness: Floats  # 0 in town, 1 in open country
    area: Ints


@dataclass(frozen=True)
class SimulatedFleet:
    register: pl.DataFrame  # the feeder table
    area: Ints
    loading: Floats  # typical load, as a share of the rating
    frailty: Floats  # the risk that no column shows, as a multiple
    enters: Ints  # first day in service
    leaves: Ints  # first day out of service
    work_cycle: Ints  # days between visits
    work_day: Ints  # the day of one of those visits
    renewal_day: Ints
    renewed_share: Floats  # 0 if it is never renewed

    def __len__(self) -> int:
        return self.register.height

    def ids(self, feeder: Ints) -> pl.Series:
        return self.register["feeder_id"].gather(feeder)

    def column(self, name: str) -> Floats:
        return self.register[name].to_numpy()

    def in_service(self, day: int | Ints | Floats, feeder: Ints | slice = slice(None)) -> Mask:
        return (self.enters[feeder] <= day) & (day < self.leaves[feeder])

    def days_since_work(self, day: int) -> Ints:
        """0 on the day after a visit."""
        return (day - 1 - self.work_day) % self.work_cycle

    def old_share(self, day: int) -> Floats:
        """The part that has not been renewed before this day."""
        return 1 - self.renewed_share * (self.renewal_day < day)


def area_names(area: Ints) -> pl.Series:
    return "area-" + pl.Series(area + 1).cast(pl.String)


def draw_sites(count: int, rng: np.random.Generator) -> Sites:
    substation = np.arange(count) // _FEEDERS_PER_SUBSTATION
    bearing = np.sort(rng.random(substation[-1] + 1))[substation]
    remoteness = rng.random(substation[-1] + 1)[substation]
    area = (bearing * min(3 + count // 500, 12)).astype(np.int64)
    return Sites(substation, bearing, remoteness, area)


def draw_fleet(
    sites: Sites, days: range, mechanisms: Mechanisms, rng: np.random.Generator
) -> SimulatedFleet:
    substation, bearing, remoteness, area = sites
    count, radius = len(area), 0.05 + 0.5 * remoteness

    enters, leaves = _service_days(count, days, rng)
    is_new, is_retired = enters > days.start, leaves < days.stop
    age = rng.integers(1, 56, count)
    install_year = date_of(days.start).year - age
    install_year[is_new] = [date_of(int(day)).year for day in enters[is_new]]
    era = np.digitize(-np.where(is_new, 0, age) + rng.normal(0, 8, count), [-38, -22])

    ids = pl.Series(np.arange(1, count + 1)).cast(pl.String).str.zfill(max(3, len(str(count))))
    substations = "Substation " + pl.Series(substation + 1).cast(pl.String)
    bays = pl.Series(np.arange(count) % _FEEDERS_PER_SUBSTATION + 1).cast(pl.String)
    register = pl.DataFrame(
        {
            "feeder_id": ids,
            "name": substations + " bay " + bays,
            "substation": substations,
            "district": _DISTRICTS[np.round(bearing * 4).astype(int) % 4],
            "weather_area": area_names(area),
            "latitude": rng.normal(42 + radius * np.cos(2 * np.pi * bearing), 0.015).round(4),
            "longitude": rng.normal(13 + radius * np.sin(2 * np.pi * bearing), 0.02).round(4),
            "length_km": rng.lognormal(1.4 + 1.2 * remoteness, 0.5).round(1).clip(0.2),
            "customers": rng.lognormal(7.4 - 1.2 * remoteness, 0.5).astype(np.int64) + 1,
            "in_service_from": timestamps(np.where(is_new, enters, np.nan)),
            "in_service_to": timestamps(np.where(is_retired, leaves, np.nan)),
            "insulation": _INSULATION[era],
            "install_year": install_year,
            "overhead_share": rng.normal(remoteness - 0.1, 0.25).clip(0, 1).round(2),
            "rating_a": rng.choice([200, 300, 400], count),
        }
    )
    quiet = rng.permutation(count) < int(mechanisms.quiet_share * count)
    frailty = rng.lognormal(0, mechanisms.hidden, count) * np.where(quiet, 0.002, 1)
    work_cycle = rng.integers(365, 3 * 365, count)
    work = rng.spawn(1)[0]
    is_renewed = work.random(count) < mechanisms.renewals_per_year * len(days) / YEAR
    if mechanisms.trees:
        cover = rng.spawn(1)[0].beta(1.2, 1.5, count).round(2)
        register = register.with_columns(tree_cover=cover)
    return SimulatedFleet(
        register=register,
        area=area,
        loading=0.2 + 0.65 * rng.beta(2, 2.5, count),
        frailty=frailty / frailty.mean(),
        enters=enters,
        leaves=leaves,
        work_cycle=work_cycle,
        work_day=np.where(is_new, enters - 1, days.start + rng.integers(0, work_cycle)),
        renewal_day=work.integers(days.start, days.stop, count),
        renewed_share=work.uniform(0.2, 1, count).round(2) * is_renewed,
    )


def _service_days(count: int, days: range, rng: np.random.Generator) -> tuple[Ints, Ints]:
    lot = rng.random(count)
    change = rng.integers(days.start + 1, days.stop, count)
    enters = np.where(lot < _TURNOVER, change, days.start - _LONG)
    leaves = np.where(lot > 1 - _TURNOVER, change, days.stop + _LONG)
    return enters, leaves


def maintenance_table(fleet: SimulatedFleet, days: range, rng: np.random.Generator) -> pl.DataFrame:
    visited = [
        np.flatnonzero((fleet.days_since_work(day + 1) == 0) & fleet.in_service(day))
        for day in days
    ]
    feeder = np.concatenate(visited)
    day = np.repeat(days, [len(feeders) for feeders in visited])
    overhead = rng.random(len(feeder)) < fleet.column("overhead_share")[feeder]
    routine = pl.DataFrame(
        {
            "feeder_id": fleet.ids(feeder),
            "performed_at": timestamps(day + (1 + time_of_day(rng, len(day))) / 3),
            "kind": np.where(overhead, "tree trimming", "joint replacement"),
        }
    )
    renewed = np.flatnonzero((fleet.renewed_share > 0) & fleet.in_service(fleet.renewal_day))
    renewals = pl.DataFrame(
        {
            "feeder_id": fleet.ids(renewed),
            "performed_at": timestamps(fleet.renewal_day[renewed].astype(np.float64) + 0.75),
            "renewed_share": fleet.renewed_share[renewed],
        }
    ).with_columns(kind=pl.lit("renewal"))
    return pl.concat([routine, renewals], how="diagonal").sort("performed_at", "feeder_id")
