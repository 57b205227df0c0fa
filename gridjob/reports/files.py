"""Writing an output file whole, or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gridjob.errors import InputError, JobError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft beside `path`, which takes its place only if the block ends well."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: name a file in a folder that exists.")
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        raise JobError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        draft.unlink(missing_ok=True)
