import pytest


@pytest.fixture
def grid(server, reference):
    """A copy of the module's evaluated `reference`."""
    return reference.on(server.new_database(like=reference.database))
