"""Finding and opening the questions that NUMHAL_DATA names."""

import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from numhal import __version__, protocol
from numhal._util.files import StrPath, write_whole
from numhal._util.hashing import digest
from numhal._util.messages import log
from numhal.builders import scenes
from numhal.builders.build import build
from numhal.builders.sources.coco import read_coco
from numhal.builders.sources.public import commit_of, read_public
from numhal.builders.sources.source import PhotoFile, Source
from numhal.builders.summary import summary
from numhal.data import coco_copy
from numhal.data.benchmark import Benchmark
from numhal.data.cache import cache_root, cached
from numhal.data.hub import HUB_ID, open_hub_dataset
from numhal.data.layout import FORMAT, RECORD
from numhal.data.provenance import Provenance
from numhal.errors import NumhalError
from numhal.protocol import public
from numhal.protocol.count import own_words
from numhal.protocol.records import Item
from numhal.protocol.sampling import ALL

# The name that opens the default data, whichever file NUMHAL_COCO puts in its place.
COCO = "COCO val2014"


def name_of_data(data: StrPath | None) -> str:
    return os.environ.get("NUMHAL_DATA", COCO) if data is None else os.fspath(data)


def open_benchmark(data: StrPath | None = None) -> Benchmark:
    """Open a built folder, a Hub dataset, a public set or `scenes`; by default NUMHAL_DATA's, or else COCO val2014."""
    called = "NUMHAL_DATA" if data is None else "the data"
    if (named := name_of_data(data)) == COCO:
        return Benchmark(built_coco(), COCO)
    if named == "scenes":
        if Path(named, RECORD).exists():
            raise NumhalError(f"{called} is 'scenes', and so is a built folder here: name it as ./scenes, or rename it")
        return Benchmark(_cached_build("scenes", [scenes.VERSION], _build_scenes), named)
    if named.startswith(public.PREFIX):
        return _open_public(named, called)
    folder = Path(named).expanduser()
    if named and folder.is_dir():
        return Benchmark(folder, str(folder.resolve()))
    if folder.is_file():
        raise NumhalError(f"{called} is the file {named}: name the folder that `numhal build` makes of it")
    wrong = f"{called} is {named!r}, which is not a built folder, a Hub dataset or 'scenes'"
    # runs/old with runs/ at hand is a mistyped folder, and must not become somebody's dataset on the Hub.
    if not HUB_ID.fullmatch(named) or ("@" not in named and folder.parent.is_dir()):
        raise NumhalError(wrong)
    try:
        return open_hub_dataset(named)
    except NumhalError as error:
        raise NumhalError(f"{wrong} ({error})") from None


def _open_public(named: str, called: str) -> Benchmark:
    """Without a commit, the one that this cache first saw, so that a set does not change between runs."""
    name, _, commit = named.removeprefix(public.PREFIX).partition("@")
    if name not in public.SETS or not re.fullmatch(r"(?:[0-9a-f]{40})?", commit):
        known = ", ".join(public.PREFIX + each for each in public.SETS)
        raise NumhalError(f"{called} is {named!r}: choose from {known}, each with or without @COMMIT")

    def built(commit: str) -> Path:
        return _cached_build(name, [commit], lambda out: build(read_public(name, commit), out=out))

    def pin(file: Path) -> None:
        # A commit that is refused is not pinned.
        built(found := commit_of(public.SETS[name]))
        write_whole(file, found.encode())

    commit = commit or cached(_pin(name), pin).read_text()
    return Benchmark(built(commit), f"{public.PREFIX}{name}@{commit}")


def open_logged(task: str, questions: Mapping[int, tuple[str, int]]) -> Benchmark:
    """The questions and answers in another tool's log, by row. It has no photos, so those go by their row too."""
    title, checksum = f"the logged questions of {task}", digest(*questions.items())
    source = Source(
        name=task,
        location=title,
        provenance=Provenance("object", title, checksum),
        items=[Item(row, n, question=own_words(text)) for row, (text, n) in questions.items()],
        photo_ids=questions.keys(),
        photo=lambda row: PhotoFile(f"{task}, row {row}"),
        k=ALL,
        is_published=True,
    )
    return Benchmark(
        _cached_build("logged", [task, checksum], lambda out: build(source, out=out)), f"{title} {checksum}"
    )


def is_pinned(named: str) -> bool:
    """Whether this public set has been opened here before."""
    return (cache_root() / _pin(named.removeprefix(public.PREFIX))).exists()


def _pin(name: str) -> str:
    return f"public/{name}.commit"


def built_coco(
    k: int = 50,
    seed: int = 0,
    photo_ids: Sequence[int] | None = None,
    caption_photos: Sequence[str] | None = None,
    boxes_only: bool = False,
) -> Path:
    """The cache's build of COCO val2014, or of some of its photos."""
    source = coco_copy.annotation_file(coco_copy.VAL2014)
    captions = None if boxes_only else coco_copy.reference_captions()

    def make(out: Path) -> None:
        record = build(
            source, out=out, k=k, seed=seed, photo_ids=photo_ids, captions=captions, caption_photos=caption_photos
        )
        if photo_ids is None and caption_photos is None:
            log.info(f"built the questions\n{summary(record)}")

    states = [coco_copy.state_of(file) for file in (source, captions) if file]
    return _cached_build("val2014", [*states, k, seed, photo_ids, caption_photos], make)


def _cached_build(name: str, inputs: list[object], make: Callable[[Path], object]) -> Path:
    """A new or edited task makes it another entry, while jobs that have the old one open can go on."""
    tasks = (file.read_bytes() for file in sorted(Path(protocol.__file__).parent.glob("*.py")))
    return cached(f"built/{__version__}/{name}-{digest(FORMAT, *tasks, *inputs)}", make)


def _build_scenes(out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        drawn = Path(scratch, "scenes")
        source = read_coco(scenes.draw_scenes(drawn))
        provenance = Provenance("scenes", scenes.TITLE, source.provenance.sha256)
        build(replace(source, provenance=provenance), images=drawn / scenes.PHOTOS, out=out)
