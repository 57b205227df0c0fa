"""Frames that wait on disk, so that a file of any size can be gone through more than once."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl


class Spool:
    def __init__(self, scratch: Path) -> None:
        self._folder = Path(tempfile.mkdtemp(dir=scratch))
        self._files: list[Path] = []
        self.columns: list[str] = []
        self.n_rows = 0

    def append(self, frame: pl.DataFrame) -> None:
        self.columns = frame.columns
        if frame.is_empty():
            return
        self._files.append(self._folder / f"{len(self._files)}.arrow")
        frame.write_ipc(self._files[-1])
        self.n_rows += len(frame)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return (pl.read_ipc(file.read_bytes()) for file in self._files)
