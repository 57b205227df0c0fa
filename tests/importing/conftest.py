import textwrap

import pytest

from gridjob.errors import InputError
from gridjob.importing.files import ImportOptions, find_files
from gridjob.importing.load import import_paths
from gridjob.importing.problems import refusal
from gridjob.importing.reading import FileReader
from gridjob.importing.sheet import FILE, ROW
from gridjob.settings import Settings
from tests.conftest import query

ROME = Settings(timezone="Europe/Rome")


@pytest.fixture
def write(tmp_path):
    def write(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(textwrap.dedent(text).lstrip("\n").encode(encoding))
        return path

    return write


@pytest.fixture
def read(tmp_path):
    """A file's rows as they would be stored, without a database."""

    def read(path, settings=ROME, table=None, **format):
        (file,), _ = find_files([path], settings.files, ImportOptions(table, format=format))
        reader = FileReader(settings, tmp_path)
        reader.read(file.table, [file], file.table.columns, None)
        if reader.unreadable or any(file.n_bad for file in reader.files):
            raise refusal(reader.unreadable, reader.files)
        spools = reader.good_rows[file.table.name]
        return [row for spool in spools for b in spool for row in b.drop(FILE, ROW).to_dicts()]

    return read


class Loader:
    def __init__(self, database):
        self.database = database

    def __call__(
        self, *paths, settings=ROME, table=None, rejects=None, corrections=False, **format
    ):
        options = ImportOptions(table, rejects, format, corrections)
        return import_paths(self.database, settings, paths, options)

    def refused(self, *paths, **options):
        with pytest.raises(InputError) as caught:
            self(*paths, **options)
        return str(caught.value)

    def rows(self, statement):
        return [tuple(row) for row in query(self.database, statement)]


@pytest.fixture
def load(database):
    return Loader(database)
