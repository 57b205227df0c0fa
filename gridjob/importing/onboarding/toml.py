"""Writing TOML with comments, which the standard library only reads."""

import json
import re
from collections.abc import Mapping
from textwrap import wrap

from gridjob.wording import printable


def comment(text: str) -> list[str]:
    return wrap(printable(text), 98, initial_indent="# ", subsequent_indent="#   ")


def assignment(name: str, given: object, why: str | None) -> list[str]:
    line = f"{name} = {value(given)}"
    if why and len(line) + len(why) > 96:
        return [*comment(why), line]
    return [f"{line}  # {why}" if why else line]


def bare(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else value(key)


def value(given: object) -> str:
    if isinstance(given, Mapping):
        return "{ " + ", ".join(f"{bare(k)} = {value(v)}" for k, v in given.items()) + " }"
    if isinstance(given, str) and '"' in given and "'" not in given and given.isprintable():
        return f"'{given}'"
    # JSON spells text, lists and truth as TOML does, but leaves one control character bare.
    return json.dumps(given, ensure_ascii=False).replace("\x7f", r"\u007f")
