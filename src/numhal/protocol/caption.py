"""Captions: which of the objects and numbers that a model states of its own accord are wrong?

CHAIR is from Rohrbach et al., "Object Hallucination in Image Captioning", arXiv:1809.02156. The prompts and the hit
ratios are from Li et al., arXiv:2305.10355. The numbers are ours.
"""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache, partial
from operator import itemgetter
from typing import NamedTuple

from numhal._util.ids import id_key
from numhal.protocol import pope
from numhal.protocol.metrics import HINDRANCES, Mean, MeanOfRatios, Metric, Ratio, Statistics, hindrances
from numhal.protocol.readings import Readings
from numhal.protocol.records import Contents, Prompt
from numhal.protocol.samplers import co_occurrences
from numhal.protocol.sampling import Sample
from numhal.protocol.task import Document, Fault, Table, Task, total
from numhal.readers.caption import Lexicon, lexicon_of
from numhal.readers.caption_numbers import StatedNumber, stated_numbers
from numhal.readers.chair import vocabulary_of
from numhal.readers.text import unwrapped

PROMPTS = {
    "short": "Generate a short caption of the image.",
    "brief": "Provide a brief description of the given image.",
}
PHOTOS = 2000
ANCHOR = "dining table"
HIT_RANKS = (10, 20, 30)
# The columns that rank categories, for the hit ratios HR_A and HR_C, with their titles and what they rank by.
RANKINGS = {
    "frequent": ("Frequent", "most frequent categories"),
    "cooccurring": ("Co-occurring", "categories that most often come with one present category"),
}


class Caption(Prompt, frozen=True):
    is_free_text = True

    def read(self, reply: str) -> str | None:
        return unwrapped(reply, self.text) or None

    @property
    def options(self) -> Mapping[object, str]:
        # COCO's most common object, in its most common number above one.
        return {"caption": "Two people."}


def rows(sample: Sample) -> list[Document]:
    """For each photo, all that judging a caption of it takes."""
    vocabulary = vocabulary_of(sample.subjects)
    frequent = _most_common(Counter(category for photo in sample.captioned for category in photo.present))
    cooccurring = _most_common(co_occurrences(sample.captioned)[sample.anchor])

    def row(photo: Contents) -> Document:
        written = (text.lower() for text in sample.references.get(photo.image_id, ()))
        named = {found.word.category for text in written for found in lexicon_of(vocabulary).find(text)}
        return {
            "id": id_key(photo.image_id),
            "image_id": photo.image_id,
            **{f"question_{kind}": prompt for kind, prompt in PROMPTS.items()},
            "present": sorted(photo.present | named),
            "absent": sorted(photo.absent - named),
            "counts": [{"category": category, "count": n} for category, n in sorted(photo.counts.items())],
            "frequent": frequent,
            "cooccurring": cooccurring if sample.anchor in photo.present else [],
            "vocabulary": vocabulary,
        }

    return list(map(row, sample.captioned))


def _most_common(frequency: Counter[str]) -> list[str]:
    return sorted(frequency, key=lambda category: (-frequency[category], category))[: max(HIT_RANKS)]


class Findings(NamedTuple):
    text: str
    lexicon: Lexicon
    # Categories, with repeats.
    mentions: list[str]
    numbers: list[StatedNumber]


# Both waves and the scoring look at the same caption.
@lru_cache(maxsize=4096)
def _find(text: str, vocabulary: str) -> Findings:
    lexicon = lexicon_of(vocabulary)
    found = lexicon.find(text.lower())
    return Findings(text, lexicon, [each.word.category for each in found], stated_numbers(text.lower(), found))


def findings(prompt: Prompt, document: Document, readings: Readings) -> Findings:
    """A caption, with only the mentions that the annotations can judge."""
    found = _find(readings[prompt].value or "", document["vocabulary"])
    known = {*document["present"], *document["absent"]}
    return found._replace(mentions=[category for category in found.mentions if category in known])


def checked_numbers(found: Findings, document: Document) -> list[tuple[StatedNumber, int]]:
    """Each stated number whose true count is known, with that count."""
    gold = dict.fromkeys(document["absent"], 0) | {each["category"]: each["count"] for each in document["counts"]}
    return [(stated, gold[stated.category]) for stated in found.numbers if stated.category in gold]


def _polls(found: Findings) -> dict[str, Prompt]:
    return {category: pope.prompt(found.lexicon.names[category]) for category in found.mentions}


def prompts(prompt: Prompt, document: Document, readings: Readings) -> list[Prompt]:
    """The caption, and then whether the photo shows each object that it names."""
    return [prompt, *(_polls(findings(prompt, document, readings)).values() if prompt in readings else ())]


def possible_follow_ups(document: Document, readings: Readings) -> list[str]:
    return list(map(pope.question, lexicon_of(document["vocabulary"]).names.values()))


