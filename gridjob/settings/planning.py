"""Costs, groups of causes and remedies. None of them changes a forecast."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from gridjob.settings.remedies import Remedy
from gridjob.settings.types import Money, Section, Share, Word

MOST_YEARS = 10  # of a plan

UNKNOWN_CAUSES, OTHER_CAUSES = "unknown", "other"
# A cause goes to the first group with one of its words: "tree in wind" is trees.
_CAUSE_GROUPS = {
    "trees": ("tree", "veg", "vegetation", "branch", "limb", "palm"),
    "animals": ("animal", "bird", "squirrel", "wildlife", "rodent", "snake", "raccoon"),
    "weather": (
        *("weather", "lightning", "wind", "windy", "windstorm", "storm", "thunder", "ice", "icing"),
        *("snow", "snowfall", "snowstorm", "rain", "rainfall", "flood", "heat", "heatwave"),
    ),
    "third party": (
        *("third", "vehicle", "dig", "digging", "digger", "excavat", "foreign", "vandal"),
        *("theft", "public"),
    ),
    "equipment": (
        *("equip", "material", "cable", "transformer", "insulat", "conductor", "joint"),
        *("splice", "fuse", "breaker", "corrosion", "deteriorat", "overload"),
    ),
}


class Planning(Section):
    currency: str = ""
    cost_per_fault: Money | None = None
    cost_per_customer_out: Money | None = None
    cost_per_customer_minute: Money | None = None
    cause_groups: Annotated[dict[Word, tuple[Word, ...]], Field(max_length=20)] = _CAUSE_GROUPS
    remedies: tuple[Remedy, ...] = ()
    budgets: Annotated[tuple[Money, ...], Field(max_length=MOST_YEARS)] = ()  # one for each year
    discount_rate: Share = 0.05
    # The yearly rise in equipment faults. Left out, it is estimated from the records.
    ageing_rate: Annotated[float, Field(ge=0, le=0.2, strict=True)] | None = None

    @property
    def groups(self) -> tuple[str, ...]:
        """Every group of causes. The last takes all that no word matches."""
        last = (UNKNOWN_CAUSES, OTHER_CAUSES)
        return (*(name for name in self.cause_groups if name not in last), *last)

    @property
    def has_costs(self) -> bool:
        return any((self.cost_per_fault, self.cost_per_customer_out, self.cost_per_customer_minute))

    @model_validator(mode="after")
    def _remedies_are_usable(self) -> Self:
        names = [remedy.name for remedy in self.remedies]
        for remedy in self.remedies:
            if names.count(remedy.name) > 1:
                raise ValueError(f"two remedies are named {remedy.name!r}")
            if unknown := sorted(set(remedy.removes) - set(self.groups)):
                raise ValueError(
                    f"the remedy {remedy.name!r} removes {unknown[0]!r}, which is no group of "
                    f"causes. The groups are {', '.join(self.groups)}"
                )
        return self
