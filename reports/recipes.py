"""How a set of questions can be had again by somebody else."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from numhal import count
from numhal.builders import coco_source
from numhal.builders.benchmark import COCO, Benchmark, built_coco, open_benchmark, open_hub_dataset
from numhal.hashing import digest
from numhal.vocabulary import SYNONYMS


class Recipe(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    kind: Literal["coco", "coco-sample", "scenes", "hub", "private"]
    k: int
    seed: int
    # Of a sample: the COCO val2014 photos that have questions.
    photo_ids: tuple[int, ...] = ()
    # A Hub dataset at a commit, or a fingerprint of private questions.
    dataset: str = ""

    @property
    def key(self) -> str:
        """The name of its board's folder."""
        usual = self in (Recipe("coco", 50, 0), Recipe("scenes", 50, 0))
        return (
            self.kind if usual else f"{self.kind}-{digest(self.k, self.seed, self.dataset, *self.photo_ids, length=8)}"
        )

    @property
    def title(self) -> str:
        title = {
            "coco": COCO,
            "coco-sample": f"A sample of {len(self.photo_ids):,} {COCO} photos",
            "scenes": "Drawn scenes",
            "hub": f"Hub dataset {self.dataset}",
            "private": f"Private questions {self.dataset}",
        }[self.kind]
        return title if (self.k, self.seed) == (50, 0) else f"{title}, k = {self.k}, seed {self.seed}"


def recipe_of(benchmark: Benchmark) -> Recipe:
    record, rows = benchmark.record, benchmark.rows(count.TASK.config)
    if benchmark.name == "scenes":
        return Recipe("scenes", record.k, record.seed)
    # LVIS and others annotate COCO's photos with categories of their own.
    is_coco = all(row["category"] in SYNONYMS and row["photo"] == f"coco:{row['image_id']}" for row in rows)
    if is_coco and not any("/train2014/" in benchmark.photos.described(photo)["url"] for photo in benchmark.photos):
        if record.annotated_photos == coco_source.VAL2014_PHOTOS:
            return Recipe("coco", record.k, record.seed)
        # Sampling from only the photos that were sampled gives the same sample.
        return Recipe("coco-sample", record.k, record.seed, photo_ids=tuple(sorted(map(int, benchmark.photos))))
    if not Path(benchmark.name).is_absolute():
        return Recipe("hub", record.k, record.seed, dataset=benchmark.name)
    return Recipe(
        "private",
        record.k,
        record.seed,
        dataset=digest(*((row["photo"], row["id"], row["answer"]) for row in rows), length=8),
    )


def rebuilt(recipe: Recipe, fetch: bool) -> Benchmark | None:
    """The recipe's questions. None if they are private, or would need a download and `fetch` is not set."""
    if recipe == Recipe("scenes", 50, 0):
        return open_benchmark("scenes")
    if recipe.kind == "hub" and fetch:
        return open_hub_dataset(recipe.dataset)
    if recipe.kind.startswith("coco") and (fetch or coco_source.is_at_hand()):
        return Benchmark(built_coco(recipe.k, recipe.seed, recipe.photo_ids or None), recipe.title)
    return None
