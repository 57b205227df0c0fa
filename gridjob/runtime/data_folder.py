"""The private cluster's files: where they live, whose they are, and making them."""

import os
import pwd
import shutil
import tempfile
from pathlib import Path

from gridjob.errors import JobError
from gridjob.runtime.programs import find_binaries, run_as, server_account

NAME = "gridjob"  # of the database and of its superuser
PORT = 5432  # only a part of the socket's name
_OUTSIDE = Path("/var/lib/gridjob")
# Bulk loads and large reads, by a few connections.
TUNING = {"work_mem": "32MB", "maintenance_work_mem": "256MB", "max_wal_size": "2GB", "jit": "off"}
_CONFIGURATION = f"""
# Only those who can enter this folder can connect.
listen_addresses = ''
port = {PORT}
unix_socket_directories = '.'
unix_socket_permissions = 0700
""" + "".join(f"{name} = {setting}\n" for name, setting in TUNING.items())


class DataFolder:
    """`home/postgres`: the data, or a link to it where the server's account cannot reach home."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.path = home / "postgres"

    @property
    def version(self) -> int:
        return int((self.path / "PG_VERSION").read_text())

    @property
    def account(self) -> pwd.struct_passwd | None:
        """Who runs the server. Root starts another user's cluster as that user."""
        if os.geteuid() == 0 and self.path.exists() and (owner := self.path.stat().st_uid):
            return pwd.getpwuid(owner)
        return server_account()

    @property
    def _label(self) -> Path:
        """Names the home that data kept outside belongs to."""
        return self.path.resolve().with_suffix(".home")

    def _is_outside(self) -> bool:
        return self.path.is_symlink() and self._label.exists()

    def original(self) -> Path | None:
        """The home that this one was copied from, if both link to the same data."""
        if not self._is_outside():
            return None
        owner = Path(os.fsdecode(self._label.read_bytes()))
        still_linked = (owner / self.path.name).resolve() == self.path.resolve()
        return owner if still_linked and not owner.samefile(self.home) else None

    def claim(self) -> None:
        """Refuse another project's data; remember the new place of a project that has moved."""
        if original := self.original():
            raise JobError(
                f"{self.home} is a copy of {original}, and still links to the original's database. "
                f"Delete {self.home} to start an empty database here."
            )
        if self._is_outside() and self._label.read_bytes() != bytes(self.home):
            self._label.write_bytes(bytes(self.home))

    def prepare(self) -> None:
        """Leave a whole cluster that the server's account owns and can reach."""
        if self.path.is_symlink() and not self.path.exists():
            raise JobError(
                f"{self.path} links to {self.path.readlink()}, which is missing. "
                f"Restore it, or delete {self.home} to start an empty database."
            )
        if not self.path.exists():
            self._create()
            return
        # Root may have copied or moved the project.
        account = self.account
        if not self.path.is_symlink() and not self._can_reach_home(account):
            outside = _new_folder_outside()
            outside.rmdir()
            shutil.move(self.path, outside)
            self._link_to(outside)
        if account and self.path.stat().st_uid != account.pw_uid:
            _give(self.path.resolve(), account)

    def delete(self) -> None:
        if self._is_outside() and not self.original():
            shutil.rmtree(self.path.resolve())
            self._label.unlink()
        shutil.rmtree(self.home)

    def _create(self) -> None:
        programs, account = find_binaries(), server_account()
        inside = self._can_reach_home(account)
        # Built under another name, so that an interruption never leaves half a cluster.
        draft = (
            Path(tempfile.mkdtemp(prefix="draft-", dir=self.home))
            if inside
            else _new_folder_outside()
        )
        try:
            if account:
                _give(draft, account)
            _initialise(draft, programs, account)
        except BaseException:
            shutil.rmtree(draft, ignore_errors=True)
            raise
        if inside:
            draft.rename(self.path)
        else:
            self._link_to(draft)

    def _link_to(self, outside: Path) -> None:
        outside.with_suffix(".home").write_bytes(bytes(self.home))
        self.path.symlink_to(outside)

    def _can_reach_home(self, account: pwd.struct_passwd | None) -> bool:
        enter: list[str | Path] = ["/bin/sh", "-c", 'cd "$0"', self.home]
        return account is None or run_as(account, enter).returncode == 0


def make_passable(folder: Path) -> None:
    """Make a folder, if it is missing, that the server's account can pass through but not list."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        folder.mkdir(mode=0o700)
    except FileExistsError:
        return
    if server_account():
        folder.chmod(0o711)


def _new_folder_outside() -> Path:
    make_passable(_OUTSIDE)
    return Path(tempfile.mkdtemp(prefix="postgres-", dir=_OUTSIDE))


def _give(folder: Path, account: pwd.struct_passwd) -> None:
    for path in [*folder.rglob("*"), folder]:
        os.chown(path, account.pw_uid, account.pw_gid, follow_symlinks=False)


def _initialise(folder: Path, programs: Path, account: pwd.struct_passwd | None) -> None:
    def run(program: str, *arguments: str, statement: str = "") -> None:
        done = run_as(account, [programs / program, *arguments], input=statement)
        if done.returncode:
            raise JobError(f"Cannot create the private database in {folder}:\n{done.stdout}")

    access = (f"--username={NAME}", "--auth-local=trust", "--auth-host=reject")
    run("initdb", f"--pgdata={folder}", "--encoding=UTF8", "--locale=C", *access)
    with (folder / "postgresql.conf").open("a") as configuration:
        configuration.write(_CONFIGURATION)
    alone = ("--single", "-D", str(folder), "-c", "exit_on_error=on", "postgres")
    run("postgres", *alone, statement=f"CREATE DATABASE {NAME}\n")
