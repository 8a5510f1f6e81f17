"""Scripted models. Each means something by a reply, so a test knows the right scores without numhal's readers."""

import random
import re

from support.world import COUNTS, PLURALS

SINGULARS = {**{name: name for name in PLURALS}, **{plural: name for name, plural in PLURALS.items()}}
PROMPTS = {
    "count": r"How many (.+) are there in this picture\? Answer in a single number\.",
    "binary": r"There (?:is (?=1 )|are (?!1 ))(\d+) (.+) in this picture, is that correct\? Answer yes or no\.",
    "open": r"Which object has a larger number in this picture, (.+) or (.+)\? "
    r"If they have the same number, answer same\.",
    "choice": r"Please select the correct option according to the given picture\. "
    r"A\. There are more (.+) than (.+) in this picture\. B\. There are more \2 than \1 in this picture\. "
    r"C\. The number of \1 and \2 are the same in this picture\.",
}


def parse(prompt):
    """The kind of question and what it is about. Any departure from the protocol's wording fails here."""
    for kind, pattern in PROMPTS.items():
        if found := re.fullmatch(pattern, prompt):
            return kind, tuple(int(part) if part.isdigit() else SINGULARS[part] for part in found.groups())
    raise AssertionError(f"not a prompt of the protocol: {prompt!r}")


def larger(one, one_count, other, other_count):
    return "same" if one_count == other_count else one if one_count > other_count else other


def meaning(script, photo, kind, about):
    """What the model means to say. None is a reply that commits to nothing."""
    believed = {name: n + (script == "off_by_one") for name, n in COUNTS[photo].items()}
    if script == "random":
        options = {"count": range(13), "binary": ["yes", "no"]}.get(kind, [*about, "same"])
        return random.Random(repr((photo, kind, about))).choice([*options, *options, None, None])
    if kind == "count":
        return 2 if script == "always_yes" else None if script == "always_a" else believed[about[0]]
    if kind == "binary":
        return "yes" if script == "always_yes" or about[0] == believed[about[1]] else "no"
    return about[0] if script == "always_a" else larger(about[0], believed[about[0]], about[1], believed[about[1]])


def reply(script, photo, prompt):
    kind, about = parse(prompt)
    meant = meaning(script, photo, kind, about)
    if meant is None:
        return "Hard to say."
    short = "ABC"[[*about, "same"].index(meant)] if kind == "choice" else str(meant)
    if script != "verbose":
        return short
    if kind == "count":
        return f"<think>7? 8?</think>I looked twice.\n\nNext to 4 cars I see **{meant}** {PLURALS[about[0]]}."
    return f"<think>A, or no?</think>There are 4 cars and no cats here.\n\nThe answer is: **{short}**."
