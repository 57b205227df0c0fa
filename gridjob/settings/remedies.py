"""The kinds of work that a plan chooses among."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from gridjob.settings.types import Cause, Money, Number, OneOrMany, Section, Share, Word


class Range(Section):
    """Both ends are included."""

    min: Number | None = None
    max: Number | None = None


Values = Annotated[tuple[Cause | bool | Number, ...], OneOrMany]


class Remedy(Section):
    """Work that one crew visit does on one feeder."""

    name: Annotated[str, Field(min_length=1)]
    cost: Money | None = None
    cost_per_km: Money | None = None
    removes: dict[Word, Share] = Field(default_factory=dict)  # of each cause group's faults
    cuts_customers: Share = 0  # of those out in each fault
    cuts_minutes: Share = 0  # of the time that each of them is out
    lasts_years: Annotated[int, Field(ge=1, le=60, strict=True)] = 1
    suits: dict[Word, Range | Values] = Field(default_factory=dict)  # by feeder column
    # Left out, these two are judged from the name and the effects.
    needs_overhead: bool | None = None
    recorded_as: Annotated[tuple[Word, ...], OneOrMany] | None = None

    @property
    def is_priced(self) -> bool:
        return (self.cost, self.cost_per_km) != (None, None)

    @model_validator(mode="after")
    def _has_an_effect(self) -> Self:
        if not (self.removes or self.cuts_customers or self.cuts_minutes):
            raise ValueError(
                f"the remedy {self.name!r} needs removes, cuts_customers or cuts_minutes"
            )
        return self
