"""`gridjob status`."""

import json
from datetime import datetime, timedelta
from typing import Annotated, Any

import typer

from gridjob.cli.context import Config, Json, open_job
from gridjob.cli.output import print_table
from gridjob.errors import InputError
from gridjob.runtime.job import Job
from gridjob.runtime.logs import describe_failure
from gridjob.store.results import health
from gridjob.wording import counted

_METRICS = {
    "gridjob_healthy": "1 if every check passes.",
    "gridjob_check_healthy": "1 if this check passes.",
    "gridjob_timestamp_seconds": "The newest slot, a feed's last row, or the model's cut-off.",
    "gridjob_age_seconds": "How long ago that was.",
    "gridjob_tally": "Missed slots, outstanding failures, or forecasts judged.",
    "gridjob_calibration_verdict": "1 for the verdict on each horizon.",
}


def status(
    as_json: Json = False,
    prometheus: Annotated[
        bool, typer.Option("--prometheus", help="Print Prometheus's text format.")
    ] = False,
    config: Config = None,
) -> None:
    """Show freshness and health. Exits 0 only when healthy."""
    if as_json and prometheus:
        raise InputError("Give --json or --prometheus, not both.")
    try:
        job = open_job(config)
        with job.database.snapshot() as connection:
            checks = health(connection)
    except Exception as error:
        # A monitor needs an answer most when the database gives none.
        if as_json:
            print(json.dumps({"healthy": False, "error": describe_failure(error), "checks": []}))
        elif prometheus:
            _print_metrics(False, [])
        raise
    is_healthy = all(check.is_healthy for check in checks)
    if as_json:
        rows = [check._asdict() for check in checks]
        print(json.dumps({"healthy": is_healthy, "checks": rows}, default=_plain))
    elif prometheus:
        _print_metrics(is_healthy, checks)
    else:
        _print_checks(job, is_healthy, checks)
    raise typer.Exit(0 if is_healthy else 1)


def _plain(value: datetime | timedelta) -> str | int:
    return value.isoformat() if isinstance(value, datetime) else round(value.total_seconds())


def _print_checks(job: Job, is_healthy: bool, checks: list[Any]) -> None:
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


def _age(age: timedelta) -> str:
    return counted(age.days, "day") if age.days >= 2 else f"{age / timedelta(hours=1):.0f} h"


def _print_metrics(is_healthy: bool, checks: list[Any]) -> None:
    samples = [("gridjob_healthy", "", int(is_healthy))]
    for check in checks:
        # No label holds users' text. A model's id is left out, or each would start a new series.
        subject = "" if check.item == "model" else check.subject or ""
        labels = f'item="{check.item}",subject="{subject}"'
        samples.append(("gridjob_check_healthy", labels, int(check.is_healthy)))
        if check.happened_at:
            samples.append(
                ("gridjob_timestamp_seconds", labels, int(check.happened_at.timestamp()))
            )
            samples.append(("gridjob_age_seconds", labels, int(check.age.total_seconds())))
        if check.n is not None:
            samples.append(("gridjob_tally", labels, check.n))
        if check.verdict_code:
            verdict = f'horizon="{subject}",verdict="{check.verdict_code}"'
            samples.append(("gridjob_calibration_verdict", verdict, 1))
    for metric, meaning in _METRICS.items():
        print(f"# HELP {metric} {meaning}\n# TYPE {metric} gauge")
        for name, labels, number in samples:
            if name == metric:
                print(f"{name}{{{labels}}} {number}" if labels else f"{name} {number}")
