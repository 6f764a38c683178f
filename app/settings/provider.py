"""A `[providers.*]` table: the library's `Provider`, written as the other settings are."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

from ...agent.model.providers.provider import Provider
from .fields import as_duration, as_setting, from_environment, require_literal, tidy

CHOICES = ("structured_output", "max_tokens_field")
SECONDS = ("timeout", "stall_timeout")


def as_provider(table: Any) -> Any:
    table = tidy(table)
    if not isinstance(table, dict):
        return table
    for key, value in table.items():
        try:
            table[key] = as_field(key, value)
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None
    if "api_key_env" in table:
        key = from_environment(table.pop("api_key_env"), "api_key_env")
        table["api_key"] = require_literal(key)
    return table


def as_field(key: str, value: object) -> object:
    if key == "headers" and isinstance(value, dict):
        require_literal(list(value.values()))
    if not isinstance(value, str):
        return value
    if key in CHOICES:
        return as_setting(value)
    if key in SECONDS and not re.fullmatch("[0-9.]+", value):
        return as_duration(value)
    return require_literal(value)


ProviderSettings = Annotated[Provider, BeforeValidator(as_provider)]
