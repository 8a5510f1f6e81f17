"""From a raw reply to the plain text that the readers look at."""

import re
import unicodedata
from functools import lru_cache

from numhal.readers.chinese import translated
from numhal.readers.structured import Mark, parts_of

# With a maker's prefix or suffix, as in Seed's <seed:think> and <think_never_used_51bc>.
_THOUGHT = r"(?:\w{1,12}:)?(?:think(?:_\w{1,60})?|thinking|thoughts?|analysis|reasoning|reflection|scratchpad)"
_REASONING_TAG = re.compile(
    rf"[<\[◁]{_THOUGHT}[>\]▷]|<\|(?:begin_of|start)_{_THOUGHT}\|>|<\|channel\|?>{_THOUGHT}|<unused94>"
    rf"|(?P<closing>[<\[◁]/{_THOUGHT}[>\]▷]|<\|end(?:_of)?_{_THOUGHT}\|>|<\|channel\|>final|assistantfinal"
    r"|<channel\|>|<unused95>|\[BEGIN FINAL RESPONSE\])",
    re.IGNORECASE,
)
# Some models never close a thought, and mark their answer instead. In mid-sentence, a mark is only mentioned.
_ANSWER_AFTER_A_THOUGHT = re.compile(
    r"(?<=[.!。\n]) {0,9}(?:(?=(?i:<answer>\s{0,9}(?!\.\.\.)[^<\s][^<]{0,2000}</answer>)(?:\s|<[^<>]{1,30}>){0,9}\Z)"
    r"|(?i:\[(?:final )?answer\]):?\s{0,9}(?=[A-Z\d*(]|\w{1,20}(?: \w{1,20})?\.?\s{0,9}\Z))"
)
# A number, and then a heading, a token or a label that has nothing to do with it.
_JUNK_AFTER_A_NUMBER = re.compile(r"\A\s*(\d{1,9}) ?(?=#+ |<\||</s>|[A-Z][a-z]{1,20}: )")
_TEX_STYLE = re.compile(r"\\(?:text|textbf|mathbf|mathrm)\{([^{}]{0,200})\}")
_MARKED_ANSWER = re.compile(
    r"\\boxed\{([^{}]{0,200})\}|<(?:answer|conclusion)>([^<]{0,2000})|<\|begin_of_box\|>([^<]{0,200})", re.IGNORECASE
)
_TURN = re.compile(r"(?:^|(?<=\s))(?:ASSISTANT:|Assistant:|assistant\n|\[/INST\])|(?<=\n)model\n")
_ECHOED_TURN = re.compile(r"(?:system|user)\n")
_NEXT_TURN = re.compile(r"\n(?:(?:USER|User|Human|Question):|(?:<\S{1,20}>)?user\n)")
_MARKUP = re.compile(r"\x1b\[[\d;]{0,12}m|</?[a-zA-Z|][^<>]{0,60}>|\\[()\[\]]|[*`$\"“”{}]|(?<![\w#>])[#>]+ ")
_BETWEEN_DIGITS = re.compile(rf"(?<=\d)(?:{_MARKUP.pattern}){{1,20}}(?=\d)")
_TYPOGRAPHY = str.maketrans({"’": "'", "‘": "'", "–": "-", "−": "-", "—": " - ", "。": ". ", "_": " ", "\r": "\n"})
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_IF = re.compile(r"\b(?:if|unless)\b", re.IGNORECASE)
_SUPPOSING = re.compile(
    r"\b(?:would|could|might|were|only (?:\w+ )?if|(?:you|we) (?:also )?(?:count|include|consider|exclude))\b"
)

# Words that announce the answer, in lower case, up to where its value starts.
ANNOUNCEMENT = (
    r"\b(?:answer|conclusion|verdict|result|response)"
    r"(?: (?:to|for) (?:the|your|this) question)?(?: here)?"
    r"(?: (?:is|would be|should be|must be|will be)\b:?| ?[:=-])(?: therefore| thus| clearly)?[\s(\[']{0,6}"
)
# An answer's quotation marks would be taken for apostrophes. Other quotations, such as a sign's "No", are no answer.
_QUOTED_ANSWER = re.compile(
    rf"(^[\[(]?|{ANNOUNCEMENT}|\b(?:option|choice|choose|select|pick)(?: is)?:? )"
    r"'((?:[^'\n]|\b'\b){1,200})'(?!\w)",
    re.IGNORECASE | re.MULTILINE,
)
# The model says that it does not know.
DOUBT = re.compile(
    r"\b(?:not (?:sure|certain|clear|possible)|unsure|uncertain|unclear|unable|impossible|no (?:way|idea)"
    r"|(?:hard|difficult|tricky|challenging) to"
    r"|(?:cannot|can't|can not|couldn't|could not) (?!see\b)|(?:don't|do not) know|whether)"
)


