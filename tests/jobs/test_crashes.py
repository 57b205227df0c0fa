"""Real processes, killed, stopped, raced and cut off from a real server."""

import signal
import socket
import threading
from contextlib import contextmanager, suppress

import psycopg
import pytest

from gridjob.errors import JobError
from gridjob.pipeline import run
from gridjob.steps import train
from gridjob.store import migrate
from gridjob.store.database import lock
from tests.conftest import backfill
from tests.jobs.conftest import DAY, NOW, ends, forecasts, wait_until

# A slot's drift is written after its forecasts, in the same transaction.
MID_PUBLISH = "gridjob_store.slot_drift"


@pytest.fixture
def undisturbed(new_site):
    site = new_site()
    run(site.job, lambda: NOW)
    return forecasts(site.database)


@pytest.mark.parametrize(
    "table", ["gridjob_store.model IN SHARE MODE", MID_PUBLISH, "gridjob_store.evaluation_row"]
)
def test_kill_9_leaves_a_slot_whole_or_absent_and_the_next_run_finishes(site, undisturbed, table):
    if "model" in table:
        site.query("DELETE FROM gridjob_store.model")
    with site.holding(table) as reached:
        victim = site.start("run")
        reached()
        victim.kill()
        ends(victim, -9)
    assert site.slots() == ([site.latest] if "evaluation" in table else [])
    run(site.job, lambda: NOW)
    assert site.slots() == [site.latest] and forecasts(site.database) == undisturbed
    assert site.query("SELECT 1 AS one FROM gridjob.calibration_report")
    states = {row.status for row in site.query("TABLE gridjob.run_log")}
    assert states == {"abandoned", "succeeded"} and site.unhealthy() == set()


def test_a_stopped_backfill_resumes_and_meanwhile_does_not_delay_the_live_slot(site):
    first, stuck, last = (site.latest - n * DAY for n in (3, 2, 1))
    with site.database.connect() as blocker:
        lock(blocker, f"slot {stuck.timestamp()}")
        slow = site.start("backfill", "--from", first.date(), "--to", last.date())
        wait_until(lambda: site.query("SELECT 1 AS one FROM pg_locks WHERE NOT granted"))
        assert run(site.job, lambda: NOW).published == [site.latest]
        slow.send_signal(signal.SIGTERM)
        assert "run again to resume" in ends(slow, 1)
    assert [row.status for row in site.attempts() if row.as_of == stuck] == ["interrupted"]
    assert backfill(site.job, first.date(), last.date()).published == [stuck, last]


def test_a_run_outlasts_a_crash_of_the_server(site, server, undisturbed):
    server.execute("CHECKPOINT")  # or the sequences of a freshly copied database are not crash-safe
    with site.holding(MID_PUBLISH) as reached:
        runner = site.start("run")
        reached()
        server.cluster.stop("immediate")
        server.cluster.start()
    assert "Interrupted; trying again" in ends(runner)
    assert site.slots() == [site.latest] and forecasts(site.database) == undisturbed
    assert site.unhealthy() == set()


def test_two_runners_publish_one_revision_and_both_succeed(site):
    with site.holding(MID_PUBLISH) as reached:
        runners = [site.start("run"), site.start("run")]
        reached(2)
    for runner in runners:
        ends(runner)
    assert site.slots() == [site.latest]
    assert sorted(row.status for row in site.attempts()) == ["skipped", "succeeded"]


@contextmanager
def black_hole(database, path, trigger):
    """A relay that keeps a connection open but passes nothing on once it has seen `trigger`."""
    with database.connect() as probe:
        target = f"{probe.info.host}/.s.PGSQL.{probe.info.port}"
        url = f"postgresql://{probe.info.user}@/{probe.info.dbname}?host={path}"
    kept = []

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                if trigger in data:
                    return
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            while True:
                client, upstream = listener.accept()[0], socket.socket(socket.AF_UNIX)
                upstream.connect(target)
                kept.extend((client, upstream))
                for pair in ((client, upstream), (upstream, client)):
                    threading.Thread(target=pump, args=pair, daemon=True).start()

    with socket.create_server(f"{path}/.s.PGSQL.5432", family=socket.AF_UNIX) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield url
    for end in kept:
        end.shutdown(socket.SHUT_RDWR)
        end.close()


def test_a_connection_that_dies_silently_fails_the_run_by_its_deadline(site):
    site.configure('[operations]\ndeadline = "3s"')
    with black_hole(site.database, site.folder, b"gridjob_store.calendar") as url:
        assert "deadline" in site.command("run", exits=1, GRIDJOB_DATABASE_URL=url)
    assert "deadline of 3 s" in site.attempts("run")[0].error


def test_no_transaction_is_open_during_training(site, monkeypatch):
    from gridjob.forecasting import training

    seen, real = [], training.train

    def watched(*arguments):
        others = "xact_start IS NOT NULL AND pid <> pg_backend_pid() AND usename IS NOT NULL"
        mine = "datname = current_database()"
        seen.append(site.query(f"SELECT query FROM pg_stat_activity WHERE {others} AND {mine}"))
        return real(*arguments)

    monkeypatch.setattr(training, "train", watched)
    (name,) = site.query("SELECT current_database()")[0]
    site.query(f"ALTER DATABASE {name} SET idle_in_transaction_session_timeout = '5s'")
    site.query("DELETE FROM gridjob_store.model")
    assert run(site.job, lambda: NOW).published == [site.latest]
    assert seen == [[]]
    assert train.stored_model(site.job, site.attempts("train")[-1].as_of)


def test_a_planners_long_query_delays_no_slot_and_sees_none_in_part(site):
    run(site.job, lambda: NOW - DAY)
    count = "SELECT count(*) FROM gridjob.feeder_forecast"
    with site.database.snapshot() as planner:
        before = planner.execute(count).fetchall()
        for (view,) in site.query("SELECT viewname FROM pg_views WHERE schemaname = 'gridjob'"):
            planner.execute(f"SELECT 1 AS one FROM gridjob.{view} LIMIT 1")
        assert run(site.job, lambda: NOW).published == [site.latest]
        assert planner.execute(count).fetchall() == before


def test_a_migration_gives_up_behind_a_planners_query_and_changes_nothing(server, monkeypatch):
    from alembic import command

    monkeypatch.setattr(migrate, "LOCK_WAIT_SECONDS", 1)
    database = server.new_database()
    command.upgrade(migrate.alembic_config(database), "0002")
    with database.connect() as planner:
        planner.execute("LOCK gridjob_store.run")
        with pytest.raises(JobError, match="held a lock for 1 s"):
            migrate.migrate(database)
        with pytest.raises(psycopg.errors.UndefinedTable):
            planner.execute("TABLE gridjob_store.tally")
    migrate.migrate(database)
