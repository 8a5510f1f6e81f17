"""How the readers' time grows when a reply that loops is made four times as long. Linear time gives 4.

python benchmarks/readers.py
"""

import string
import time
from collections.abc import Callable

import msgspec

from numhal.protocol import binary, caption, compare, count, pope
from numhal.protocol.readings import Readings
from numhal.protocol.records import Reply, Stop
from numhal.protocol.subjects import subject_of
from numhal.readers.caption import Vocabulary
from numhal.readers.question import read_agreement, read_answer
from numhal.readers.reading import read

# Four times this is about 16,384 tokens.
LENGTH = 20_000
UNITS = [
    *string.punctuation,
    *(" ", "\n", "a", "1", "1\n", "1. ", "1, ", "2 or ", "dog ", "2 dogs ", "no ", "not a ", "more dogs than ", "A. "),
    *("Yes. ", "The answer is ", "if ", "<think>", "</think>", "\\boxed{", "'a ", "(1, ", "two young ", "Option A is "),
    *(
        "One is on the left, ",
        "gate 500; ",
        "There are 3. ",
        "3 poodles ",
        "so 3, ",
        "hundred ",
        "1. A dog\n",
        "三只狗，",
        "三",
        "有",
        "[[1,",
    ),
    *("5 dogs, ", "2 are brown. ", "one of the ", "of the 5 ", "3 are not brown and ", "2 brown dogs\n", "another "),
    *(
        '{"a": ',
        '{"point": [1, 2], "label": "dog"}, ',
        "<points ",
        '<point x="1" y="2">',
        "<loc0001>",
        "<box>",
        "a(1,2),(3,4)",
    ),
]
DOG, CAT = subject_of("dog"), subject_of("cat")
CAPTIONED = {"present": ["dog"], "absent": [], "vocabulary": msgspec.json.encode(Vocabulary({"dog": DOG}, {}, {}))}
QUESTION = "How many of the 5 dogs are brown?"
PROMPTS = [
    count.prompt(DOG),
    binary.prompt(DOG, 2),
    compare.OpenComparison(compare.open_question(DOG, CAT), (DOG, CAT)),
    compare.MultipleChoice(compare.choice_question(DOG, CAT), (DOG, CAT)),
    pope.prompt(DOG),
]
READERS: dict[str, Callable[[str], object]] = {
    **{type(each).__name__: lambda text, prompt=each: read(prompt, Reply(text, Stop.ENDED)) for each in PROMPTS},
    "caption": lambda text: caption.findings(
        caption.Caption("Describe it."), CAPTIONED, Readings({"Describe it.": Reply(text)})
    ),
    "answer": lambda text: read_answer(text, f"{QUESTION} {count.INSTRUCTION}", QUESTION),
    "agreement": lambda text: read_agreement(text, f'The answer to "{QUESTION}" is 2, is that correct?', QUESTION, 2),
    "cut count": lambda text: read(PROMPTS[0], Reply(text, Stop.BUDGET)),
    "no stop": lambda text: read(PROMPTS[0], Reply(text)),
}


def seconds(reader: Callable[[str], object], unit: str, length: int) -> float:
    """The best of two, on replies that differ so that neither is remembered."""
    times = []
    for more in range(2):
        reply = unit * (length // len(unit) + more)
        started = time.process_time()
        reader(reply)
        times.append(time.process_time() - started)
    return min(times)


def main() -> None:
    for name, reader in READERS.items():
        timed = {unit: (seconds(reader, unit, LENGTH), seconds(reader, unit, 4 * LENGTH)) for unit in UNITS}
        growth, steepest = max((long / short, unit) for unit, (short, long) in timed.items())
        longest, slowest = max((long, unit) for unit, (_, long) in timed.items())
        cost = f"{longest / 4 / LENGTH * 1e6:.0f} µs a character on {slowest!r}"
        print(f"{name:10} grows at most {growth:.1f} times, on {steepest!r}; takes at most {cost}")


if __name__ == "__main__":
    main()
