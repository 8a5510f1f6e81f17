"""The `numhal` command. Each subcommand imports what it needs, so that `--help` is instant."""

import io
import os
import signal
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from numhal import __version__
from numhal.builders.detections import DETECTOR, Thresholds
from numhal.cli import results, training
from numhal.cli.options import Images, Out, Seed
from numhal.errors import NumhalError, some_of

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def numhal(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """The benchmark for number hallucination. Score a model with `lmms-eval --model MODEL --tasks numhal`."""


@app.command()
def build(
    out: Out,
    annotations: Annotated[
        str | None,
        typer.Argument(
            help="COCO, YOLO, VOC or Open Images labels, or a table: CSV, xlsx, JSON, Parquet, a datasets folder or "
            "a Hub id. Default: COCO val2014."
        ),
    ] = None,
    images: Images = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=NAME", help="A table's column for the image, answer, question or object. May be repeated."
        ),
    ] = None,
    split: Annotated[str | None, typer.Option(help="A table's split or sheet. Default: test, or the only one.")] = None,
    k: Annotated[
        int | None,
        typer.Option(help="The most items to keep for each category and count. Default: 50, and all of a table's."),
    ] = None,
    seed: Seed = 0,
    pope: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Published POPE files, or their folder. May be repeated.")
    ] = None,
    captions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Reference captions in COCO's format. Default: COCO's, for COCO."),
    ] = None,
    caption_photos: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file of a model's captions, whose photos are to be judged.")
    ] = None,
    anchor: Annotated[
        str | None, typer.Option(help="The category for the co-occurring hit ratios. Default: dining table.")
    ] = None,
) -> None:
    """Build the questions from annotations or a table, as a folder that NUMHAL_DATA can name."""
    from numhal.builders.build import build
    from numhal.builders.summary import summary
    from numhal.runs.caption_files import read_captions

    columns: dict[str, str] = {}
    for written in column or ():
        role, equals, name = written.partition("=")
        if not equals or columns.setdefault(role, name) != name:
            raise NumhalError(f"--column takes each role once, as in answer=n_objects, and not {written!r}")
    ids = [photo for photo, _ in read_captions(caption_photos)] if caption_photos else None
    record = build(
        annotations,
        out=out,
        images=images,
        columns=columns,
        split=split,
        k=k,
        seed=seed,
        pope=pope or (),
        captions=captions,
        caption_photos=ids,
        anchor=anchor,
    )
    print(summary(record))
    print(f"\nWrote {out}")


@app.command()
def scenes(out: Out, count: Annotated[int, typer.Option(help="How many scenes.")] = 120, seed: Seed = 0) -> None:
    """Draw scenes of coloured shapes, as photos and a COCO annotation file."""
    from numhal.builders.scenes import PHOTOS, draw_scenes

    print(f"Wrote {draw_scenes(out, count, seed)} and {count:,} photos in {out / PHOTOS}")


@app.command()
def annotate(
    photos: Annotated[Path, typer.Argument(help="A folder of photos.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new .json file to write.")],
    detector: Annotated[str, typer.Option(metavar="ID", help="A transformers object detector.")] = DETECTOR,
    sure: Annotated[float, typer.Option(help="The score from which a box is counted.")] = Thresholds().sure,
    doubtful: Annotated[
        float, typer.Option(help="The score from which a lesser box voids its count.")
    ] = Thresholds().doubtful,
    device: Annotated[str | None, typer.Option(help="Default: a GPU if there is one.")] = None,
) -> None:
    """Label photos with an object detector, as a COCO file for `numhal build`."""
    thresholds = Thresholds(sure, doubtful)

    from numhal.models.annotate import annotate

    made = annotate(photos, out=out, detector=detector, thresholds=thresholds, device=device)
    print(
        f"Kept {made.counted:,} model-labelled counts in {made.photos:,} photos, and left out {made.in_doubt:,} in "
        f"doubt"
    )
    if made.skipped:
        print(f"Skipped {len(made.skipped):,} unreadable photos: {some_of(made.skipped)}")
    print(f"Wrote {out}")


@app.command()
def push(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A built folder.")],
    repo_id: Annotated[str, typer.Argument(help="The Hub dataset, as owner/name.")],
    public: Annotated[bool, typer.Option("--public", help="Let anybody see it.")] = False,
    coco_photos: Annotated[
        bool, typer.Option("--coco-photos", help="Upload COCO's photos, in place of links.")
    ] = False,
) -> None:
    """Upload a built folder to the Hugging Face Hub, as a private dataset."""
    from numhal.builders.hub import push

    print(f"Pushed {push(folder, repo_id, public=public, coco_photos=coco_photos)}")


app.add_typer(results.app)
app.add_typer(training.app)


def main() -> None:
    # A label that the terminal cannot show must not fail a finished command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Pillow warns of photos that are within our own limit.
    warnings.filterwarnings("ignore", "Image size")
    # A scheduler's stop then removes what is half written. A rank that waits for another could not act on it.
    if "WORLD_SIZE" not in os.environ:
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except (NumhalError, OSError) as error:
        sys.exit(f"numhal: {error}")
    except MemoryError:
        sys.exit("numhal: out of memory")
