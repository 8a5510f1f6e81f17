"""Which of a table's columns hold the image, the answer, the question and the object."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from numhal.builders.sources.table_cells import count_in, text_of
from numhal.builders.sources.table_parts import column_name
from numhal.errors import NumhalError, some_of

# `text` is none of them: in CountBenchQA it is a caption that states the count.
NAMES = {
    "image": "image images file_name file path file_path image_path image_file image_name image_filename img img_path "
    "img_name photo picture",
    "answer": "answer count number gt ground_truth target gt_answer gt_count true_count object_count "
    "multiple_choice_answer label",
    "question": "question query prompt",
    "object": "object object_name object_of_interest category category_name class class_name label",
}
# These serve only where no other column does.
_LAST_RESORTS = ("image_id", "img_id", "image_url", "url")
# Beside a question these may be its kind, such as "hard", and nothing to count.
_VAGUE = ("category", "category_name", "class", "class_name", "label")

# A user's choice of column for some of the roles. An empty name says that no column has that role.
Named = Mapping[str, str]
Cells = Mapping[str, Sequence[Any]]


def named_columns(columns: Mapping[str, str]) -> Named:
    named = {column_name(role): column_name(name) for role, name in columns.items()}
    if unknown := [role for role in named if role not in NAMES]:
        raise NumhalError(f"--column sets the image, answer, question or object, and not {some_of(unknown)}")
    names = [name for name in named.values() if name]
    if len(set(names)) < len(names):
        raise NumhalError("--column gives one column two roles")
    return named


def roles_in(written: Iterable[object], named: Named) -> set[str]:
    """The roles for which this header has a column."""
    header = [column_name(each) for each in written if isinstance(each, str)]
    found = {role for role in NAMES if _called([named.get(role) or "?", *NAMES[role].split()], header)}
    return found | {"image"} if _called(_LAST_RESORTS, header) else found


def image_column(header: Sequence[str], binary: Collection[str], named: Named) -> str:
    """Chosen before any row is read, so that other columns of pictures never are."""
    if unknown := [name for name in named.values() if name and name not in header]:
        raise NumhalError(f"it has no column {some_of(unknown)}, but {some_of(header, 20)}")
    found = _candidates("image", header, named)
    if "image" not in named and "image" not in found:
        free = [name for name in header if name not in named.values()]
        found = [name for name in found if name in binary] or found or [name for name in free if name in binary]
        found = found or _called(_LAST_RESORTS, free)[:1]
    if not found:
        raise _lacking("image", header)
    if len(found) > 1 and "image" not in found:
        raise _ambiguous("image", found)
    return found[0]


def other_columns(cells: Cells, header: Sequence[str], named: Named) -> dict[str, str]:
    """The columns of the answer, and of the question, the object or both."""
    answers, questions, objects = (_candidates(role, cells, named) for role in ("answer", "question", "object"))
    if "label" in cells and "label" not in named.values():
        texts = [text for text in map(text_of, cells["label"]) if text]
        is_answer = 2 * sum(count_in(text) is not None for text in texts) > len(texts) or (
            questions and answers == ["label"]
        )
        other = objects if is_answer else answers
        other[:] = [name for name in other if name != "label"]
    if not answers:
        raise _lacking("answer", header)
    if not questions and not objects:
        raise _lacking("question", header, " or --column object=NAME")
    # Even `answer` does not win by its name: beside `gt`, it is often a model's.
    counting = [name for name in answers if any(count_in(text_of(cell)) is not None for cell in cells[name])]
    roles = {"answer": _agreeing("answer", counting or answers[:1], cells, lambda cell: count_in(text_of(cell)))}
    if questions:
        roles["question"] = "question" if "question" in questions else _agreeing("question", questions, cells, text_of)
        if "question" not in named and roles["question"] != "question":
            _require_questions(roles["question"], cells)
    elif "question" not in named and "object" not in named and objects[0] in _VAGUE:
        _require_no_questions(objects[0], cells)
    if objects:
        is_clear = "object" in objects or (questions and all(map(text_of, cells[roles["question"]])))
        roles["object"] = objects[0] if is_clear else _agreeing("object", objects, cells, text_of)
    return roles


def asks_objects(roles: Mapping[str, str], named: Named) -> bool:
    """Whether a row without a question is asked about its object."""
    return "object" in roles and (
        "question" not in roles or "object" in named or not _called(_VAGUE, [roles["object"]])
    )


def _candidates(role: str, header: Iterable[str], named: Named) -> list[str]:
    if role in named:
        return [name for name in header if name == named[role]]
    return _called(NAMES[role].split(), [name for name in header if name not in named.values()])


def _called(names: Iterable[str], header: Iterable[str]) -> list[str]:
    """In the order of the names, which may be written as `fileName` or `file-name` too."""
    squeezed = [(re.sub(r"[-_.]", "", each), each) for each in header]
    return [each for name in names for short, each in squeezed if each == name or short == name.replace("_", "")]


def _agreeing(role: str, names: list[str], cells: Cells, meaning: Callable[[Any], object]) -> str:
    for other in names[1:]:
        if any(meaning(a) != meaning(b) for a, b in zip(cells[names[0]], cells[other], strict=True)):
            raise _ambiguous(role, names)
    return names[0]


def _require_questions(name: str, cells: Cells) -> None:
    """For a detector, the query or prompt is the object."""
    if all(re.fullmatch(r"[\w-]*(?: [\w-]+){0,2}", text_of(cell), re.ASCII) for cell in cells[name]):
        raise NumhalError(
            f"its column {name!r} may hold objects or questions: say which with --column object={name} or "
            f"--column question={name}"
        )


def _require_no_questions(vague: str, cells: Cells) -> None:
    for name, column in cells.items():
        if any("how many " in cell.lower() for cell in column[:100] if isinstance(cell, str)):
            raise NumhalError(
                f"its column {name!r} has questions: ask them with --column question={name}, or ask about its column "
                f"{vague!r} with --column object={vague}"
            )


def _lacking(role: str, header: Sequence[str], otherwise: str = "") -> NumhalError:
    return NumhalError(
        f"it has no column for the {role} among {some_of((name[:40] for name in header), 20) or 'none'}: "
        f"name one with --column {role}=NAME{otherwise}"
    )


def _ambiguous(role: str, names: list[str]) -> NumhalError:
    options = " or ".join(f"--column {role}={name}" for name in names)
    return NumhalError(f"its columns {some_of(names, 9)} could each be the {role}: say which with {options}")
