"""Run the real command, and measure its time and peak memory."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

from benchmarks.server import Server


class Cost(NamedTuple):
    """CPU time includes the server's. Memory does not, and sums the command and its workers."""

    seconds: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu:.1f} s CPU, {self.megabytes:,.0f} MB"


def resident_kilobytes(pid: int) -> int:
    """Of a process and all its descendants. A shared page is divided among those that share it."""
    with suppress(OSError, IndexError):  # it has just ended
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
        return own + sum(resident_kilobytes(int(child)) for child in " ".join(lists).split())
    return 0


def run_command(server: Server, folder: Path, words: str) -> Cost:
    own = {name: value for name, value in os.environ.items() if not name.startswith("GRIDJOB_")}
    command, log = [sys.executable, "-m", "gridjob", *words.split()], folder / "output.log"
    ended, samples = Event(), [0]

    def sample() -> None:
        while not ended.wait(0.25):
            samples.append(resident_kilobytes(process.pid))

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
