"""Files that people write, checked by pydantic, with each mistake named in one line."""

import tomllib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

LARGEST_TOML = 50_000  # bytes


class Section(BaseModel):
    """A table whose values are not converted, and whose keys cannot be misspelt."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            raise ValueError(f"must be a table with {', '.join(cls.model_fields)}")
        only_keys(table, cls.model_fields)
        return table

    @classmethod
    def of(cls, table: Any) -> Self:
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            raise ValueError(first_mistake(error)) from None

    @classmethod
    def read(cls, path: Path) -> Self:
        """From a TOML file."""
        if path.stat().st_size > LARGEST_TOML:
            raise ValueError(f"it is larger than {LARGEST_TOML:,} bytes; is it the right file?")
        try:
            return cls.of(tomllib.loads(path.read_text("utf-8-sig")))
        except RecursionError:
            raise ValueError("its brackets are nested too deeply") from None


def only_keys(keys: Iterable[str], known: Collection[str], where: str = "") -> None:
    if unknown := [key for key in keys if key not in known]:
        raise ValueError(f"{where} cannot have {unknown[0]!r}, only {', '.join(known)}".lstrip())


def first_mistake(error: ValidationError) -> str:
    """Such as "cost.2.width should be greater than 0, not -1". Lists count from 1."""
    mistake = error.errors()[0]
    where = ".".join(str(key + 1 if isinstance(key, int) else key) for key in mistake["loc"])
    if mistake["type"] == "missing":
        return f"{where} is missing"
    if mistake["type"] == "value_error":
        return f"{where or 'it'} {mistake['ctx']['error']}"
    should = mistake["msg"].partition(" should ")[2]
    complaint = f" should {should}" if should else f": {mistake['msg']}"
    return f"{where or 'it'}{complaint}, not {mistake['input']!r:.60}"
