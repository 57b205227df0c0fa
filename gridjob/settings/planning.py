"""Costs and remedies."""

from gridjob.settings.types import Section


class Planning(Section):
    pass
