"""Reading replies to a question in a source's own words."""

from numhal.protocol.records import Subject
from numhal.readers.number import read_count
from numhal.readers.yes_no import YesNo, read_yes_no

_ANYTHING = Subject("thing", "things")


def read_answer(reply: str, prompt: str, question: str) -> int | None:
    """The number that a reply gives as the question's answer."""
    return read_count(reply, prompt, _ANYTHING)


def read_agreement(reply: str, prompt: str, question: str, claimed: int) -> YesNo | None:
    """Whether a reply accepts the claimed answer to the question."""
    return read_yes_no(reply, prompt, _ANYTHING, claimed)
