"""Checks arguments, settings and the values in users' files, and words each mistake in one line."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from webstudy.runs.errors import BadInput
from webstudy.runs.formatting import suggestion

if TYPE_CHECKING:
    from scrapy.settings import BaseSettings

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
"""A text that is not blank, without the spaces around it."""
Texts = Annotated[list[Text], BeforeValidator(lambda x: x if isinstance(x, list) else [x])]
"""A list of texts. One text may be written without the brackets."""

Count = Annotated[int, Field(ge=1, le=999_999_999)]
_WholeNumber = Annotated[int, Field(ge=0)]
_Number = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Timeout = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_SETTINGS = {
    "CONCURRENT_REQUESTS": _WholeNumber,
    "DOWNLOAD_DELAY": _Number,
    "DOWNLOAD_MAXSIZE": _WholeNumber,
    "DOWNLOAD_TIMEOUT": _Timeout,
    "WEBSTUDY_ARCHIVE_PAUSE": _Number,
    "WEBSTUDY_ARCHIVE_TRIES": _WholeNumber,
    "WEBSTUDY_DELIVERY_TIMEOUT": _Timeout,
    "WEBSTUDY_EDITION_MEGABYTES": _WholeNumber,
    "WEBSTUDY_JOB_TIMEOUT": _Timeout,
    "WEBSTUDY_KEEP_DAYS": _Number,
    "WEBSTUDY_MAX_CRAWL_DELAY": _Number,
    "WEBSTUDY_MAX_RETRY_AFTER": _Number,
    "WEBSTUDY_PAGE_MEGABYTES": _WholeNumber,
    "WEBSTUDY_PAGE_SECONDS": _Number,
    "WEBSTUDY_PICTURES_TIMEOUT": _Timeout,
    "WEBSTUDY_PICTURE_MEGABYTES": _WholeNumber,
    "WEBSTUDY_PROGRESS_INTERVAL": _Number,
    "WEBSTUDY_REQUESTS_PER_ADDRESS": _WholeNumber,
    "WEBSTUDY_STORY_PICTURES": _Number,
    "WEBSTUDY_WORKERS": _WholeNumber,
}

# Our words for pydantic's kinds of error. Those not listed keep pydantic's own.
_REASONS = {
    "missing": "it is missing",
    "string_type": "it must be a text",
    "string_too_short": "it is empty",
    "too_short": "it needs at least {min_length}",
    "int_type": "it must be a whole number",
    "int_parsing": "it must be a whole number",
    "float_parsing": "it must be a number",
    "bool_parsing": "it must be 1 or 0",
    "float_type": "it must be a number",
    "finite_number": "it must be a number",
    "bool_type": "it must be true or false",
    "list_type": "it must be a list",
    "dict_type": "it must be a table",
    "model_type": "it must be a table",
    "greater_than": "it must be more than {gt:g}",
    "greater_than_equal": "it must be {ge:g} or more",
    "less_than_equal": "it must be at most {le:,.12g}",
    "value_error": "{error}",
}


class InvalidKey(ValueError):
    """A validator of a whole table raises this to name the key that is wrong."""

    def __init__(self, key: str, why: object) -> None:
        super().__init__(why)
        self.key = key


class Schema(BaseModel):
    """A table of a user's file. It takes no unknown key, and no value of another type.

    A field's first example, as in `Field(examples=['"stories/"'])`, is shown with its errors.
    """

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="wrap")
    @classmethod
    def _explain(cls, values: Any, validate: Any) -> Any:
        """Refuses unknown keys, and adds examples here, where the table's fields are known."""
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        for key in values if isinstance(values, dict) else ():
            if key not in fields:
                raise InvalidKey(key, f"there is no such key; {suggestion(key, fields)}")
        try:
            return validate(values)
        except ValidationError as errors:
            error = errors.errors()[0]
            key = str(error["loc"][0]) if error["loc"] else ""
            examples = fields[key].examples if key in fields else None
            if not examples or error["type"] == "value_error":
                raise
            raise InvalidKey(key, f"{_reason(error)}, as in {key} = {examples[0]}") from None


SchemaType = TypeVar("SchemaType", bound=Schema)


def validated(schema: type[SchemaType], values: object, context: object = None) -> SchemaType:
    """Builds the model, or raises `ValueError` with the first mistake, as in `feeds.a.title: …`."""
    try:
        return schema.model_validate(values, context=context)
    except ValidationError as errors:
        error = errors.errors()[0]
    path = list(error["loc"])
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, InvalidKey):
        path.append(cause.key)
    where = "".join(f"[{x + 1}]" if isinstance(x, int) else f".{x}" for x in path)
    raise ValueError(f"{where.removeprefix('.')}: {_reason(error)}".removeprefix(": "))


def parsed(kind: Any, text: str) -> Any:
    """Reads a typed text as a value of a type, or raises `ValueError` with what is wrong."""
    try:
        return _adapter(kind).validate_python(text)
    except ValidationError as errors:
        raise ValueError(_reason(errors.errors()[0])) from None


def check_numeric_settings(settings: "BaseSettings") -> None:
    """Raises `BadInput` for a number that is malformed or out of range."""
    for name in sorted(_SETTINGS.keys() & settings.keys()):
        try:
            value = parsed(_SETTINGS[name], str(settings[name]))
        except ValueError as error:
            example = f"a good value is {name}=10"
            raise BadInput(f"bad setting {name}={settings[name]}: {error}; {example}") from None
        if isinstance(value, int):  # Scrapy's getint() would fail on "10.0"
            settings.set(name, value, settings.getpriority(name) or 0)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _reason(error: Mapping[str, Any]) -> str:
    if error["type"] == "list_type" and isinstance(error["input"], dict):
        return f"write [[{error['loc'][-1]}]], in double brackets, before each of them"
    if error["type"] == "literal_error":
        choices = error["ctx"]["expected"].replace("'", "")
        return f"it must be {choices}"
    if error["type"] in _REASONS:
        return _REASONS[error["type"]].format_map(error.get("ctx", {}))
    return f"{error['msg'][0].lower()}{error['msg'][1:]}"
