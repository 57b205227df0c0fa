"""Where each input is read from. docs/reference/sources.md describes every key."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, create_model, model_validator

from gridjob.inputs import ALL_TABLES
from gridjob.settings.questions import Questioned
from gridjob.settings.types import Section, ZoneName

Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]


def _named(columns: object) -> object:
    """[] answers a question with "none"."""
    return {k: v for k, v in columns.items() if v != []} if isinstance(columns, dict) else columns


class Source(Questioned):
    """A utility's own table, view or query, in place of a table in schema grid."""

    table: Text | None = None  # as SQL spells it
    query: Text | None = None
    where: Text | None = None
    # Ours to theirs. Their order must not change the settings hash.
    columns: Annotated[
        dict[Text, Text], BeforeValidator(_named), AfterValidator(lambda c: dict(sorted(c.items())))
    ] = Field(default={})
    other_columns: bool = True
    timezone: ZoneName | None = None
    encoding: Text | None = None  # PostgreSQL's name for that of text in a SQL_ASCII database
    # How a database is reached changes no result, so these two stay out of the hash.
    url_variable: str | None = Field(default=None, pattern=r"^[A-Za-z_]\w*$", exclude=True)
    service: str | None = Field(default=None, pattern=r"^[\w.-]+$", exclude=True)

    @model_validator(mode="after")
    def _names_one_place(self) -> Self:
        if (self.table is None) == (self.query is None):
            raise ValueError("give either table or query")
        if self.url_variable and self.service:
            raise ValueError("give url_variable or service, not both")
        return self


_BY_INPUT: dict[str, Any] = {table.name: (Source | None, None) for table in ALL_TABLES}


class Sources(create_model("Sources", __base__=Section, **_BY_INPUT)):  # type: ignore[misc]
    def of(self, table: str) -> Source | None:
        """Raises InputError while a question about the source is open."""
        source: Source | None = getattr(self, table)
        if source:
            source.require_answers(f"sources.{table}", {})
        return source
