import pytest

from gridjob.errors import InputError
from gridjob.store.address import Address, redact


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("postgresql://job:p%40ss%25@db:5433/grid", "postgresql://job@db:5433/grid"),
        (
            "postgres://db/grid?password=p%40ss%25&sslmode=require",
            "postgres://db/grid?sslmode=require",
        ),
        ("postgresql://job:p?s#s:@[::1]/grid", "postgresql://job@[::1]/grid"),
        ("postgresql:///grid?host=/run/postgresql", "postgresql:///grid?host=/run/postgresql"),
    ],
)
def test_the_public_address_has_no_password(url, public):
    assert Address.parse(url).public == public


@pytest.mark.parametrize("password", ["top@secret", "top/secret", "top%secret", "top/s?a=secret"])
def test_an_unescaped_password_is_refused_without_being_quoted(password):
    with pytest.raises(InputError, match="%40") as refusal:
        Address.parse(f"postgresql://job:{password}@db/grid")
    assert "secret" not in str(refusal.value)


def test_a_password_is_hidden_plain_or_escaped(monkeypatch):
    monkeypatch.setenv("GRIDJOB_DATABASE_URL", "postgresql://job:p%40ss%2fw@db/grid")
    assert redact("p@ss/w, p%40ss%2fw, p%40ss%2Fw") == "***, ***, ***"
