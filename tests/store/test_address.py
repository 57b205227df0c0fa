import traceback

import pytest
from psycopg.conninfo import conninfo_to_dict

from gridjob.errors import InputError
from gridjob.store.address import Address, redact


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("postgresql://job:p%40ss%25@db:5433/grid", "postgresql://job@db:5433/grid"),
        (
            "postgres://db/grid?password=p%40ss%25&sslmode=require",
            "postgresql://db/grid",
        ),
        ("postgresql://job:p?s#s:@[::1]/grid", "postgresql://job@[::1]/grid"),
        ("postgresql://a:1,b:2/grid?options=-cx%3Dy", "postgresql://a:1,b:2/grid"),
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


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://db/grid?password=ab&hush",
        "postgresql://db/grid?password=ab&hush=1",
        "postgresql://db/grid?Password=hush",
        "postgresql://db?password=ab@hush",
        "postgresql://db:5432?password=ab@hush",
        "postgresql://job:hush",
        "postgresql://job:hush%ff@db/grid",
        "postgresql://job:hush@[::1/grid",
        "host=db password=hush",
    ],
)
def test_a_bad_url_is_never_quoted(url):
    with pytest.raises(InputError, match="must read") as refusal:
        Address.parse(url)
    assert "hush" not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize(
    "key",
    ["password", "sslpassword", "oauth_client_secret", "scram_client_key", "scram_server_key"],
)
def test_no_secret_of_libpq_is_shown_or_passed_on(key, monkeypatch):
    url = f"postgresql://job@db/grid?{key}=hush&sslmode=verify-full&options=-c%20a%3Db"
    monkeypatch.setenv("GRIDJOB_DATABASE_URL", url)
    try:
        address = Address.parse(url)
    except InputError as refusal:  # a libpq too old to know the option
        assert "hush" not in str(refusal) + redact(url)
        return
    assert address.public == "postgresql://job@db/grid"
    assert conninfo_to_dict(address.without_secrets) | {key: "hush"} == conninfo_to_dict(url)
    assert "hush" not in address.without_secrets + repr(address) + redact(url)
