"""`gridjob status`."""

from datetime import timedelta

import typer

from gridjob.cli.context import Config, counted, open_job
from gridjob.cli.tables import print_table


def status(config: Config = None) -> None:
    """Show freshness and health. Exits 0 only when healthy."""
    from gridjob.store.results import health

    job = open_job(config)
    with job.database.snapshot() as connection:
        checks = health(connection)
    is_healthy = all(check.is_healthy for check in checks)
    print_table(
        "Healthy" if is_healthy else "Unhealthy",
        ["", "item", "as of", "age", "detail"],
        [
            (
                "ok" if check.is_healthy else "ACT",
                f"{check.item.replace('_', ' ')} {check.subject or ''}",
                check.happened_at and job.local(check.happened_at)[:16],
                check.age and _age(check.age),
                check.detail,
            )
            for check in checks
        ],
    )
    raise typer.Exit(0 if is_healthy else 1)


def _age(age: timedelta) -> str:
    return counted(age.days, "day") if age.days >= 2 else f"{age / timedelta(hours=1):.0f} h"
