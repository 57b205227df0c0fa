"""How to read the files that are imported."""

from gridjob.settings.types import Section


class Files(Section):
    pass
