"""How many replies in a labelled file the readers get right, get wrong, or needlessly call unreadable.

python benchmarks/labelled_replies.py FILE.jsonl [--misses] [--as-questions]

A row has `kind`, `prompt`, `reply`, `singular` and `plural` (two of each for a comparison), and `label`: the value that
the reply commits to, or null for none. A count's row may have a `question` in place of the two forms.
"""

import argparse
import json
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from numhal.protocol import binary, compare, count, pope
from numhal.protocol.records import Reply, Subject
from numhal.readers.question import read_answer
from numhal.readers.reading import read

KINDS = {"count": count.HowMany, "binary": binary.Claim, "presence": pope.Presence, **compare.FORMS}
OUTCOMES = ("right", "wrong", "needlessly unreadable")


def reading(row: dict[str, Any]) -> int | str | None:
    kind, prompt = row["kind"], row["prompt"]
    if "question" in row:
        return read_answer(row["reply"], prompt, row["question"])
    is_pair = kind in compare.FORMS
    subjects = (
        tuple(map(Subject, row["singular"], row["plural"])) if is_pair else (Subject(row["singular"], row["plural"]),)
    )
    claim = {"claimed": int(re.findall(r"\d+", prompt)[0])} if kind == "binary" else {}
    value = read(KINDS[kind](prompt, subjects, **claim), Reply(row["reply"])).value
    return value.singular if isinstance(value, Subject) else value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--misses", action="store_true", help="print each reply that is not read as its label")
    parser.add_argument("--as-questions", action="store_true", help="read the counts alone, by their prompts' words")
    options = parser.parse_args()
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    with options.file.open(encoding="utf-8") as lines:
        for number, row in enumerate(map(json.loads, lines), start=1):
            if options.as_questions and row["kind"] != "count":
                continue
            value = reading({"question": row["prompt"], **row} if options.as_questions else row)
            outcome = "right" if value == row["label"] else "needlessly unreadable" if value is None else "wrong"
            tallies[row["kind"]][outcome] += 1
            if options.misses and outcome != "right":
                print(f"line {number}, {row['prompt']!r}: {value} for {row['label']} from {row['reply']!r}\n")
    for kind, tally in [*sorted(tallies.items()), ("all", sum(tallies.values(), Counter[str]()))]:
        shares = ", ".join(f"{tally[each]} {each} ({tally[each] / tally.total():.1%})" for each in OUTCOMES)
        print(f"{kind:9}{tally.total():5} replies: {shares}")


if __name__ == "__main__":
    main()
