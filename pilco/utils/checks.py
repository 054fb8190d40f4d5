"""The ranges that settings may take. Pydantic checks them, and an error names the setting."""

from dataclasses import fields
from functools import cache
from typing import Annotated, Any, get_origin

from pydantic import Field, TypeAdapter, ValidationError

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(gt=0, le=1)]
Probability = Annotated[float, Field(gt=0, lt=1)]

MAX_OBSERVATION, MAX_ACTION, MAX_HORIZON = 20, 8, 500

_adapter = cache(TypeAdapter)


def checked(name: str, value: Any, annotation: Any) -> Any:
    """The value as the annotation's type."""
    try:
        return _adapter(annotation).validate_python(value)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Input ")
        raise ValueError(f"{name} cannot be {value!r:.80}: it {reason}") from None


def check_fields(settings: Any) -> None:
    """Check and convert each field of a dataclass whose type is `Annotated`."""
    for field in fields(settings):
        if field.init and get_origin(field.type) is Annotated:
            value = checked(field.name, getattr(settings, field.name), field.type)
            object.__setattr__(settings, field.name, value)


def whole(name: str, value: object, low: int, high: int | None = None) -> int:
    """The value, if it is an integer in a range that may depend on other settings."""
    try:
        return checked(name, value, _range(low, high))
    except ValueError:
        bounds = f"at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be a whole number, {bounds}, not {value!r:.80}") from None


@cache
def _range(low: int, high: int | None) -> Any:
    return Annotated[int, Field(ge=low, le=high)]
