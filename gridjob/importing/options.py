"""What the command line says about one import."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gridjob.errors import InputError
from gridjob.settings.files import FileFormat


@dataclass(frozen=True)
class ImportOptions:
    table: str | None = None
    rejects: Path | None = None
    format: Mapping[str, Any] = field(default_factory=dict)  # keys of FileFormat
    corrections: bool = False  # feeder values that change were always so

    def over(self, declared: FileFormat) -> FileFormat:
        """A file's format: what the command line gives wins over the settings."""
        keys = declared.model_dump(include=set(FileFormat.model_fields)) | dict(self.format)
        keys["columns"] = {**declared.columns, **keys["columns"]}
        try:
            format = FileFormat.model_validate(keys)
        except ValidationError as error:
            problem = error.errors()[0]
            option = str(problem["loc"][0]).replace("_", "-")
            why = problem["msg"].removeprefix("Value error, ")
            raise InputError(f"--{option} {problem['input']}: {why}.") from None
        if (format.planned or format.momentary) and not format.split:
            raise InputError("--planned and --momentary are rules for --split. Give that too.")
        return format
