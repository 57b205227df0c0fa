"""Doing a past run again, without storing anything, to see whether it comes out the same."""

from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import polars as pl

from gridjob.errors import InputError
from gridjob.runtime.job import Job
from gridjob.settings import Settings
from gridjob.steps.score import score_alone
from gridjob.steps.train import compute_model, open_model
from gridjob.store.forecasts import stored_forecasts
from gridjob.store.runs import find_run


@dataclass(frozen=True)
class Verification:
    subject: str
    matches: bool
    details: list[str]


def verify(job: Job, run_id: int) -> Verification:
    with job.database.snapshot() as connection:
        run = find_run(connection, run_id)
    if run is None:
        raise InputError(f"There is no run {run_id}. The view run_log lists them.")
    if run.model_id is None:
        raise InputError(
            f"Run {run_id} ({run.kind}, {run.status}) holds no forecasts or model to verify. "
            "Take a run_id from feeder_forecast or model_card."
        )
    if run.settings_hash != job.settings.hash:
        job = replace(job, settings=_as_they_were(run.settings, job.settings))

    when, details, release = job.local(run.as_of), [], version("gridjob")
    if run.kind == "train":
        model = compute_model(job, run.as_of)
        subject = f"model {run.model_id}, trained as of {when}"
        digest, inputs = model.plain.digest(), model.inputs
    else:
        used = open_model(job, run.model_id, run.model_choice)
        slot = score_alone(job, run.as_of, used)
        subject = f"slot {when}, scored with model {run.model_id}"
        digest, inputs = slot.digest(), slot.inputs
        if digest != run.digest:
            details.append(_difference(job, run, slot.tables["forecast"]))

    # Releases differ in what they read, so that untouched inputs would pass for changed.
    changed = _changes(run.inputs, dict(inputs)) if run.version == release else []
    details += [f"Input changed. {change}" for change in changed]
    if digest != run.digest and not changed:
        details.append(
            "No changed input was found. A library's version or the processor may differ."
            if run.version == release
            else f"The run was made by gridjob {run.version}, and this is {release}. Releases "
            "compute and explain differently, and the inputs that they read cannot be compared."
        )
    return Verification(subject, digest == run.digest, details)


def _as_they_were(stored: dict[str, Any], today: Settings) -> Settings:
    """The way to another database is not stored, so today's is taken."""
    for table, source in stored.get("sources", {}).items():
        if current := today.sources.of(table):
            source |= {"url_variable": current.url_variable, "service": current.service}
    return Settings.model_validate(stored)


def _difference(job: Job, run: Any, now: pl.DataFrame) -> str:
    with job.database.snapshot() as connection:
        then = stored_forecasts(connection, run.slot_id)
    both = then.join(now, on=["feeder_id", "horizon_days"], suffix="_now")
    gaps = (both["probability_now"] - both["probability"]).abs().to_numpy()
    return (
        f"{(gaps > 0).sum():,} of {then.height:,} probabilities differ, by at most "
        f"{gaps.max(initial=0):.2g}. Rows gone: {then.height - both.height:,}; "
        f"new: {now.height - both.height:,}."
    )


def _changes(then: dict[str, Any], now: dict[str, Any]) -> list[str]:
    found = []
    for name in sorted(then.keys() & now.keys()):
        old, new = then[name], now[name]
        if old["rows"] != new["rows"]:
            found.append(f"{name}: {old['rows']:,} rows were read then, and {new['rows']:,} now.")
        elif old["hash"] != new["hash"] and old["polars"] == new["polars"]:
            found.append(f"{name}: as many rows were read, but their contents have changed.")
    return found
