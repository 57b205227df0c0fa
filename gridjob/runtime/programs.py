"""Find PostgreSQL's server programs on this machine, and run them as an account they accept."""

import os
import pwd
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gridjob.errors import JobError

OLDEST_VERSION = 14
_PACKAGED = (
    "usr/lib/postgresql/*/bin",  # Debian, Ubuntu
    "usr/pgsql-*/bin",  # Red Hat
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
)
_HOW_TO_INSTALL = (
    "Install it with `sudo apt install postgresql`, `brew install postgresql` or "
    "`conda install -c conda-forge postgresql`, or set GRIDJOB_PG_BIN to the folder that holds "
    "initdb. To use a server you already have, set GRIDJOB_DATABASE_URL."
)


def server_account() -> pwd.struct_passwd | None:
    """Who runs a new server: None for the current user, but PostgreSQL refuses root."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


def run_as(
    account: pwd.struct_passwd | None, command: Sequence[str | Path], **options: Any
) -> subprocess.CompletedProcess[str]:
    """Run a program to its end, cut off from our input, our output and any PG* variables."""
    if account:
        options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    options.setdefault("stdout", subprocess.PIPE)
    kept = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    return subprocess.run(
        command,
        env={"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C", "TZ": "UTC", **kept},
        cwd="/",
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
        **options,
    )


def find_binaries(version: int | None = None) -> Path:
    """The folder that holds postgres and initdb, of this major version if one is given."""
    passed_over = []
    for folder in dict.fromkeys(_candidates()):
        found = _major_version(folder)
        if found is None:
            user = account.pw_name if (account := server_account()) else "this user"
            passed_over.append(f"{folder} has no postgres and initdb that {user} can run. ")
        elif found == version or (version is None and found >= OLDEST_VERSION):
            return folder
        else:
            passed_over.append(f"{folder} has version {found}. ")
    wanted = f"{version}, which made its data" if version else f"{OLDEST_VERSION} or newer"
    raise JobError(
        f"The private database needs PostgreSQL {wanted}. {''.join(passed_over)}{_HOW_TO_INSTALL}"
    )


def _candidates() -> Iterator[Path]:
    if named := os.environ.get("GRIDJOB_PG_BIN"):
        yield Path(named).absolute()
        return
    folders = [Path(sys.prefix, "postgresql", "bin"), *map(Path, os.get_exec_path())]
    for pattern in _PACKAGED:
        folders += sorted(Path("/").glob(pattern), reverse=True)
    folders += [Path(sys.prefix, "bin"), Path(os.environ.get("CONDA_PREFIX", sys.prefix), "bin")]
    for folder in folders:
        if folder.is_absolute() and os.access(folder / "initdb", os.X_OK):
            # PATH often holds links to only some of the programs.
            yield (folder / "initdb").resolve().parent


def _major_version(folder: Path) -> int | None:
    if not os.access(folder / "initdb", os.X_OK):
        return None
    try:
        answer = run_as(server_account(), [folder / "postgres", "--version"])
    except OSError:
        return None
    match = re.search(r"\(PostgreSQL\) (\d+)", answer.stdout)
    return int(match[1]) if match else None
