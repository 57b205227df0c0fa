"""What utilities call their tables and columns. Everything guessed here is shown to the user."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Literal

from gridjob.importing.cells.numbers import MILES
from gridjob.importing.headers import letters
from gridjob.inputs import (
    EVENTS,
    FAULT,
    FEEDER,
    INSPECTION,
    READINGS,
    WEATHER,
    WEATHER_FORECAST,
    InputTable,
)
from gridjob.settings.files import TABLE_NAMES

# A "clock" is a time of day, or a length written like one.
Shape = Literal["moment", "date", "clock", "number", "text", "empty"]
Columns = dict[str, tuple[str, ...]]  # by our name, one header or a date's and a time's

_FEEDER = "(feeder|circuit[o]?|ckt|cct|fdr|line[a]?|ligne|depart|abgang|leitung|alimenta(dor|tore))"
_KEY = "(id|no|nr|num|number|code|codice|key|ref)"
_STARTS = r"occur|start|\boff\b|\bout\b|beg[ia]n|trip|inizio|inicio|debut"
_ENDS = (
    r"restor|\bre ?energi|\bend(ed|e)?\b|clear|\bfine?\b"
    r"|^(\w+ )?(date|time|power) (on|in)$|^on (date|time)"
)
_ESTIMATE = r"\best|\betr\b|\bert\b|expect|planned|target"
_CUSTOMERS = "cust|consumer|client|kunden|^ci$"
_DURATION = "dur|dauer|length"
_LENGTH = r"^(?!.*(cust|cmi|said))(?=.*(dur|dauer|length|outage|^minutes|^hours|^seconds)).*"

# For each of our columns, patterns for the header's words, the surest first.
_HEADERS: Mapping[str, tuple[str, ...]] = {
    "feeder_id": (
        f"^({_FEEDER} ?{_KEY}|{_KEY} {_FEEDER})$",
        f"^{_FEEDER}$",
        f" {_FEEDER}( {_KEY})?$",
        f"^{_FEEDER} ?name$",
    ),
    "weather_area": ("^(weather|meteo|climate) (area|zone|station|region|site)",),
    "issued_at": (r"issu|\brun\b|\binit|\bbase\b|referen|publi|\bmade\b|generat|emiss|ausgabe",),
    "valid_at": (r"valid|gultig|target|\bfor\b|period end",),
    "restored_at": (f"^(?!.*({_ESTIMATE})).*({_ENDS})",),
    "recorded_at": ("record|creat|entered|logged|insert|loaded|ingest|received",),
    "duration_min": (rf"{_LENGTH}\bmin",),
    "duration_h": (rf"{_LENGTH}\b(h|hrs?|hours?)\b",),
    "duration_s": (rf"{_LENGTH}\b(s|secs?|seconds)\b",),
    "cause": ("^cause( (desc|text|name|cat).*)?$", r"\bcaus[ea]|ursache", "reason|motivo"),
    "customers_out": (f"^(?!.*(min|hour|hrs|served|total)).*({_CUSTOMERS})",),
    "kind": ("(kind|type|category|activity|tipo)$",),
    "renewed_share": ("^(renewed|replaced) (share|fraction)$",),
    "name": (f"^({_FEEDER} )?name$",),
    "substation": ("^(sub ?station|sub|primary)( name)?$", "substation|cabina|umspannwerk"),
    "district": ("district", "^(region|division|area|depot)( name)?$"),
    "latitude": (r"\blat(itude)?$",),
    "longitude": (r"\b(lon|long|lng|longitude)$",),
    "length_km": ("^(total |route |circuit |feeder )?(length|len|lunghezza|lange) km$", "^km$"),
    MILES: ("^(total |route |circuit |feeder |line )?((length|len) (in )?mi(les)?|miles)$",),
    "customers": (r"^(?!.*(min|hour|out|interr|affect|per)).*(cust|consumer|client|kunden)",),
    "in_service_to": ("retire|decommission|out of service|service (to|end)",),
    "in_service_from": ("in ?service|commission|energi[sz]",),
}
_CLOCK = (
    _STARTS,
    "perform|complet|done|observ|measur|inspected|tested",
    "fault|outage|event|interr|report",
    "",
)
_AREA = "area|zone|station|region|site|locat"
# The more particular first: "planned outages" are maintenance, and "alarm states" are alarms.
_TABLES = (
    (INSPECTION, r"inspe[ck]|ispezion|patrol|partial discharge|thermograph"),
    (WEATHER_FORECAST, rf"^(?!.*\b(load|demand|fault|outage)).*({WEATHER_FORECAST.known_as})"),
    *((feed, feed.known_as) for feed in reversed((*READINGS, *EVENTS))),
    (INSPECTION, r"\bcondition (score|survey|assess)|\btests\b|\btest results"),
    (FEEDER, rf"\b{_FEEDER}s?\b|asset"),
)
_FITS: Mapping[str, tuple[Shape, ...]] = {
    "time": ("moment", "date"),
    "number": ("number",),
    "text": ("text", "number"),
}
_WHEN = r"\b(date|time|day|hour|dt|tm|data|ora|datum|zeit|uhrzeit|heure|fecha|hora)\b"
_PLANNED = r"^(?!.*\b(un|non|not|no) ?(plan|sched|progr))(.* )?(planned|scheduled|programm|geplant)"
# What a header may be about, even where that does not settle which column it is.
_TOPICS = {
    "time": f"{_WHEN}|{_STARTS}|{_ENDS}",
    "end": _HEADERS["restored_at"][0],
    "length": rf"{_DURATION}|\b(min|mins|minut\w*|h|hrs?|hours|secs?|seconds|cmi)\b",
    "customers": rf"{_CUSTOMERS}|\bcm[il]\b",
    "substation": r"sub ?e?sta|station|cabina|umspann|^(sub|ss|primary)\b",
    "class": "type|class|categ|kind|tipo|plan|sched|nature",
}


def words(label: str) -> str:
    """'OutageStart_DT (UTC)' becomes 'outage start dt utc'."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", label) if not unicodedata.combining(c))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain.replace("#", " no "))
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def guess_table(name: str, shapes: Mapping[str, Shape]) -> InputTable | None:
    """By its name. Without a known name, only an outage log or a feeder list is recognised."""
    if name.lower() in TABLE_NAMES:
        return TABLE_NAMES[name.lower()]
    for table, pattern in _TABLES:
        if re.search(pattern, words(name)):
            return WEATHER_FORECAST if table is WEATHER and _has_issues(shapes) else table
    for table in (FAULT, FEEDER):
        found = guess_columns(table, shapes).keys() - {"recorded_at"}
        if found >= set(table.required) and len(found) >= 3:
            return table
    return None


