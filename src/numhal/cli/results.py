"""The subcommands that work on stored replies."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer()

RUN_HELP = "A run folder, a folder above one, or JSONL or CSV files of id and reply, or of image_id and caption."
Runs = Annotated[list[Path], typer.Argument(metavar="RUN...", help=RUN_HELP)]
Data = Annotated[str | None, typer.Option(help="The questions, as in NUMHAL_DATA. A run folder knows its own.")]
Tasks = Annotated[str | None, typer.Option(help="Only these tasks, with commas between.")]
By = Annotated[list[str] | None, typer.Option(metavar="TAG", help="Break the scores down by it. May be repeated.")]
Corrections = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Rows of an item's id and its right count, or none to leave it out.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")]
Results = Annotated[Path, typer.Option(metavar="DIR", help="The folder of submissions.")]


class Tuned(StrEnum):
    yes = "yes"
    no = "no"
    unknown = "unknown"


def _json(result: Any) -> str:
    import msgspec

    return msgspec.json.format(msgspec.json.encode(result)).decode()


@app.command()
def questions(
    replies: Annotated[list[Path] | None, typer.Argument(help="Files of the replies so far.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A new .jsonl or .csv file to write.")] = None,
    data: Data = None,
    tasks: Tasks = None,
    limit: Annotated[int | None, typer.Option(help="Only the first documents of each task.")] = None,
) -> None:
    """Say how many prompts and photos a run takes, or with --out write those that still need a reply."""
    from numhal.reports.questions import count_questions, in_words, write_questions

    if out is None:
        print(*map(in_words, count_questions(replies or (), data=data, tasks=tasks, limit=limit)), sep="\n")
        return
    written = write_questions(out, replies or (), data=data, tasks=tasks, limit=limit)
    print(f"Wrote {written:,} questions to {out}" + ("" if written else ": nothing is left to ask"))


@app.command()
def score(
    paths: Runs,
    data: Data = None,
    tasks: Tasks = None,
    by: By = None,
    corrections: Corrections = None,
    as_json: AsJson = False,
) -> None:
    """Score stored replies, with 95% intervals."""
    from numhal.reports.scoring import score_each_set
    from numhal.reports.text_tables import scores_table

    found = score_each_set(*paths, data=data, tasks=tasks, by=by or (), corrections=corrections)
    print(_json(found if found[1:] else found[0]) if as_json else "\n\n".join(map(scores_table, found)))


@app.command()
def compare(
    a: Annotated[Path, typer.Argument(help="A run folder or a file of replies.")],
    b: Annotated[Path, typer.Argument(help="Another, on the same questions.")],
    data: Data = None,
    tasks: Tasks = None,
    corrections: Corrections = None,
    as_json: AsJson = False,
) -> None:
    """Give the paired differences between two runs, with 95% intervals."""
    from numhal.reports.scoring import compare
    from numhal.reports.text_tables import comparison_table

    print((_json if as_json else comparison_table)(compare(a, b, data=data, tasks=tasks, corrections=corrections)))


@app.command()
def report(
    paths: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="Run folders, folders above them, or files of replies.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path("report.html"),
    data: Data = None,
    tasks: Tasks = None,
    by: By = None,
    corrections: Corrections = None,
) -> None:
    """Write one self-contained page of scores, errors and examples."""
    from numhal.reports.report import write_report

    write_report(*paths, out=out, data=data, tasks=tasks, by=by or (), corrections=corrections)
    print(f"Wrote {out}")


@app.command()
def submit(
    paths: Runs,
    tuned_on_coco: Annotated[
        Tuned, typer.Option(help="Whether COCO was in the model's training data.")
    ] = Tuned.unknown,
    model: Annotated[str | None, typer.Option(help="The name to show. Files of replies need one.")] = None,
    blind: Annotated[bool, typer.Option("--blind", help="Mark files of replies as got without the photos.")] = False,
    results: Results = Path("results"),
    data: Data = None,
    tasks: Tasks = None,
) -> None:
    """Write a whole run as a submission to the leaderboard."""
    from numhal.reports.submit import submit

    folder = submit(
        *paths,
        tuned_on_coco=tuned_on_coco.value,
        model=model,
        blind=blind,
        results=results,
        data=data,
        tasks=tasks,
    )
    print(f"Wrote {folder}. Now run `numhal leaderboard`")


@app.command()
def leaderboard(
    results: Results = Path("results"),
    data: Annotated[list[str] | None, typer.Option(help="A board's built folder. May be repeated.")] = None,
    fetch: Annotated[bool, typer.Option("--fetch", help="Download what boards need.")] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail if anything is wrong or stale.")
    ] = False,
) -> None:
    """Score every submission again from its replies, and write the tables."""
    from numhal.reports.leaderboard import leaderboard

    outcome = leaderboard(results, data=data or (), fetch=fetch, check=check)
    for title in outcome.scored:
        print(f"{'Checked' if check else 'Scored'}: {title}")
    for title in outcome.without_data:
        print(f"No data, so not scored again: {title}. Give --data or --fetch")
