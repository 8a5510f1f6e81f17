"""How a set of questions can be had again by somebody else."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from numhal import caption, count, pope
from numhal.builders import coco_source
from numhal.builders.benchmark import COCO, Benchmark, built_coco, open_benchmark, open_hub_dataset
from numhal.hashing import digest
from numhal.suite import GROUPS, PAPER_TASKS, signature_of, without_version
from numhal.task import Task
from numhal.vocabulary import SYNONYMS

_REFERENCES = Path(coco_source.CAPTIONS).name


class Recipe(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    kind: Literal["coco", "coco-sample", "scenes", "hub", "private"]
    k: int
    seed: int
    # Of a sample: the COCO val2014 photos that have questions.
    photo_ids: tuple[int, ...] = ()
    # A Hub dataset at a commit, or a fingerprint of private questions.
    dataset: str = ""
    # Of COCO: captions are judged without its reference captions.
    boxes_only: bool = False

    @property
    def key(self) -> str:
        """The name of its board's folder."""
        usual = self in (Recipe("coco", 50, 0), Recipe("scenes", 50, 0))
        parts = (self.k, self.seed, self.dataset, *self.photo_ids, *["boxes only"] * self.boxes_only)
        return self.kind if usual else f"{self.kind}-{digest(*parts, length=8)}"

    @property
    def title(self) -> str:
        title = {
            "coco": COCO,
            "coco-sample": f"A sample of {len(self.photo_ids):,} {COCO} photos",
            "scenes": "Drawn scenes",
            "hub": f"Hub dataset {self.dataset}",
            "private": f"Private questions {self.dataset}",
        }[self.kind] + ", boxes-only" * self.boxes_only
        return title if (self.k, self.seed) == (50, 0) else f"{title}, k = {self.k}, seed {self.seed}"


def recipe_of(benchmark: Benchmark, tasks: Collection[Task]) -> Recipe:
    """The paper's tasks follow from the counts alone, and the others also from the build's other photos and options."""
    record, rows = benchmark.record, benchmark.rows(count.TASK.config)
    beyond = any(task not in PAPER_TASKS for task in tasks)
    if benchmark.name == "scenes":
        return Recipe("scenes", record.k, record.seed)
    photos = sorted(set(benchmark.photos if beyond else (row["image_id"] for row in rows)), key=str)
    # LVIS and others annotate COCO's photos with categories of their own.
    is_coco = not record.labelled_by and all(row["category"] in SYNONYMS for row in rows)
    is_coco = is_coco and all(_is_val2014(benchmark.photos.described(photo)) for photo in photos)
    is_usual = not record.custom and (record.references or _REFERENCES).startswith(_REFERENCES)
    if is_coco and (is_usual or not beyond):
        boxes_only = not record.references and any(task in caption.TASKS for task in tasks)
        if record.annotated_photos == coco_source.VAL2014_PHOTOS:
            return Recipe("coco", record.k, record.seed, boxes_only=boxes_only)
        # Sampling from only the photos that were sampled gives the same sample.
        return Recipe("coco-sample", record.k, record.seed, tuple(sorted(map(int, photos))), boxes_only=boxes_only)
    if not Path(benchmark.name).is_absolute():
        return Recipe("hub", record.k, record.seed, dataset=benchmark.name)
    parts: list[object] = [(row["photo"], row["id"], row["answer"]) for row in rows]
    if beyond:
        others = (task for task in GROUPS["numhal_all"] if task not in PAPER_TASKS and task.config in record.rows)
        # A board is known by its questions, under any version of the tasks.
        parts += ["v1:" + without_version(signature_of(task, benchmark.rows(task.config), 0)) for task in others]
    return Recipe("private", record.k, record.seed, dataset=digest(*parts, length=8))


def recipes_of(benchmark: Benchmark) -> set[Recipe]:
    return {recipe_of(benchmark, tasks) for tasks in (PAPER_TASKS, pope.TASKS, caption.TASKS)}


def serves(benchmark: Benchmark, recipe: Recipe, tasks: Collection[Task]) -> bool:
    """A board's build may be an older one, one with other options, or from a copy of COCO that has no captions."""
    if all(task in PAPER_TASKS for task in tasks):
        return True
    has_all = all(task.config in benchmark.record.rows for task in tasks)
    return has_all and (not recipe.kind.startswith("coco") or recipe_of(benchmark, tasks) == recipe)


def _is_val2014(photo: Mapping[str, Any]) -> bool:
    return photo["fingerprint"] == f"coco:{photo['image_id']}" and "/train2014/" not in photo["url"]


def rebuilt(recipe: Recipe, fetch: bool) -> Benchmark | None:
    """The recipe's questions. None if they are private, or would need a download and `fetch` is not set."""
    if recipe == Recipe("scenes", 50, 0):
        return open_benchmark("scenes")
    if recipe.kind == "hub" and fetch:
        return open_hub_dataset(recipe.dataset)
    if recipe.kind.startswith("coco") and (fetch or coco_source.is_at_hand()):
        return Benchmark(
            built_coco(recipe.k, recipe.seed, recipe.photo_ids or None, boxes_only=recipe.boxes_only), recipe.title
        )
    return None
