"""Reading replies to a question in a source's own words."""

import re
from functools import lru_cache

from numhal.readers.asked import asked_by_question
from numhal.readers.number import PLAIN_NUMBER, answering_text, count_of_asked
from numhal.readers.text import marks_in, plain
from numhal.readers.yes_no import YesNo, agreement_in, bare_word

_WORD = re.compile(r"[^\W_]+")
_ANSWER_TO = r"\b(answer) (?:to|for) (?:(?:the|your|this) question\W{0,4}|\W{0,3})"


def read_answer(reply: str, prompt: str, question: str) -> int | None:
    """The number that a reply gives as the question's answer."""
    if number := PLAIN_NUMBER.fullmatch(reply):
        return int(number[1])
    text = answering_text(_without_question(reply, question), _without_question(prompt, question).strip())
    return count_of_asked(text, marks_in(reply), asked_by_question(question))


def read_agreement(reply: str, prompt: str, question: str, claimed: int) -> YesNo | None:
    """Whether a reply accepts the claimed answer to the question."""
    if word := bare_word(reply):
        return word
    text = plain(_without_question(reply, question), _without_question(prompt, question))
    return agreement_in(text.lower(), asked_by_question(question), claimed)


def _without_question(text: str, question: str) -> str:
    """From 'The answer to "How many of the 5 are red?" is 2' to 'The answer is 2'."""
    words = _WORD.findall(question.lower())
    lower = text.lower()
    if not words or not all(word in lower for word in words):
        return text
    return _echo_of(question).sub(lambda echo: f"{echo[1]} " if echo[1] else " ", text)


@lru_cache(maxsize=256)
def _echo_of(question: str) -> re.Pattern[str]:
    words = r"[\W_]{0,4}".join(map(re.escape, _WORD.findall(question)))
    # A short question may also be part of an answer: "I count the dogs: 3".
    return re.compile(
        rf"""{_ANSWER_TO}{words}(?: ?[?？.。])?["'”’*]{{0,3}},?"""
        rf"|(?:^|(?<=[\n\"“*])|(?<=[.:] ))(?:(?:user|human|question|q): ?)?{words}(?: ?[?？。]|\.(?!\d))",
        re.IGNORECASE,
    )
