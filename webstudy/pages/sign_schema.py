"""The keys that a user's file of signs may have. `signs.toml` explains each of them."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from webstudy.runs.validation import InvalidKey, Schema

# A pattern may be empty, and the spaces around it matter.
_Values = Annotated[
    list[str], Field(min_length=1), BeforeValidator(lambda x: x if isinstance(x, list) else [x])
]
_Limit = Annotated[float, Field(ge=0, allow_inf_nan=True)]


class _SignTable(Schema):
    name: str = Field(examples=['"our host"'])

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        conditions = self.model_fields_set - {"name"}
        if not (self.name.strip() and self.name.isprintable()):
            raise InvalidKey("name", "it must be one line of text")
        if conditions <= {"lacks", "max_text", "max_links"}:
            raise ValueError("it names nothing to look for")
        for key in ("header", "site"):
            if key in conditions and len(conditions) > 1:
                raise InvalidKey(key, "it goes with no other key; make it a sign of its own")
        return self


class _ContentSignTable(_SignTable):
    header: _Values = []
    title: _Values = []
    text: _Values = []
    says: _Values = []
    only: _Values = []
    code: _Values = []
    has: _Values = []
    lacks: _Values = []
    max_text: _Limit | None = None
    max_links: _Limit | None = None


class _PlaceholderTable(_ContentSignTable):
    url: _Values = []


class _MarketTable(_SignTable):
    site: _Values = []
    url: _Values = []


class SignsFile(Schema):
    """A file that `WEBSTUDY_SIGNS` names."""

    challenge: list[_ContentSignTable] = []
    market: list[_MarketTable] = []
    parked: list[_PlaceholderTable] = []
    placeholder: list[_PlaceholderTable] = []
