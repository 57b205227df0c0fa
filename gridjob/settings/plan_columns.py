"""The feeder columns that a plan reads: those that remedies name, and those known by name."""

import re
from collections.abc import Iterable

from gridjob.settings.remedies import Remedy

_PART = r"(share|fraction|ratio|pct|percent|percentage|%|km|m|mi|miles|length|lines?|is|has|of)"
_NAMED = r"({part}[\W_]*)*({words})([\W_]*{part})*\W*"
OVERHEAD = re.compile(_NAMED.format(part=_PART, words="overhead|oh|ohl|aerial"))
UNDERGROUND = re.compile(_NAMED.format(part=_PART, words="underground|ug|cabled?"))
CONSTRUCTION = re.compile(
    r"construction([\W_]?type)?|((line|feeder|circuit|network|asset)[\W_]?)?(type|kind)|oh[\W_]?ug"
)
BUILT = re.compile(
    r"year|vintage|((year|date)[\W_]?(of[\W_]?)?)?"
    r"(install(ed|ation)?|buil[dt]|laid|commission(ed|ing)?|constructed)([\W_]?(year|date|at|on))?"
    r"|construction[\W_]?(year|date)"
)


def plan_columns(columns: Iterable[str], remedies: Iterable[Remedy]) -> list[str]:
    """Those of the feeders' columns that a plan reads."""
    named = {"feeder_id", "in_service_from", *(name for r in remedies for name in r.suits)}
    patterns = OVERHEAD, UNDERGROUND, CONSTRUCTION, BUILT
    return [
        name
        for name in columns
        if name.lower() in named or any(known.fullmatch(name.lower()) for known in patterns)
    ]
