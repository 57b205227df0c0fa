"""The cores and the memory that this process may use."""

from contextlib import suppress
from pathlib import Path

# Past it, fewer workers with more threads each keep the cores busy instead.
_MOST_BYTES_A_CORE = 1_500_000_000
_OWN_GROUPS, _ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """Within the process's affinity and its control group's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def affordable_workers(bytes_each: int) -> int:
    """One for each core, as far as half of the available memory goes."""
    import psutil

    cores = usable_cores()
    available = min([psutil.virtual_memory().available, *memory_limits()])
    return int(min(cores, min(available // 2, cores * _MOST_BYTES_A_CORE) // bytes_each))


def memory_limits(own: Path = _OWN_GROUPS, root: Path = _ALL_GROUPS) -> list[int]:
    """Those of a container or a systemd unit, which psutil does not see, in bytes."""
    limits = []
    for line in own.read_text().splitlines() if own.exists() else ():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for name in (group, *group.parents):
            for file in (
                root / name / "memory.max",
                root / "memory" / name / "memory.limit_in_bytes",
            ):
                with suppress(OSError, ValueError):  # the other version's file, or "max"
                    limits.append(int(file.read_text()))
    return limits
