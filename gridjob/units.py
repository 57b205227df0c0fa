"""The unit that a user's header ends in, such as the m/s of gust_m_s."""

import re

# The header's ending, as a pattern. One that could mean something else needs a word to go with it.
_UNITS = {
    r"m s|mps": "m/s",
    r"km h|kmh|kph": "km/h",
    r"pct|percent|%": "%",
    r"degc|deg c|celsius": "°C",
    r"hpa": "hPa",
    r"kv": "kV",
    r"kva": "kVA",
    r"mva": "MVA",
    r"kw": "kW",
    r"mw": "MW",
    r"amps": "A",
    r"mm2": "mm²",
    **{unit: unit for unit in ("km", "mm", "cm", "mph", "ft", "miles", "years", "days", "hours")},
}
_WITH_WORD = (
    ("c", "°C", "temp"),
    ("f", "°F", "temp"),
    ("a", "A", "current|rating"),
    ("pc", "pC", r"discharge|\bpd\b"),
    ("m", "m", "length|height|altitude|elevation|depth|span"),
    ("s", "s", "duration"),
)


def name_and_unit(header: str) -> tuple[str, str]:
    """The header's own words, and its unit if it names one."""
    words = header.replace("_", " ")
    endings = [*_UNITS.items()]
    if not re.search(r"(?i)phase", words):
        endings += [(e, unit) for e, unit, word in _WITH_WORD if re.search(word, words, re.I)]
    for ending, unit in endings:
        found = re.fullmatch(rf"(.*\S) +[(\[]?(?:{ending})[)\]]?", words, re.IGNORECASE)
        if found and not re.search(r"(?i)(\b(per|in|of)|\d)$", found[1]):
            return found[1], unit
    return words, ""


def says_miles(header: str) -> bool:
    return bool(re.search(r"(?i)miles?(?![a-z])|mileage|(?<![a-z])mi(?![a-z])", header))


def unit_in_cells(name: str) -> str | None:
    """What a column's cells may repeat after their numbers, such as the mm of rain_mm."""
    if re.search("%|pct|percent", name):
        return "%"
    ending = re.search(r"[_(\[]°?([a-z]{1,4})[)\]]?$", name)
    return ending[1] if ending else None


def with_unit(number: str, unit: str) -> str:
    return f"{number}{'' if unit in ('', '%') else ' '}{unit}"
