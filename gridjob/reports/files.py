"""Output files: which format a name asks for, and writing one whole or not at all."""

import os
import secrets
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from gridjob.errors import InputError, JobError

Format = TypeVar("Format")


def format_of(path: Path, by_ending: Mapping[str, Format]) -> Format:
    if path.suffix.lower() not in by_ending:
        raise InputError(f"Cannot tell the format of {path}: end it in {', '.join(by_ending)}.")
    return by_ending[path.suffix.lower()]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft beside `path`, which takes its place only if the block ends well."""
    target = path.resolve()  # a link stays a link
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise InputError(f"Cannot write {path}: name a file in a folder that exists.")
    draft = target.with_name(f".gridjob-{secrets.token_hex(4)}{path.suffix}")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            # A file that was kept from other users stays so.
            draft.chmod(target.stat().st_mode | stat.S_IWUSR)
        yield draft
        # Some disks only say that they are full when asked to keep the data.
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        raise JobError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        if draft.exists():
            draft.unlink()
