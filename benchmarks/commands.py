"""Run the real commands on a simulated grid, and measure their time and peak memory."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

from benchmarks.server import Server
from gridjob.store.database import value

TODAY = datetime.now(UTC).date()
DAY = timedelta(days=1)
COMMANDS = {
    "simulate": "simulate . --mechanisms maintained --score-every day "
    "--horizon 7 --horizon 30 --horizon 365 {grid}",
    "init": "init --timezone UTC --output -",
    "import": "import .",
    "check": "check",
    "train": "train",
    "run": "run",
    "idle-run": "run",
    "backfill": f"backfill --from {TODAY - 4 * DAY} --to {TODAY - DAY} --restate",
    "status": "status",
    "explain": "explain {feeder}",
    "explain-now": "explain {feeder} --now",
    "whatif": "whatif out/maintenance.csv",
    "work": "work --output out/visits.xlsx",
    "outlook": "outlook",
    "plan": "plan --budget 1000000 --years 3",
    "reliability": "reliability",
    "report": "report --output out/report.html",
    "export": "export --output out/ranking.xlsx",
    "verify-train": "verify {train}",
    "verify-score": "verify {score}",
    "prune": f"prune --before {TODAY - 3 * DAY}",
}


class Cost(NamedTuple):
    """CPU time includes the server's. Memory does not, and sums the command and its workers."""

    seconds: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu:.1f} s CPU, {self.megabytes:,.0f} MB"


def family(pid: int) -> list[int]:
    """A process and all its descendants."""
    lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    return [pid, *(each for child in " ".join(lists).split() for each in family(int(child)))]


def kilobytes(pid: int) -> int:
    """A shared page is divided among the processes that share it."""
    return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])


def run_command(server: Server, folder: Path, words: str) -> Cost:
    own = {name: value for name, value in os.environ.items() if not name.startswith("GRIDJOB_")}
    command, log = [sys.executable, "-m", "gridjob", *words.split()], folder / "output.log"
    ended, samples = Event(), [0]

    def sample() -> None:
        while not ended.wait(0.25):
            with suppress(OSError, IndexError):  # one has just ended
                if len(pids := family(process.pid)) > 1:
                    samples.append(sum(map(kilobytes, pids)))

    before, start = server.cpu(), time.perf_counter()
    with log.open("w") as file:
        process = subprocess.Popen(
            command, cwd=folder, env=own, stdin=subprocess.DEVNULL, stdout=file, stderr=file
        )
        Thread(target=sample, daemon=True).start()
        _, process.returncode, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    ended.set()
    if process.returncode:
        raise SystemExit(f"gridjob {words} failed:\n{log.read_text()}")
    cpu = usage.ru_utime + usage.ru_stime + server.cpu() - before
    # The kernel knows the exact peak, but only that of the largest process.
    return Cost(seconds, cpu, max(usage.ru_maxrss, *samples) / 1024)


def subjects(server: Server, folder: Path) -> dict[str, object]:
    """The feeder and the runs that commands ask about. Also writes the job that whatif tries."""
    newest = "SELECT max(run_id) FROM gridjob.run_log WHERE kind = %s AND status = 'succeeded'"
    with server.database.snapshot() as connection:
        feeder = value(connection, "SELECT min(feeder_id) FROM gridjob.current_risk")
        runs = {kind: value(connection, newest, [kind]) for kind in ("train", "score")}
    (folder / "out").mkdir(exist_ok=True)
    job = f"feeder_id,performed_at,kind\n{feeder},{TODAY - 2 * DAY},renewal\n"
    (folder / "out" / "maintenance.csv").write_text(job)
    return runs | {"feeder": feeder}


def grid_size(feeders: int, years: int) -> str:
    return f"--feeders {feeders} --from {TODAY - round(365.25 * years) * DAY}"


def run_named(server: Server, folder: Path, name: str, grid: str = "") -> Cost:
    """One of COMMANDS. `grid` holds further options of simulate."""
    return run_command(server, folder, COMMANDS[name].format(grid=grid, **subjects(server, folder)))
