"""`gridjob train` and `gridjob models`."""

import os
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from gridjob.cli.context import Config, Json, day_option, open_job, working
from gridjob.cli.output import print_json, print_table
from gridjob.errors import InputError
from gridjob.members import MEMBERS
from gridjob.runtime.job import Job
from gridjob.slots import cutoff_of, day_start, latest_due
from gridjob.store import models as stored
from gridjob.store.inputs.extent import require_feeders

models = typer.Typer()


def train(
    day: Annotated[
        datetime | None, day_option("--as-of", "The model for this day's period. Default: today's.")
    ] = None,
    config: Config = None,
) -> None:
    """Train the current period's model again, from the inputs known at its cut-off."""
    from gridjob.steps.train import train_model

    with working(config) as job:
        latest = latest_due(datetime.now(UTC), job.settings)
        cutoff = cutoff_of(
            day_start(day.date(), job.settings.zone) if day else latest, job.settings
        )
        if cutoff > latest:
            raise InputError(f"The model as of {job.local(cutoff)} is not yet due.")
        with job.database.snapshot() as connection:
            require_feeders(connection, job.settings)
        model_id = train_model(job, cutoff)
        with job.database.snapshot() as connection:
            _print_cards(job, stored.model_cards(connection, model_id))


@models.callback(invoke_without_command=True)
def options(context: typer.Context, as_json: Json = False, config: Config = None) -> None:
    """List the stored models, or pin and unpin one."""
    if context.invoked_subcommand is None:
        list_models(as_json, config)
    elif config:
        os.environ["GRIDJOB_CONFIG"] = str(config)


@models.command("list")
def list_models(as_json: Json = False, config: Config = None) -> None:
    """List the stored models."""
    job = open_job(config)
    with job.database.snapshot() as connection:
        cards = stored.model_cards(connection)
    if as_json:
        print_json([card._asdict() for card in cards])
    elif cards:
        _print_cards(job, cards)
    else:
        print("There are no models yet. Run: gridjob train")


@models.command()
def pin(model: int, config: Config = None) -> None:
    """Use this model in place of newer ones. Its forecasts are flagged."""
    from gridjob.steps.train import open_model

    job = open_job(config)
    with job.database.transaction() as connection:
        stored.pin(connection, model, job.settings)
        open_model(job, model, "pinned")  # a damaged one is refused
    print(f"Model {model} is pinned for slots published from now on.")


@models.command()
def unpin(config: Config = None) -> None:
    """Go back to each period's own model."""
    with open_job(config).database.transaction() as connection:
        was_pinned = stored.unpin(connection)
    print("Unpinned." if was_pinned else "No model was pinned.")


def _print_cards(job: Job, cards: list[Any]) -> None:
    def notes(card: Any) -> str:
        marks = {
            "in use": card.is_in_use,
            "pinned": card.is_pinned,
            "other settings": card.settings_hash != job.settings.hash,
            f"extends {card.extended_from} days": card.extended_from,
            f"may leak: {', '.join(card.suspected_leaks)}": card.suspected_leaks,
        }
        return "; ".join(words for words, holds in marks.items() if holds)

    def effects(card: Any) -> str:
        return ", ".join(
            f"{name} {own['strength']:.0%} {'learned' if own['is_learned'] else 'assumed'}"
            for name in ("visit", "renewal")
            if (own := (card.work_effects or {}).get(name))
        )

    print_table(
        "Models, and each member's weight",
        ["model", "as of", "faults", "days", "check", *MEMBERS, "effect of work", "notes"],
        [
            (
                *(card.model_id, job.local(card.cutoff), f"{card.n_faults:,}", card.horizon_days),
                "passed" if card.check_passed else "failed" if card.metrics else "too few",
                *(f"{getattr(card, f'weight_{member}'):.2f}" for member in MEMBERS),
                effects(card),
                notes(card),
            )
            for card in cards
        ],
    )
