import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psycopg
import pytest
import sqlalchemy

from gridjob.errors import JobError
from gridjob.runtime.cluster import PrivateCluster, find_binaries

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
START = (
    "import sys, pathlib; from gridjob.runtime.cluster import PrivateCluster;"
    "PrivateCluster(pathlib.Path(sys.argv[1])).start()"
)


def ask(cluster, statement):
    with psycopg.connect(cluster.url) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def has_note(cluster):
    return ask(cluster, "SELECT to_regclass('note') IS NOT NULL")


def server_pid(cluster):
    return int((cluster.home / "postgres/postmaster.pid").read_bytes().split()[0])


@pytest.fixture
def cluster_in():
    made = []

    def make(project):
        made.append(PrivateCluster(project / ".gridjob"))
        return made[-1]

    yield make
    for cluster in reversed(made):
        cluster.destroy()


@pytest.fixture
def open_folder(cluster_in):
    """A folder that every account can reach, unlike tmp_path."""
    folder = Path(tempfile.mkdtemp(dir="/tmp"))
    folder.chmod(0o755)
    yield folder
    for home in folder.glob("*/.gridjob"):
        PrivateCluster(home).destroy()
    shutil.rmtree(folder)


def test_every_client_connects_in_an_awkward_path_despite_pg_variables(
    cluster_in, open_folder, monkeypatch
):
    monkeypatch.setenv("PGOPTIONS", "-c default_transaction_read_only=on")
    for name in ("PGDATA", "PGSERVICE", "PGUSER", "PGPORT", "PGCLIENTENCODING", "PGSERVICEFILE"):
        monkeypatch.setenv(name, "nonsense")
    cluster = cluster_in(open_folder / ('Città, 100% "rete" $x d\'Italia ' * 5))
    cluster.start()

    assert os.environ["PGSERVICEFILE"] == "nonsense"  # a source may name a service in it
    ask(cluster, "CREATE TABLE note ()")
    engine = sqlalchemy.create_engine(cluster.url.replace("://", "+psycopg://"))
    with engine.connect() as connection:
        assert connection.scalar(sqlalchemy.text("SELECT current_database()")) == "gridjob"
    engine.dispose()
    psql = [find_binaries() / "psql", "-XAtc", "SHOW server_encoding", cluster.url]
    assert subprocess.check_output(psql, text=True) == "UTF8\n"
    assert ask(cluster, "SELECT 'Z' < 'a'")
    assert ask(cluster, "SHOW listen_addresses") == ""
    assert (cluster.home / "postgres").stat().st_mode & 0o777 == 0o700


def test_racing_commands_with_a_bare_environment_share_one_server(cluster_in, tmp_path):
    cluster = cluster_in(tmp_path)
    environment = {"PATH": "/usr/bin:/bin", "GRIDJOB_PG_BIN": str(find_binaries())}
    command = [sys.executable, "-c", START, cluster.home]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    racers = [subprocess.Popen(command, env=environment, **pipes) for _ in range(3)]

    # communicate() would never return if the server held a pipe open.
    assert [racer.communicate(timeout=120)[0] for racer in racers] == [b""] * 3
    assert cluster.is_running()
    assert cluster.log.read_text().count("ready to accept connections") == 1
    assert tmp_path.stat().st_mode & 0o777 == 0o700


def test_data_survives_a_stop_and_a_crash_whose_pid_was_reused(cluster_in, tmp_path):
    cluster = cluster_in(tmp_path)
    assert not cluster.stop()
    assert not cluster.home.exists()
    cluster.start()
    ask(cluster, "CREATE TABLE note ()")
    first = server_pid(cluster)
    cluster.start()
    assert server_pid(cluster) == first
    assert cluster.stop()
    assert not cluster.stop()

    cluster.start()
    crashed = server_pid(cluster)
    os.kill(crashed, signal.SIGKILL)
    while cluster.is_running():
        time.sleep(0.02)
    pid_file = cluster.home / "postgres/postmaster.pid"
    pid_file.write_text(pid_file.read_text().replace(str(crashed), str(os.getpid()), 1))
    assert not cluster.stop()
    cluster.start()
    assert has_note(cluster)


