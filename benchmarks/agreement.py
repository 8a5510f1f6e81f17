"""How often people's answers to VQAv2's counting questions are COCO's number of boxes.

python benchmarks/agreement.py vqav2_vs_coco.jsonl instances_train2014.json.gz [--val instances_val2014.json.gz]
    [--val-answers vqav2_how_many_val2014.jsonl]

A row of the first file has `image_id`, `category`, ten `answers` and their `majority`. A row of `--val-answers` has
`image_id`, `question` and one `answer`. Questions about a category that has no box in the photo are left out.
"""

import argparse
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from tabulate import tabulate

from numhal.builders.sources.coco import read_coco
from numhal.builders.sources.source import Source
from numhal.protocol.clear import is_clear
from numhal.protocol.count import class_of
from numhal.protocol.records import Item
from numhal.protocol.sampling import PAPER_K, k_uniform

BANDS = ("1", "2", "3", "4", "5", "6", "7-9", "10+")
PAPER_SHARES = dict(enumerate((19.8, 18.7, 15.1, 11.9, 8.0, 6.1, 4.8, 3.7, 3.1, 8.8), start=1))
OTHER_WORDS = {
    "persons": "person",
    "planes": "airplane",
    "busses": "bus",
    "doughnuts": "donut",
    "hotdogs": "hot dog",
    "sofas": "couch",
    "televisions": "tv",
}
# A question that asks for all of something, with no condition.
PLAIN = re.compile(
    r"how many (.+?)(?: are)?(?: there| here| shown| pictured| visible| seen| present| depicted| can be seen"
    r"| (?:do|can) you see)?(?: here| in (?:the|this) (?:picture|pic|photo|photograph|image|scene|shot))?\?"
)

Row = dict[str, Any]


class Judged(NamedTuple):
    count: int
    is_clear: bool
    agrees: bool
    # The share of the people whose answer is the others' commonest.
    among_people: float | None


def rows_of(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]


def clear(source: Source, item: Item) -> bool:
    photo = source.photo(item.image_id)
    return is_clear(item.count, item.boxes, photo.width, photo.height)


def among_people(answers: Sequence[str]) -> float:
    """Of equally common answers, the first counts."""
    others = ([*answers[:at], *answers[at + 1 :]] for at in range(len(answers)))
    return fmean(own == Counter(rest).most_common(1)[0][0] for own, rest in zip(answers, others, strict=True))


def judged(rows: Sequence[Row], source: Source) -> list[Judged]:
    items = {(item.image_id, item.category): item for item in source.items}
    return [
        Judged(
            item.count,
            clear(source, item),
            int(row["majority"]) == item.count,
            among_people(row["answers"]) if "answers" in row else None,
        )
        for row in rows
        if (item := items.get((row["image_id"], row["category"])))
    ]


def about_categories(rows: Sequence[Row], source: Source) -> Iterator[Row]:
    """The plain questions that have a number for an answer."""
    named = OTHER_WORDS | {word: item.category for item in source.items for word in item.subject or ()}
    for row in rows:
        asked = PLAIN.fullmatch(row["question"].lower())
        if asked and asked[1] in named and row["answer"].isdigit():
            yield {"image_id": row["image_id"], "category": named[asked[1]], "majority": row["answer"]}


def band(count: int) -> str:
    return str(count) if count < 7 else BANDS[-2] if count < 10 else BANDS[-1]


def agreement(questions: Sequence[Judged]) -> str:
    agreeing = sum(each.agrees for each in questions)
    return f"{agreeing / len(questions):.1%} ({agreeing:,}/{len(questions):,})" if questions else "-"


def table(questions: Sequence[Judged]) -> str:
    columns: dict[str, Callable[[list[Judged]], str]] = {"Agrees with COCO": agreement}
    if all(each.among_people is not None for each in questions):
        columns["One with the other nine"] = lambda some: f"{fmean(each.among_people or 0 for each in some):.1%}"
    columns["Clear items"] = lambda some: agreement([each for each in some if each.is_clear])
    columns["Other items"] = lambda some: agreement([each for each in some if not each.is_clear])
    bands = {name: [each for each in questions if band(each.count) == name] for name in BANDS}
    rows = [
        [name, *(cell(some) for cell in columns.values())]
        for name, some in (bands | {"All": list(questions)}).items()
        if some
    ]
    return tabulate(rows, ["COCO's boxes", *columns], "github", disable_numparse=True)


def weighted(questions: Sequence[Judged], shares: Mapping[int, float]) -> str:
    by_class = defaultdict(list)
    for each in questions:
        by_class[class_of(each.count)].append(each.agrees)
    if not shares.keys() <= by_class.keys():
        return "unknown, since a count has no question"
    return f"{fmean([fmean(by_class[count]) for count in shares], list(shares.values())):.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("answers", type=Path)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("--val", type=Path, help="the annotations whose sample gives the weights")
    parser.add_argument("--val-answers", type=Path, help="separate questions, on the photos of --val")
    options = parser.parse_args()
    if options.val_answers and not options.val:
        parser.error("--val-answers needs --val")
    questions = judged(rows_of(options.answers), read_coco(options.annotations))
    if not questions:
        parser.error(f"no question of {options.answers} is about a box of {options.annotations}")
    print(f"The majority of ten people, on {options.annotations.name}\n\n{table(questions)}\n")
    print(f"Weighted by the paper's shares of counts: {weighted(questions, PAPER_SHARES)}")
    if options.val:
        val = read_coco(options.val)
        sample = k_uniform(val.items, PAPER_K, seed=0)
        shares = Counter(class_of(item.count) for item in sample)
        print(f"Weighted by the sample of {options.val.name}: {weighted(questions, shares)}")
        print(f"Clear items in that sample: {sum(clear(val, item) for item in sample):,} of {len(sample):,}")
    if options.val_answers:
        separate = judged(list(about_categories(rows_of(options.val_answers), val)), val)
        print(f"\nThe answers of {options.val_answers.name}\n\n{table(separate)}")


if __name__ == "__main__":
    main()
