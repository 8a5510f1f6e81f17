"""The records that flow from a source to a score: items, prompts, replies and readings."""

from collections.abc import Mapping, Sequence, Set
from enum import StrEnum
from typing import Any, ClassVar, Literal, NamedTuple

from msgspec import Struct

ImageId = int | str
# Left, top, width and height, in pixels.
Box = tuple[float, float, float, float]


class Subject(NamedTuple):
    """What is counted, as prompts speak of it."""

    singular: str
    plural: str


class Item(Struct, frozen=True, gc=False):
    """Something of which a photo shows exactly `count`, which may be 0."""

    image_id: ImageId
    count: int
    # One of the two: a subject to put into our wordings, or a question in the source's own words.
    subject: Subject | None = None
    question: str | None = None
    # The source's label, where it has a list of them.
    category: str | None = None
    boxes: Sequence[Box] = ()
    tags: Mapping[str, str] | None = None
    # How often its photo has had the same question before, in a published set whose every row is scored.
    repeat: int = 0

    def __post_init__(self) -> None:
        if (self.subject is None) == (self.question is None) or self.count < 0:
            raise ValueError(f"an item needs a count from 0 up, and either a subject or a question: {self}")

    @property
    def label(self) -> str:
        """What tells it from its photo's other items."""
        label = self.question or self.category or self.about.singular
        return f"{label} #{self.repeat + 1}" if self.repeat else label

    @property
    def about(self) -> Subject:
        """The subject, for a task that has said that it needs one."""
        assert self.subject
        return self.subject


class Contents(NamedTuple):
    """What is known of a photo's categories. One that is in neither set may or may not be there."""

    image_id: ImageId
    present: Set[str]
    absent: Set[str]
    # Of the present ones whose count is known.
    counts: Mapping[str, int]


class Prompt(Struct, frozen=True, gc=False, cache_hash=True):
    """A prompt's text and what it means. Each kind of prompt is a subclass, in its task's module."""

    text: str
    # In the order in which the text names them.
    subjects: tuple[Subject, ...] = ()
    # The source's own question, where it is about that and has no subject.
    own_words: str | None = None
    # Whether the reply itself is wanted, as a caption is, and not an answer in it.
    is_free_text: ClassVar[bool] = False

    def read(self, reply: str) -> Any:
        """What a finished reply commits to, or None."""
        raise NotImplementedError

    @property
    def options(self) -> Mapping[object, str]:
        """The replies that a model may guess between, by what each means."""
        raise NotImplementedError

    def saying(self, answer: object) -> str:
        """The shortest reply that means this."""
        return self.options[answer]

    @property
    def gist(self) -> str:
        """The text without the words that all of its kind have."""
        return self.text


class Stop(StrEnum):
    """Why a reply stopped."""

    ENDED = "ended"
    # It used up its tokens, or the model's context.
    BUDGET = "budget"
    # A provider's filter refused the request or the reply.
    BLOCKED = "blocked"
    UNKNOWN = "unknown"


class Reply(NamedTuple):
    text: str
    stop: Stop = Stop.UNKNOWN
    # Those that the model generated, hidden thought included.
    tokens: int | None = None


class Reading(NamedTuple):
    # A count, a yes or no, a verdict or a caption's text. None where the reply commits to nothing.
    value: Any
    # What kept the model from answering. Only free text has a value all the same, as far as it goes.
    hindrance: Literal["cut_off", "blocked"] | None = None
