"""Install the named programs where they are missing: install_programs.py postgresql chromium

Tries apt, Homebrew and conda-forge in turn, or only the one that INSTALLER names (apt, brew or
conda). Says what it will do before doing it. Needs only the standard library.
"""

import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

Commands = list[list[str]]

# gridjob runs a cluster of its own, so keep Debian from creating and starting another.
_NO_SYSTEM_CLUSTER = """
set -e
note=/etc/postgresql-common/createcluster.d/gridjob.conf
mkdir -p "${note%/*}"
trap 'rm -f "$note"' EXIT
echo 'create_main_cluster = false' >"$note"
"$@"
"""


@dataclass(frozen=True)
class Program:
    is_present: Callable[[], bool]
    apt: str
    brew: str | None = None
    conda: str | None = None
    required: bool = False  # else the tests that use it are skipped


def _why_no_postgresql() -> str | None:
    from gridjob.errors import JobError
    from gridjob.runtime.programs import find_binaries

    try:
        find_binaries()
    except JobError as error:
        return str(error)
    return None


def _on_path(name: str) -> bool:
    folders = [*os.get_exec_path(), "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join(folders)) is not None


def _has_openmp() -> bool:
    """LightGBM's wheel loads the system's OpenMP library."""
    load = [sys.executable, "-c", "import lightgbm"]
    return subprocess.run(load, capture_output=True, check=False).returncode == 0


def _can_create_venv() -> bool:
    importlib.invalidate_caches()
    return importlib.util.find_spec("ensurepip") is not None


PROGRAMS = {
    "venv": Program(_can_create_venv, f"python3.{sys.version_info.minor}-venv", required=True),
    "postgresql": Program(
        lambda: not _why_no_postgresql(), "postgresql", "postgresql@17", "postgresql", required=True
    ),
    "openmp": Program(_has_openmp, "libgomp1", "libomp", required=True),
    "pgbouncer": Program(lambda: _on_path("pgbouncer"), "pgbouncer", "pgbouncer"),
    "chromium": Program(lambda: _on_path("chromedriver"), "chromium-driver"),
    "faketime": Program(lambda: _on_path("faketime"), "faketime"),
    "systemd": Program(lambda: _on_path("systemd-analyze"), "systemd"),
}


def _ways(name: str, program: Program) -> Iterator[tuple[str, str, Commands]]:
    """Each installer that this machine has: its name, its effect in words, and its commands."""
    is_root = os.geteuid() == 0
    if shutil.which("apt-get") and (is_root or shutil.which("sudo")):
        sudo = [] if is_root else ["sudo"] if sys.stdin.isatty() else ["sudo", "-n"]
        apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        install = [*apt, "install", "-y", "--no-install-recommends", program.apt]
        if name == "postgresql":
            install = ["sh", "-c", _NO_SYSTEM_CLUSTER, "sh", *install]
        effect = f"{shlex.join([*sudo, 'apt-get', 'install', program.apt])}, for the whole machine"
        yield "apt", effect, [[*sudo, *apt, "update"], [*sudo, *install]]
    if program.brew and shutil.which("brew") and not is_root:
        yield "brew", f"brew install {program.brew}", [["brew", "install", program.brew]]
    condas = ("micromamba", "mamba", "conda", os.environ.get("MAMBA_EXE", "micromamba"))
    conda = next(filter(shutil.which, condas), None)
    if program.conda and conda:
        folder = str(Path(sys.prefix, name))
        channel = ["--override-channels", "--channel", "conda-forge"]
        create = [conda, "create", "--yes", "--quiet", "--prefix", folder, *channel, program.conda]
        yield "conda", f"{conda} from conda-forge, into {folder}", [create]


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def provide(name: str, program: Program) -> bool:
    """Whether the program is present, after installing it if need be."""
    if program.is_present():
        return True
    if name == "postgresql" and os.environ.get("GRIDJOB_PG_BIN"):
        return False  # nothing installed here would be used
    for installer, effect, commands in _ways(name, program):
        if os.environ.get("INSTALLER") not in (None, "", installer):
            continue
        _say(f"{name} is missing. Installing it with {effect}.")
        for command in commands:
            # One unreachable source fails `apt-get update` but seldom the install.
            subprocess.run(command, check=False)
        if program.is_present():
            return True
        _say(f"{installer} did not provide a usable {name}.")
    return False


def main(names: list[str]) -> int:
    if not names or set(names) - set(PROGRAMS):
        _say(f"Name one or more of: {', '.join(PROGRAMS)}.")
        return 2
    for name in names:
        program = PROGRAMS[name]
        if provide(name, program):
            continue
        if program.required:
            why = _why_no_postgresql() if name == "postgresql" else None
            _say(why or f"Cannot install {program.apt}. Install it yourself, then try again.")
            return 1
        _say(f"Cannot install {name}. The tests that need it will be skipped.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
