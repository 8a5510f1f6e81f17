"""How a set of questions can be had again by somebody else."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from numhal._util.hashing import digest
from numhal.builders import scenes
from numhal.builders.named_sets import built_coco, is_pinned, open_benchmark
from numhal.builders.sample import NothingToCount
from numhal.data import coco_copy
from numhal.data.benchmark import Benchmark
from numhal.data.hub import open_hub_dataset
from numhal.data.provenance import COCO, COCO_CAPTIONS
from numhal.protocol import caption, count, pope, public, zero
from numhal.protocol.sampling import with_sampling
from numhal.protocol.signatures import signature_of, without_version
from numhal.protocol.suite import PAPER_TASKS
from numhal.protocol.task import Task
from numhal.readers.vocabulary import SYNONYMS

# The tasks whose gold goes into the name of a board beyond the paper's. Another one here would rename those boards.
_POLLS = [*pope.BY_SAMPLER.values(), *zero.TASKS]
_PUBLIC_TITLES = {public.PREFIX + name: each.title for name, each in public.SETS.items()}
# The gold of the published sample of 450 photos, for the paper's tasks, with polls, and with captions.
_PUBLISHED_SAMPLE = {"6f01f2ef", "477aa9c4", "7f5b9662"}


class Recipe(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    kind: Literal["coco", "coco-sample", "scenes", "hub", "public", "private"]
    k: int
    seed: int
    # Of a sample: the COCO val2014 photos that have questions.
    photo_ids: tuple[int, ...] = ()
    # A Hub dataset at a commit, a public set's name, or a fingerprint of private questions.
    dataset: str = ""
    # Of COCO: captions are judged without its reference captions.
    boxes_only: bool = False
    # Of COCO's photos: a fingerprint of the gold, where that is not known to be COCO's.
    labels: str = ""

    @property
    def key(self) -> str:
        """The name of its board's folder."""
        usual = self in (Recipe("coco", 50, 0), Recipe("scenes", 50, 0))
        parts = (self.k, self.seed, self.dataset, *self.photo_ids, *["boxes only"] * self.boxes_only)
        parts += (self.labels,) if self.labels else ()
        return self.kind if usual else f"{self.kind}-{digest(*parts, length=8)}"

    @property
    def title(self) -> str:
        photos = f"photos with unverified labels {self.labels}" if self.labels else f"{COCO} photos"
        title = {
            "coco": f"{coco_copy.VAL2014_PHOTOS:,} {photos}" if self.labels else COCO,
            "coco-sample": f"A sample of {len(self.photo_ids):,} {photos}",
            "scenes": scenes.TITLE,
            "hub": f"Hub dataset {self.dataset}",
            "public": _PUBLIC_TITLES.get(self.dataset, self.dataset),
            "private": f"Private questions {self.dataset}",
        }[self.kind] + ", boxes-only" * self.boxes_only
        return with_sampling(title, self.k, self.seed)


def recipe_of(benchmark: Benchmark, tasks: Collection[Task]) -> Recipe:
    """The paper's tasks follow from the counts alone, and the others also from the build's other photos and options."""
    record = benchmark.record
    if record.provenance.kind == "scenes":
        return Recipe("scenes", record.k, record.seed)
    if record.provenance.kind == "public":
        return Recipe("public", record.k, record.seed, dataset=record.source)
    coco = _as_coco(benchmark, tasks)
    if coco and (_is_official(benchmark, tasks) or coco.labels in _PUBLISHED_SAMPLE):
        return replace(coco, labels="")
    if benchmark.on_hub:
        return Recipe("hub", record.k, record.seed, dataset=benchmark.name)
    if coco:
        return coco
    parts: list[object] = [(row["photo"], row["id"], row["answer"]) for row in benchmark.documents(count.TASK)]
    if _go_beyond(tasks):
        others = filter(benchmark.serves, (*_POLLS, *caption.TASKS))
        parts += ["v1:" + _questions(benchmark, task) for task in others]
    return Recipe("private", record.k, record.seed, dataset=digest(*parts, length=8))


