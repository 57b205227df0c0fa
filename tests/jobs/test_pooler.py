"""Behind a real PgBouncer in transaction mode, which also refuses startup options."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from gridjob.pipeline import run
from gridjob.runtime.job import Job
from gridjob.runtime.programs import server_account
from gridjob.store.database import Database
from tests.conftest import query
from tests.jobs.conftest import DAY, NOW, ends, wait_until

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(not PGBOUNCER, reason="pgbouncer is not installed")
LOCKS = "SELECT 1 AS one FROM pg_locks WHERE locktype = 'advisory'"


@pytest.fixture(scope="module")
def pooled(server):
    """Gives a database's URL through the pooler."""
    account = server_account() or pwd.getpwuid(os.getuid())
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with psycopg.connect(server.cluster.url) as direct, tempfile.TemporaryDirectory() as folder:
        # The server's own name for its socket's folder, which its account can reach.
        (sockets,) = direct.execute("SHOW data_directory").fetchone()
        direct.close()
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(
            f"[databases]\n* = host={sockets} user=gridjob\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
            "server_reset_query_always = 1\n"
        )
        Path(folder).chmod(0o755)
        user = {"user": account.pw_uid} if os.geteuid() == 0 else {}
        with subprocess.Popen([PGBOUNCER, "-q", settings], **user) as pooler:
            with socket.socket() as probe:
                wait_until(lambda: probe.connect_ex(("127.0.0.1", port)) == 0)
            yield (
                lambda database: (
                    f"postgresql://gridjob@127.0.0.1:{port}/"
                    + query(database, "SELECT current_database()")[0][0]
                )
            )
            pooler.kill()


def test_repeated_runs_succeed_while_backends_change(site, pooled):
    database = Database(pooled(site.database))
    with database.snapshot() as one, database.snapshot() as other:
        pids = {c.execute("SELECT pg_backend_pid()").fetchone() for c in (one, other)}
    assert {query(database, "SELECT pg_backend_pid()")[0] for _ in range(4)} == pids
    for days in (3, 2, 0, 0):
        run(Job(database, site.job.settings), lambda days=days: NOW - days * DAY)
    assert sorted(site.slots()) == [site.latest - n * DAY for n in (3, 2, 1, 0)]
    assert site.query(LOCKS) == []


def test_limits_take_effect_though_startup_options_are_refused(site, pooled):
    with pytest.raises(psycopg.OperationalError, match="unsupported startup parameter"):
        psycopg.connect(pooled(site.database), options="-c statement_timeout=1")
    with pytest.raises(psycopg.errors.QueryCanceled):
        query(Database(pooled(site.database), DAY / 864_000), "SELECT pg_sleep(30)")


def test_a_vanished_peer_is_noticed_within_a_minute(site, pooled):
    with Database(pooled(site.database)).connect() as connection:
        tcp = socket.socket(fileno=os.dup(connection.fileno()))
    with tcp:
        idle, interval, count = (
            tcp.getsockopt(socket.IPPROTO_TCP, option)
            for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT)
        )
        assert tcp.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert idle + interval * count <= 60


def test_no_lock_outlives_migrate_or_a_killed_run(site, server, pooled):
    site.command("migrate", GRIDJOB_DATABASE_URL=pooled(server.new_database()))
    assert site.query(LOCKS) == []
    with site.holding("gridjob_store.slot_drift") as reached:
        victim = site.start("run", GRIDJOB_DATABASE_URL=pooled(site.database))
        reached()
        assert site.query(LOCKS)
        victim.kill()
        ends(victim, -9)
    wait_until(lambda: not site.query(LOCKS))
    assert site.slots() == []
