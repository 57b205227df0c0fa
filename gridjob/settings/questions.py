"""Questions that init left in an entry of the settings. Its input is not read while one is open."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, ModelWrapValidatorHandler, model_validator

from gridjob.errors import InputError
from gridjob.settings.types import Section


class Questioned(Section):
    # Each is the question, and then the lines that would answer it.
    to_do: dict[str, Annotated[tuple[str, ...], Field(min_length=2)]] = Field(
        default_factory=dict, exclude=True
    )

    @model_validator(mode="wrap")
    @classmethod
    def _without_answered(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        entry = validate(given)
        for name, lines in list(entry.to_do.items()):
            if isinstance(given, Mapping) and _is_answered(lines, given):
                del entry.to_do[name]
        return entry

    def require_answers(self, entry: str, options: Mapping[str, Any]) -> None:
        """Raises InputError for the questions that `options` do not answer either."""
        text = [
            f"{lines[0]}\n  " + "\n  ".join(lines[1:])
            for lines in self.to_do.values()
            if not _is_answered(lines, options)
        ]
        if text:
            raise InputError(
                f"{entry} is not read until each TO DO in the settings is answered. Under each, "
                "remove the # from the line that is right:\n" + "\n".join(text)
            )


def _is_answered(lines: tuple[str, ...], given: Mapping[str, Any]) -> bool:
    keys = (line.partition(" = ")[0].partition(".") for line in lines[1:])
    return any(key in given and (not part or part in given[key]) for key, _, part in keys)