def plain(reply: str, prompt: str) -> str:
    """What a reply answers, without what it only supposes."""
    prose = _JUNK_AFTER_A_NUMBER.sub("\\1\n", parts_of(without_reasoning(reply)).prose)
    text = translated(_without_wrapping(prose, prompt))
    return _without_afterthoughts(_QUOTED_ANSWER.sub(r"\1\2", text))


def marks_in(reply: str) -> frozenset[Mark] | None:
    """The points and boxes that `plain` leaves out."""
    return parts_of(_NEXT_TURN.split(without_reasoning(reply), maxsplit=1)[0]).marks


def unwrapped(reply: str, prompt: str) -> str:
    """The reply without reasoning, an echo of the prompt, or markup. Empty if its reasoning never ends."""
    return _without_wrapping(without_reasoning(reply), prompt)


def is_inside_thought(reply: str) -> bool:
    """Whether a reasoning block was opened and not closed."""
    tags = list(_REASONING_TAG.finditer(reply))
    return bool(tags) and not tags[-1]["closing"] and not _ANSWER_AFTER_A_THOUGHT.search(reply, tags[-1].end())


def is_doubted(text: str, at: int) -> bool:
    """Whether the clause up to there says that the model does not know, as in "I cannot say whether there are 3"."""
    return bool(DOUBT.search(re.split(r"[.,;:\n]|\bbut\b", preceding(text, at, 90).lower())[-1]))


def preceding(text: str, at: int, length: int = 60) -> str:
    return text[max(at - length, 0) : at]


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence]


def _without_wrapping(text: str, prompt: str) -> str:
    text = _TEX_STYLE.sub(r"\1", text)
    text = _MARKED_ANSWER.sub(lambda marked: f"\nFinal answer: {marked[marked.lastindex or 0].strip()}\n", text)
    text = _one_spacing(text)
    if _ECHOED_TURN.match(text):
        text = _TURN.split(text, maxsplit=1)[-1]
    # Some models go on to invent the conversation's next turn.
    text = _NEXT_TURN.split(_without_echo(text, prompt).strip(), maxsplit=1)[0]
    return _TURN.split(text, maxsplit=1)[-1].strip()


def _without_afterthoughts(text: str) -> str:
    """An "if you count the statue, it would be 4" does not take back the answer before it."""
    first, *rest = re.split(f"({_SENTENCE_END.pattern})", text)
    return first + "".join(piece for piece in rest if not (_IF.search(piece) and _SUPPOSING.search(piece)))


def without_reasoning(reply: str) -> str:
    kept, start, inside = "", 0, False
    tags = list(_REASONING_TAG.finditer(reply))
    for tag in tags:
        if tag["closing"]:
            # A closing tag alone: the chat template opened the block.
            kept, start, inside = kept if inside else "", tag.end(), False
        elif not inside:
            kept += reply[start : tag.start()] + "\n"
            inside = True
    if not inside:
        return kept + reply[start:]
    answer = _ANSWER_AFTER_A_THOUGHT.search(reply, tags[-1].end())
    return kept + reply[answer.end() :] if answer else ""


def _one_spacing(text: str) -> str:
    text = _MARKUP.sub("", _BETWEEN_DIGITS.sub(" ", unicodedata.normalize("NFKC", text))).translate(_TYPOGRAPHY)
    lines = (" ".join(line.split()) for line in text.split("\n"))
    return "\n".join(line for line in lines if line)


def _without_echo(text: str, prompt: str) -> str:
    # Tokenizers change case and spacing, and some models repeat only the question or only the instruction.
    for echo, letters in _echoes(prompt):
        if letters in _letters(text):
            pattern = r"\s?".join(map(re.escape, re.findall(r"\w+|\S", echo.removesuffix("."))))
            text = re.sub(rf"(?:(?:user|human|question): ?)?{pattern}\.?", "\n", text, flags=re.IGNORECASE)
    return text


@lru_cache(maxsize=4096)
def _echoes(prompt: str) -> list[tuple[str, str]]:
    question, mark, instruction = _one_spacing(prompt).partition("? ")
    return [(echo, _letters(echo)) for echo in (question + mark.strip(), instruction) if echo]


def _letters(text: str) -> str:
    return "".join(text.lower().split()).removesuffix(".")
