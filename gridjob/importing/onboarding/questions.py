"""A question to the user, and its choices as lines of the settings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gridjob.importing.onboarding import toml
from gridjob.wording import printable


@dataclass(frozen=True)
class Choice:
    key: str  # of the settings, such as planned or columns.feeder_id
    value: Any
    note: str = ""


@dataclass(frozen=True)
class Question:
    name: str
    text: str
    choices: list[Choice]  # the likeliest first


# Gives the user's choice, or None to leave the question in the settings.
Ask = Callable[[Question], Choice | None]


def line_of(choice: Choice) -> str:
    """The line of the settings that makes a choice."""
    is_one = isinstance(choice.value, tuple) and len(choice.value) == 1
    note = f"  # {printable(choice.note)}" if choice.note else ""
    return f"{choice.key} = {toml.value(choice.value[0] if is_one else choice.value)}{note}"
