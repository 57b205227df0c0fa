"""The private PostgreSQL cluster: started on demand, reachable only through a Unix socket."""

import fcntl
import hashlib
import os
import re
import signal
import socket
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, TextIO

from gridjob.errors import JobError
from gridjob.runtime.data_folder import NAME, PORT, DataFolder, make_passable
from gridjob.runtime.programs import find_binaries, run_as

__all__ = ["PrivateCluster", "find_binaries"]

StopMode = Literal["smart", "fast", "immediate"]

_SIGNALS = {"smart": signal.SIGTERM, "fast": signal.SIGINT, "immediate": signal.SIGQUIT}
_SOCKET = f".s.PGSQL.{PORT}"
# Short enough for a socket's address, and needs no escaping in a URL.
_PLAIN_PATH = re.compile(r"[A-Za-z0-9_./-]{1,85}")
_PATIENCE_S = 600  # recovery after a crash can take minutes

# They only say where files are, which a source in another database may need.
_FILES_FOR_SOURCES = ("PGPASSFILE", "PGSERVICEFILE", "PGSYSCONFDIR")


class PrivateCluster:
    def __init__(self, home: Path) -> None:
        self.home = home.resolve()
        self.log = self.home / "server.log"
        self._data = DataFolder(self.home)
        self._pid_file = self._data.path / "postmaster.pid"
        # Every server process inherits a lock on this file. Unlike a process id, a lock cannot
        # be copied with the folder or outlive a reboot.
        self._server_lock = self.home / "server.lock"
        self._socket_folder = self._data.path
        if not _PLAIN_PATH.fullmatch(str(self._socket_folder)):
            digest = hashlib.sha256(bytes(self.home)).hexdigest()[:16]
            # Not TMPDIR: cron and a terminal must agree on the URL.
            self._socket_folder = Path(f"/tmp/gridjob-{os.geteuid()}", digest)

    @property
    def url(self) -> str:
        return f"postgresql://{NAME}@/{NAME}?host={self._socket_folder}&port={PORT}"

    def start(self) -> None:
        """Return once `url` accepts connections, creating the cluster on first use.

        Removes most PG* variables from this process: they describe some other server, and
        some of them, such as PGHOSTADDR, would override the URL.
        """
        for name in [name for name in os.environ if name.startswith("PG")]:
            if name not in _FILES_FOR_SOURCES:
                del os.environ[name]
        with self._explaining("start"):
            make_passable(self.home)
            self._data.claim()
            if self._is_ready():
                return
            with _locked(self.home / "control.lock"):
                self._wait_until(lambda: self._is_ready() or not self._is_alive())
                if not self._is_ready():
                    self._launch()

    def stop(self, mode: StopMode = "fast") -> bool:
        """Stop the server and wait for it to end. False if it was not running."""
        if not self.is_running():
            return False
        with self._explaining("stop"), _locked(self.home / "control.lock"):
            if not self._is_alive():
                return False
            with suppress(FileNotFoundError, ProcessLookupError):  # it is already on its way out
                os.kill(int(self._pid_file.read_bytes().split()[0]), _SIGNALS[mode])
            self._wait_until(lambda: not self._is_alive())
        return True

    def is_running(self) -> bool:
        with self._explaining("reach"):
            return self._data.path.exists() and not self._data.original() and self._is_alive()

    def destroy(self) -> None:
        """Stop the server, and delete home and all the data, wherever it is kept."""
        self.stop("immediate")
        if self._socket_folder != self._data.path:
            self._socket_folder.unlink(missing_ok=True)
        if self.home.exists():
            self._data.delete()

    def _launch(self) -> None:
        self._data.prepare()
        postgres = find_binaries(self._data.version) / "postgres"
        # No server is alive, so these were left by a crash or came with a copy of the folder.
        self._pid_file.unlink(missing_ok=True)
        (self._data.path / f"{_SOCKET}.lock").unlink(missing_ok=True)
        with _locked(self._server_lock) as lock, _open_private(self.log) as log:
            logged_before = log.tell()
            run_as(
                self._data.account,
                ["/bin/sh", "-c", '"$@" &', "sh", postgres, "-D", self._data.path.resolve()],
                stdout=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
        self._wait_until(lambda: self._is_ready() or not self._is_alive())
        if not self._is_ready():
            said = self.log.read_bytes()[logged_before:].decode(errors="replace").strip()
            raise JobError(f"The private database did not start. {self.log} says:\n{said}")

    def _is_ready(self) -> bool:
        try:
            return self._answers() and self._pid_file.read_bytes().split()[-1:] == [b"ready"]
        except FileNotFoundError:
            return False

    def _is_alive(self) -> bool:
        with _open_private(self._server_lock) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return self._answers()  # one started by hand holds no lock

    def _answers(self) -> bool:
        if self._socket_folder != self._data.path:
            _link_privately(self._socket_folder, self._data.path)
        with socket.socket(socket.AF_UNIX) as probe:
            try:
                probe.connect(str(self._socket_folder / _SOCKET))
            except (FileNotFoundError, ConnectionRefusedError):
                return False
        return True

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        while not condition():
            if time.monotonic() > deadline:
                raise JobError(f"The private database is not responding. See {self.log}.")
            time.sleep(0.02)

    @contextmanager
    def _explaining(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise JobError(f"Cannot {verb} the private database in {self.home}: {error}.") from None


def _open_private(path: Path) -> TextIO:
    flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
    return os.fdopen(os.open(path, flags, 0o600), "a")


@contextmanager
def _locked(path: Path) -> Iterator[TextIO]:
    with _open_private(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file


def _link_privately(link: Path, target: Path) -> None:
    link.parent.mkdir(mode=0o700, exist_ok=True)
    found = link.parent.lstat()
    # Whoever could replace the link could pose as the database.
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o022:
        raise JobError(f"{link.parent} is not a private folder of yours. Have it removed.")
    with suppress(FileExistsError):
        link.symlink_to(target)
