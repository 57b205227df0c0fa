"""Where each input is read from."""

from gridjob.settings.types import Section


class Sources(Section):
    pass