def recipes_for(benchmark: Benchmark, tasks: Collection[Task]) -> set[Recipe]:
    """Every board where a run of these questions may lie. Up to 0.3.0, any labels on COCO's photos were COCO's."""
    coco = _as_coco(benchmark, tasks)
    return {recipe_of(benchmark, tasks), *((coco, replace(coco, labels="")) if coco else ())}


def recipes_of(benchmark: Benchmark) -> set[Recipe]:
    return {each for tasks in (PAPER_TASKS, _POLLS, caption.TASKS) for each in recipes_for(benchmark, tasks)}


def serves(benchmark: Benchmark, recipe: Recipe, tasks: Collection[Task]) -> bool:
    """A board's build may be an older one, one with other options, or from a copy of COCO with other labels."""
    has_all = all(map(benchmark.serves, tasks))
    return has_all and (not recipe.kind.startswith("coco") or recipe in recipes_for(benchmark, tasks))


def _as_coco(benchmark: Benchmark, tasks: Collection[Task]) -> Recipe | None:
    """How COCO's own files would give these questions, if the labels are the same."""
    record, rows = benchmark.record, benchmark.documents(count.TASK)
    # LVIS and others annotate COCO's photos with categories of their own.
    if (
        record.labelled_by
        or any(row["category"] not in SYNONYMS for row in rows)
        or (_go_beyond(tasks) and record.custom)
    ):
        return None
    photos = set(benchmark.photos if _go_beyond(tasks) else (row["image_id"] for row in rows))
    if not all(_is_val2014(benchmark.photos.described(photo)) for photo in photos):
        return None
    golden = [count.TASK, *_POLLS * _go_beyond(tasks), *caption.TASKS[:1] * _has_captions(tasks)]
    labels = digest(*(_questions(benchmark, task) for task in golden if benchmark.serves(task)), length=8)
    whole = Recipe(
        "coco", record.k, record.seed, boxes_only=_has_captions(tasks) and not record.references, labels=labels
    )
    if record.annotated_photos == coco_copy.VAL2014_PHOTOS:
        return whole
    # Sampling from only the photos that were sampled gives the same sample.
    return replace(whole, kind="coco-sample", photo_ids=tuple(sorted(map(int, photos))))


def _is_official(benchmark: Benchmark, tasks: Collection[Task]) -> bool:
    judged_by_references = _has_captions(tasks) and benchmark.record.references
    return benchmark.record.provenance.is_official(COCO) and (
        not judged_by_references or _has_official_references(benchmark)
    )


def _has_official_references(benchmark: Benchmark) -> bool:
    references = benchmark.record.references_provenance
    return references is not None and references.is_official(COCO_CAPTIONS)


def _go_beyond(tasks: Collection[Task]) -> bool:
    return any(task.base not in PAPER_TASKS for task in tasks)


def _has_captions(tasks: Collection[Task]) -> bool:
    return any(task.uses_references for task in tasks)


def _questions(benchmark: Benchmark, task: Task) -> str:
    """A board is known by its questions, under any version of the tasks."""
    return without_version(signature_of(task, benchmark.documents(task), 0))


def _is_val2014(photo: Mapping[str, Any]) -> bool:
    return photo["fingerprint"] == f"coco:{photo['image_id']}" and "/train2014/" not in photo["url"]


def rebuilt(recipe: Recipe, fetch: bool) -> Benchmark | None:
    """The recipe's questions. None if they are private, or would need a download and `fetch` is not set.

    COCO's are built from the copy at hand, whose labels may be other ones.
    """
    if recipe == Recipe("scenes", 50, 0):
        return open_benchmark("scenes")
    if recipe.kind == "public" and recipe.dataset in _PUBLIC_TITLES and (fetch or is_pinned(recipe.dataset)):
        return open_benchmark(recipe.dataset)
    if recipe.kind == "hub" and fetch:
        return open_hub_dataset(recipe.dataset)
    if recipe.kind.startswith("coco") and (fetch or coco_copy.is_at_hand()):
        with suppress(NothingToCount):
            folder = built_coco(recipe.k, recipe.seed, recipe.photo_ids or None, boxes_only=recipe.boxes_only)
            return Benchmark(folder, recipe.title)
    return None
