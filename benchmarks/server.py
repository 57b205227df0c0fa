"""A private cluster whose CPU time can be read, from Linux's /proc."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gridjob.runtime.cluster import PrivateCluster
from gridjob.store.database import Database, value
from gridjob.store.migrate import migrate


class Server:
    def __init__(self, database: Database) -> None:
        self.database = database
        with database.snapshot() as connection:
            self._pid = int(value(connection, "SELECT pg_read_file('postmaster.pid')").split()[0])

    def cpu(self) -> float:
        """Seconds used by the backends that have ended."""
        time.sleep(0.3)
        fields = Path(f"/proc/{self._pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def settle(self) -> None:
        """Do now what autovacuum would otherwise do in the middle of a timing."""
        with self.database.connect() as connection:
            connection.autocommit = True
            connection.execute("VACUUM ANALYZE")


@contextmanager
def kept_server(folder: Path) -> Iterator[Server]:
    """Migrated, and where the command finds it for the settings in `folder`."""
    cluster = PrivateCluster(folder / ".gridjob")
    cluster.start()
    try:
        database = Database(cluster.url)
        migrate(database)
        yield Server(database)
    finally:
        cluster.stop()


@contextmanager
def throwaway_server(folder: Path) -> Iterator[Server]:
    """The same, deleted afterwards."""
    with kept_server(folder) as server:
        try:
            yield server
        finally:
            PrivateCluster(folder / ".gridjob").destroy()
