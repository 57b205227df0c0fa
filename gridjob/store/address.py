"""A database URL, and how to speak of it without giving its secrets away."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode

from psycopg import ProgrammingError, pq
from psycopg.conninfo import conninfo_to_dict

from gridjob.errors import InputError

_SCHEMES = ("postgres://", "postgresql://")
# libpq marks its other secrets itself.
_UNMARKED_SECRETS = ("scram_client_key", "scram_server_key")
# libpq ends the credentials at the first @ that comes before any /. It accepts a second @, an @
# after a /, and options before the @, but then takes part of a password for a host or a name.
_MISREAD = re.compile(r"[@/].*@|\?\w+=.*@", re.DOTALL)


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)
    public: str  # host, port, user and database: all that is ever shown
    without_secrets: str = field(repr=False)  # for another process to connect by
    secrets: tuple[str, ...] = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Address":
        url = url.strip()
        options = _options(url)
        if options is None:
            # libpq's own message would quote the part it misread, which is often the password.
            raise InputError(
                "GRIDJOB_DATABASE_URL must read postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
                "and any options after a ? must be libpq's, in lower case. In a name or a "
                "password, write @ as %40, / as %2F, ? as %3F, & as %26, = as %3D, % as %25 "
                "and a space as %20."
            )
        marked = [o.keyword.decode() for o in pq.Conninfo.parse(b"") if o.dispchar == b"*"]
        secrets = [options.pop(key, "") for key in (*marked, *_UNMARKED_SECRETS)]
        without_secrets = f"postgresql://?{urlencode(options, quote_via=quote)}"
        return cls(url, _public(options), without_secrets, tuple(filter(None, secrets)))


def _options(url: str) -> dict[str, str] | None:
    """As libpq reads them. None if it cannot, or would misread them."""
    if not url.startswith(_SCHEMES) or _MISREAD.search(url.partition("://")[2]):
        return None
    try:
        options = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    except (ProgrammingError, UnicodeError):
        return None
    # Without its @HOST, USER:PASSWORD reads as HOST:PORT.
    return options if re.fullmatch("[0-9,]*", options.get("port", "")) else None


def _public(options: dict[str, str]) -> str:
    user, name = (quote(options.get(key, ""), safe="") for key in ("user", "dbname"))
    hosts, ports = options.get("host") or options.get("hostaddr", ""), options.get("port", "")
    start = f"postgresql://{user}{'@' if user else ''}"
    if not re.fullmatch(r"[\w.:,-]+", hosts) or hosts.count(",") != ports.count(","):
        place = {key: value for key, value in (("host", hosts), ("port", ports)) if value}
        query = urlencode(place, safe="/,", quote_via=quote)
        return f"{start}/{name}?{query}".removesuffix("?")
    places = (
        (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
        for host, port in zip(hosts.split(","), ports.split(","), strict=True)
    )
    return f"{start}{','.join(places)}/{name}"


def redact(text: str) -> str:
    """The text without any database secret in the environment, plain or escaped."""
    secrets = [os.environ.get("PGPASSWORD", "")]
    for name, url in os.environ.items():
        if name == "GRIDJOB_DATABASE_URL" or url.lstrip().startswith(_SCHEMES):
            try:
                secrets += Address.parse(url).secrets
            except InputError:
                secrets.append(url.strip())
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = re.sub("".join(map(_plain_or_escaped, secret)), "***", text)
    return text


def _plain_or_escaped(character: str) -> str:
    escaped = "".join(f"%{byte:02x}" for byte in os.fsencode(character))
    return f"(?:(?i:{escaped})|{re.escape(character)})"
