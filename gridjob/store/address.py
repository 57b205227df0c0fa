"""A database URL, and how to speak of it without giving its password away."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from gridjob.errors import InputError

# Split as libpq splits: the credentials end at the first @ that comes before any /.
_URL = re.compile(
    r"(?P<scheme>postgres(?:ql)?://)"
    r"(?:(?P<user>[^:@/]*)(?::(?P<password>[^@/]*))?@)?"
    r"(?P<place>[^?@]*)"
    r"(?:\?(?P<options>[^@]*))?",
)
_SCHEMES = ("postgres://", "postgresql://")
_SECRET_OPTIONS = ("password", "sslpassword")
_BAD_ESCAPE = re.compile(r"%(?![0-9a-fA-F]{2})|%00")


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)
    public: str  # the URL without its passwords
    secrets: tuple[str, ...] = field(repr=False)  # as the URL spells them

    @classmethod
    def parse(cls, url: str) -> "Address":
        url = url.strip()
        parts = _URL.fullmatch(url)
        if not parts or _BAD_ESCAPE.search(url):
            # libpq's own message would quote the part it misread, which is often the password.
            raise InputError(
                "GRIDJOB_DATABASE_URL must read postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
                "In the user name and the password, write @ as %40, / as %2F and % as %25."
            )
        secrets, options = [parts["password"]], []
        for option in filter(None, (parts["options"] or "").split("&")):
            key, _, value = option.partition("=")
            if unquote(key) in _SECRET_OPTIONS:
                secrets.append(value)
            else:
                options.append(option)
        user = f"{parts['user']}@" if parts["user"] else ""
        query = "?" + "&".join(options) if options else ""
        public = f"{parts['scheme']}{user}{parts['place']}{query}"
        return cls(url, public, tuple(filter(None, secrets)))


def redact(text: str) -> str:
    """The text without any database password in the environment, plain or escaped."""
    secrets = [os.environ.get("PGPASSWORD", "")]
    for name, url in os.environ.items():
        if name == "GRIDJOB_DATABASE_URL" or url.lstrip().startswith(_SCHEMES):
            try:
                secrets += Address.parse(url).secrets
            except InputError:
                secrets.append(url.strip())
    forms = {form for s in secrets for form in (s, unquote(s), quote(unquote(s), safe=""))}
    for form in sorted(filter(None, forms), key=len, reverse=True):
        text = text.replace(form, "***")
    return text
