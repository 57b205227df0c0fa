"""States for a backfill of daily slots, against a pandas panel, on a simulated grid.

    python -m benchmarks.states [--feeders 2000] [--years 3] [--slots 365]

gridjob reads from PostgreSQL, once per retraining period as a backfill does, and pandas once from
CSV files. CPU time includes the server's.
"""

import argparse
import tempfile
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import groupby
from pathlib import Path

from benchmarks.rivals.panel import panel, read_tables
from benchmarks.server import Server, throwaway_server
from benchmarks.timing import Timed, print_race, timed
from gridjob import simulation
from gridjob.importing.load import import_paths
from gridjob.settings import Settings, load_settings
from gridjob.settings.types import Period
from gridjob.slots import period_start
from gridjob.states.build import build_states
from gridjob.states.feature_plan import plan_features
from gridjob.states.features import Feature
from gridjob.states.records import Records
from gridjob.store.inputs.records import read_records

END = datetime(2025, 1, 1, tzinfo=UTC)


def total(*parts: Timed) -> Timed:
    return Timed(sum(part.seconds for part in parts), sum(part.cpu for part in parts))


def read(server: Server, settings: Settings, slots: list[datetime]) -> Records:
    with server.database.snapshot() as connection:
        return read_records(connection, slots[-1], settings, times=slots)


def build(
    records: Records, settings: Settings, slots: list[datetime], features: tuple[Feature, ...]
) -> int:
    return sum(len(state.values) for state in build_states(records, settings, slots, features))


def race(server: Server, folder: Path, slots: list[datetime]) -> None:
    settings = load_settings(folder / "gridjob.toml")
    import_paths(server.database, settings, [folder])
    server.settle()
    features = plan_features(read(server, settings, slots[-1:]), settings)

    def ours(retrain_every: Period) -> tuple[Timed, Timed]:
        reads, builds, before = [], [], server.cpu()
        for _, group in groupby(slots, lambda at: period_start(at, retrain_every, settings.zone)):
            period = list(group)
            reads.append(timed(partial(read, server, settings, period)))
            builds.append(timed(partial(build, reads[-1].result, settings, period, features)))
        assert len(theirs.result) == sum(part.result for part in builds)
        return total(*builds), total(*builds, *reads, Timed(0, server.cpu() - before))

    their_read = timed(partial(read_tables, folder))
    theirs = timed(partial(panel, their_read.result, slots))
    races = []
    for period in ("quarter", "month"):
        building, both = ours(period)
        races += [
            (f"building, a {period} at a time", building, theirs),
            (f"reading and building, a {period} at a time", both, total(their_read, theirs)),
        ]
    print_race(
        f"{len(theirs.result):,} simulated states in {len(slots)} slots: "
        f"{len(features)} features against {theirs.result.shape[1]} columns",
        races,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"feeders": 2000, "years": 3, "slots": 365}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    sizes = parser.parse_args()
    grid = simulation.simulate(sizes.feeders, date(END.year - sizes.years, 1, 1), END.date())
    with tempfile.TemporaryDirectory() as scratch, throwaway_server(Path(scratch)) as server:
        simulation.write_folder(grid, Path(scratch))
        race(server, Path(scratch), [END - timedelta(days=n) for n in range(sizes.slots, 0, -1)])


if __name__ == "__main__":
    main()