def _has_issues(shapes: Mapping[str, Shape]) -> bool:
    times = [words(label) for label in shapes if shapes[label] in _FITS["time"]]
    return len(times) > 1 and any(re.search(_HEADERS["issued_at"][0], time) for time in times)


def guess_columns(table: InputTable, shapes: Mapping[str, Shape]) -> Columns:
    """The header for each of our columns that has one. Our own names always win."""
    kinds = dict(table.columns)
    if table is FAULT:
        kinds |= {name: "number" for name in _HEADERS if name.startswith("duration")}
    if table is FEEDER:
        kinds[MILES] = "number"
    found = {ours: label for ours in kinds for label in shapes if letters(label) == letters(ours)}

    def take(ours: str, patterns: Iterable[str], fits: tuple[Shape, ...]) -> None:
        free = [label for label in shapes if label not in found.values() and shapes[label] in fits]
        # A cause in words is worth more than its code.
        free.sort(key=lambda label: ours == "cause" and shapes[label] != "text")
        for label in (label for p in patterns for label in free if re.search(p, words(label))):
            found.setdefault(ours, label)

    for ours in (name for name in _HEADERS if name in kinds):
        take(ours, _HEADERS[ours], _FITS[kinds[ours]])
    if table is FEEDER or table.is_by_area:
        take(table.owner, [_AREA if table.is_by_area else f"^(asset )?{_KEY}$"], _FITS["text"])
    if table is WEATHER_FORECAST:
        # Taking one of its times for the other would let a slot see the future.
        if "issued_at" not in found and "recorded_at" in found:
            found["issued_at"] = found.pop("recorded_at")
        if "issued_at" in found:
            take("valid_at", [""], _FITS["time"])
    elif table.clock:
        take(table.clock, (f"^(?!.*({_ESTIMATE})).*({p})" for p in _CLOCK), _FITS["time"])
        if table.clock not in found and "recorded_at" in found:
            found[table.clock] = found.pop("recorded_at")
    if table is FAULT:
        take("duration_min", [_DURATION], ("clock",))

    columns: Columns = {ours: (found[ours],) for ours in kinds if ours in found}
    clocks = [label for label in shapes if shapes[label] == "clock" and label not in found.values()]
    for ours, (label,) in list(columns.items()):
        if shapes[label] == "date" and (clock := _time_of(label, clocks, ours == table.clock)):
            columns[ours] = (label, clock)
            clocks.remove(clock)
    if table is FAULT and "restored_at" not in columns and len(columns.get("occurred_at", ())) > 1:
        for clock in (clock for clock in clocks if re.search(_ENDS, words(clock))):
            columns.setdefault("restored_at", (columns["occurred_at"][0], clock))
    return columns


def is_about(label: str, topic: str) -> bool:
    return bool(re.search(_TOPICS[topic], words(label)))


def _time_of(date: str, clocks: list[str], is_start: bool) -> str | None:
    def subject(label: str) -> list[str]:
        return re.sub(_WHEN, "", words(label)).split()

    alike = [clock for clock in clocks if subject(clock) == subject(date)]
    if is_start:
        alike += [clock for clock in clocks if re.search(_STARTS, words(clock))]
    return alike[0] if alike else None


def planned_values(label: str, values: Iterable[str], *, is_cause: bool) -> list[str]:
    """Those of a column's values that mark planned work."""
    if re.search(_PLANNED, words(label)) and (
        flags := [value for value in values if value.lower() in ("y", "yes", "true", "1", "x")]
    ):
        return sorted(flags)
    if is_cause or is_about(label, "class"):
        return sorted(value for value in values if re.search(_PLANNED, words(value)))
    return []


def is_momentary(value: str) -> bool:
    return words(value).startswith("momentar")


def is_repair(kind: str) -> bool:
    """Whether a kind of maintenance mends something, unlike routine work."""
    mends = r"\b(repair|replac|renew|mend|fix|correcti|remedia|ripara|sostitu|repara|instandsetz)"
    return bool(re.search(mends, words(kind))) and not re.search(r"\b(no|not|non)\b", words(kind))


def is_outside_cause(value: str) -> bool:
    """Whether maintenance could hardly have prevented it."""
    return bool(re.search(r"\bdig|vehicle|\bcar\b|third party|vandal|shut ?off|psps", words(value)))
