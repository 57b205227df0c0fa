"""Finding a project's database: the configured server, else its private cluster."""

import os
from pathlib import Path

from gridjob.errors import InputError
from gridjob.runtime.cluster import PrivateCluster
from gridjob.settings import Settings
from gridjob.store.database import Database


def configured_url() -> str | None:
    return os.environ.get("GRIDJOB_DATABASE_URL", "").strip() or None


def private_cluster(settings_file: Path | None) -> PrivateCluster:
    beside = settings_file.parent if settings_file else Path()
    return PrivateCluster(Path(os.environ.get("GRIDJOB_HOME") or beside / ".gridjob").absolute())


def find_database(settings: Settings, settings_file: Path | None) -> Database:
    if url := configured_url():
        return Database(url, settings.operations.deadline)
    if settings.operations.require_database_url:
        raise InputError(f"GRIDJOB_DATABASE_URL is not set, and {settings_file} requires it.")
    cluster = private_cluster(settings_file)
    cluster.start()
    return Database(cluster.url, settings.operations.deadline)