def test_a_copy_of_a_running_project_gets_its_own_server(cluster_in, open_folder):
    original, copy = cluster_in(open_folder / "a"), cluster_in(open_folder / "b")
    original.start()
    subprocess.run(["cp", "-R", open_folder / "a", open_folder / "b"], check=True)

    assert not copy.stop()
    copy.start()
    ask(copy, "CREATE TABLE note ()")
    assert not has_note(original)


@as_root
def test_linked_data_follows_a_move_but_not_a_copy(cluster_in, tmp_path):
    original, copy, moved = (cluster_in(tmp_path / name) for name in ("a", "b", "c"))
    original.start()
    ask(original, "CREATE TABLE note ()")
    assert (original.home / "postgres").readlink().parent == Path("/var/lib/gridjob")
    shutil.copytree(tmp_path / "a", tmp_path / "b", symlinks=True)

    assert not copy.stop()
    with pytest.raises(JobError, match="is a copy of"):
        copy.start()
    (tmp_path / "a").rename(tmp_path / "c")
    moved.start()
    assert has_note(moved)
    with pytest.raises(JobError, match="is a copy of"):
        copy.start()


@as_root
def test_root_can_move_a_project_out_of_the_servers_reach(cluster_in, open_folder, tmp_path):
    before, after = cluster_in(open_folder / "a"), cluster_in(tmp_path / "a")
    before.start()
    ask(before, "CREATE TABLE note ()")
    before.stop()
    shutil.move(open_folder / "a", tmp_path / "a")
    after.start()
    assert has_note(after)


def test_a_home_deleted_under_a_running_server_starts_empty(cluster_in, open_folder):
    cluster = cluster_in(open_folder / "a")
    cluster.start()
    ask(cluster, "CREATE TABLE note ()")
    orphan = server_pid(cluster)
    shutil.rmtree(cluster.home)
    cluster.start()
    os.kill(orphan, signal.SIGQUIT)
    assert not has_note(cluster)


def test_a_home_moved_away_starts_empty(cluster_in, tmp_path):
    cluster, discarded = cluster_in(tmp_path / "a"), cluster_in(tmp_path / "bin")
    cluster.start()
    ask(cluster, "CREATE TABLE note ()")
    discarded.home.parent.mkdir()
    cluster.home.rename(discarded.home)
    cluster.start()
    assert not has_note(cluster)


@as_root
def test_an_ordinary_user_gets_a_cluster_that_others_cannot_open(open_folder):
    owner, other = pwd.getpwnam("nobody"), pwd.getpwnam("daemon")
    project = open_folder / "a"
    project.mkdir(mode=0o755)
    os.chown(project, owner.pw_uid, owner.pw_gid)
    # The interpreter and the checkout may be out of that user's reach, so import first.
    become = f"import os; os.setgid({owner.pw_gid}); os.setuid({owner.pw_uid}); PrivateCluster("
    cluster = PrivateCluster(project / ".gridjob")
    script = START.replace(";PrivateCluster(", f";{become}")
    subprocess.run([sys.executable, "-c", script, cluster.home], check=True)

    def psql_as(account):
        command = [find_binaries() / "psql", "-XAtc", "SELECT 1", cluster.url]
        return subprocess.run(command, user=account.pw_uid, capture_output=True, text=True, cwd="/")

    assert psql_as(owner).stdout == "1\n"
    assert psql_as(other).returncode == 2


def test_a_server_that_cannot_start_says_why(cluster_in, tmp_path):
    cluster = cluster_in(tmp_path)
    cluster.start()
    cluster.stop()
    (cluster.home / "postgres/postgresql.auto.conf").write_text("work_mem = 'plenty'\n")
    with pytest.raises(JobError, match="plenty"):
        cluster.start()
    (cluster.home / "postgres/PG_VERSION").write_text("99\n")
    with pytest.raises(JobError, match="PostgreSQL 99, which made its data"):
        cluster.start()


def test_missing_binaries_say_how_to_install(cluster_in, tmp_path, monkeypatch):
    monkeypatch.setenv("GRIDJOB_PG_BIN", str(tmp_path))
    with pytest.raises(JobError, match="apt install postgresql"):
        cluster_in(tmp_path).start()
