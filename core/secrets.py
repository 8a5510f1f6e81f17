"""Keeping keys and passwords out of what is stored."""

import re
from collections.abc import Mapping
from typing import Any

REDACTED = "[redacted]"

_SECRET_WORD = (
    r"(?:api_?)?keys?|token|access_tokens|secrets?|pass(?:w(?:or)?d)?|pwd|auth(?:orization)?|credentials?|headers?"
    r"|cookies?|bearer"
)
_SECRET_NAME = re.compile(rf"(?:^|[_-])(?:{_SECRET_WORD})(?:$|[_\d-])|(?:key|token|secret)$", re.IGNORECASE)
_SECRET_VALUE = re.compile(rf"(?:{_SECRET_WORD})['\"]? ?[:=]|\bbearer |\b(?:sk-|hf_|AIza)[\w-]{{16}}", re.IGNORECASE)
_URL = re.compile(r"(\w{2,12}://)(?:[^/\s]*@)?([^?#\s]*)\S*")


def public_url(text: str) -> str:
    """The text with any URL in it stripped of its user, password and query."""
    return _URL.sub(r"\1\2", text)


def without_secrets(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: REDACTED if _SECRET_NAME.search(name) else _public(value) for name, value in settings.items()}


def _public(value: Any) -> Any:
    if isinstance(value, Mapping):
        return without_secrets(value)
    if isinstance(value, list | tuple):
        return [_public(each) for each in value]
    if value is None or isinstance(value, int | float):
        return value
    text = public_url(str(value))
    return REDACTED if _SECRET_VALUE.search(text) else text