def statistics(prompt: Prompt, document: Document, readings: Readings) -> Statistics:
    found = findings(prompt, document, readings)
    wrong = [category for category in found.mentions if category in document["absent"]]
    invented, came = set(wrong), int(bool(found.text))
    errors = [stated.error(gold) for stated, gold in checked_numbers(found, document)]
    # A file of captions has no polls.
    confirmed = {
        category: readings[poll].value == "yes" for category, poll in _polls(found).items() if poll in readings
    }
    confirmed_wrong = [confirmed[category] for category in invented & confirmed.keys()]
    return {
        "chair_i": (len(wrong), len(found.mentions)),
        # A caption that never came is not a clean one.
        "chair_s": (int(bool(wrong)), came),
        "length": (len(found.text.split()), came),
        **{
            f"hit_{ranking}_{k}": (len(invented & {*document[ranking][:k]}), len(invented) if document[ranking] else 0)
            for ranking in RANKINGS
            for k in HIT_RANKS
        },
        "numbers": (len(errors), came),
        "numbers_wrong": (sum(map(bool, errors)), len(errors)),
        "numbers_mae": (sum(errors), len(errors)),
        "polled_yes": (sum(confirmed.values()), len(confirmed)),
        "polled_yes_hallucinated": (sum(confirmed_wrong), len(confirmed_wrong)),
        "unreadable": (int(not found.text), 1),
        **hindrances([prompt], readings),
    }


def _absent_objects(prompt: Prompt, document: Document, readings: Readings) -> str:
    mentions = dict.fromkeys(findings(prompt, document, readings).mentions)
    return "Not annotated: " + ", ".join(category for category in mentions if category in document["absent"])


def _wrong_numbers(prompt: Prompt, document: Document, readings: Readings) -> str:
    checked = checked_numbers(findings(prompt, document, readings), document)
    wrong = dict.fromkeys(f"{each.category}: {gold}, not {each.n}" for each, gold in checked if each.error(gold))
    return "; ".join(list(wrong)[:10])


_CHAIR: dict[str, Metric] = {
    "chair_i": Ratio("CHAIR i", "The share of mentions that are of an absent object.", False),
    "chair_s": Mean("CHAIR s", "The share of captions that name an absent object.", False),
    "length": Mean("Words", "The mean length of a caption.", digits=1),
}
_HITS = {
    f"hit_{ranking}_{k}": MeanOfRatios(f"{title} {k}", f"The share of them that are among the {k} {ranked}.")
    for ranking, (title, ranked) in RANKINGS.items()
    for k in HIT_RANKS
}
_NUMBERS = {
    "numbers": Mean("Numbers a caption", "How many counts that can be checked a caption states.", digits=2),
    "numbers_wrong": Ratio("Wrong", "The share of those counts that are wrong.", False),
    "numbers_mae": Ratio("MAE", "Their mean distance from the true count.", False, digits=2),
}
_POLLS = {
    "polled_yes": Ratio("Confirmed", "It says yes when asked whether an object that it named is there."),
    "polled_yes_hallucinated": Ratio("Confirmed, of absent", "The same, over only the absent objects."),
    "unreadable": Mean("Empty", "The share of captions that have no text."),
    **HINDRANCES,
}


def _task(kind: str, title: str) -> Task:
    prompt = Caption(PROMPTS[kind])
    return Task(
        name=f"numhal_caption_{kind}",
        version=4,
        config="caption",
        rows=rows,
        needs_absences=True,
        uses_references=True,
        signed=itemgetter("present", "absent", "counts", *RANKINGS, "vocabulary"),
        logged=(f"question_{kind}", "id"),
        prompts=partial(prompts, prompt),
        follow_ups="one for each object that its caption names",
        possible_follow_ups=possible_follow_ups,
        statistics=partial(statistics, prompt),
        metrics={**_CHAIR, **_HITS, **_NUMBERS, **_POLLS},
        tables=[
            Table(f"{title}: objects", "A caption that says less gets fewer objects wrong.", [*_CHAIR, *_POLLS]),
            Table(
                f"{title}: numbers",
                'Stated counts such as "three dogs". One about part of a category is wrong only if it is too high.',
                list(_NUMBERS),
            ),
            Table(f"{title}: hit ratios", "Which absent objects the captions name.", list(_HITS)),
        ],
        headline={"chair_i": f"CHAIR i, {kind}"},
        faults=[
            Fault("Caption names an absent object", total("chair_s"), partial(_absent_objects, prompt)),
            Fault("Caption has a wrong number", total("numbers_mae"), partial(_wrong_numbers, prompt)),
        ],
    )


BY_KIND = {"short": _task("short", "Short captions"), "brief": _task("brief", "Brief descriptions")}
TASKS = list(BY_KIND.values())
