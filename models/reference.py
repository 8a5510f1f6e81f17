"""Reference models, which show what a score means by getting it without looking."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from numhal import caption, pope
from numhal.errors import NumhalError
from numhal.hashing import draw

T = TypeVar("T")

_COMPARED = re.compile(r"in this picture, (.+?) or (.+)\? If they")
_POLLS = ("Is there a", *(wording.partition("{")[0] for wording in pope.REWORDINGS))
# COCO's most common object, in its most common number above one.
_CAPTION = "Two people."
_VERDICTS = ("first", "second", "same")


def _options(prompt: str) -> tuple[str, ...]:
    """The replies to choose from: for a comparison, in the order of `_VERDICTS`."""
    if prompt.endswith("Answer in a single number."):
        return tuple(map(str, range(1, 11)))
    if prompt in caption.PROMPTS.values():
        return (_CAPTION,)
    if prompt.endswith("Answer yes or no.") or prompt.startswith(_POLLS):
        return "yes", "no"
    if compared := _COMPARED.search(prompt):
        return compared[1], compared[2], "same"
    if prompt.startswith("Please select the correct option"):
        return "A", "B", "C"
    raise NumhalError("the reference models answer numhal's tasks only")


class Random(Struct, forbid_unknown_fields=True):
    """The paper's baseline: a count from 1 to 10, and any of the answers to another question, all equally likely."""

    seed: int = 0

    @property
    def name(self) -> str:
        return "random"

    def reply(self, photo: object, prompt: str) -> str:
        options = _options(prompt)
        return options[draw(len(options), self.seed, photo, prompt)]


class Constant(Struct, forbid_unknown_fields=True):
    count: Annotated[int, msgspec.Meta(ge=0)] = 2
    binary: Literal["yes", "no"] = "yes"
    compare: Literal["first", "second", "same"] = "first"

    @property
    def name(self) -> str:
        return f"constant {self.count}, {self.binary}, {self.compare}"

    def reply(self, photo: object, prompt: str) -> str:
        options = _options(prompt)
        if len(options) == len(_VERDICTS):
            return options[_VERDICTS.index(self.compare)]
        if len(options) == 1:
            return options[0]
        return self.binary if self.binary in options else str(self.count)


def configured(kind: type[T], options: Mapping[str, Any]) -> T:
    try:
        return msgspec.convert(options, kind)
    except msgspec.ValidationError as error:
        raise NumhalError(f"--model_args of the {kind.__name__.lower()} model: {error}") from None
