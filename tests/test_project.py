"""The manual and the package's metadata agree with the code."""

import configparser
import re
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from typer.main import get_command

from numhal.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "results/README.md"]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"


def test_every_command_and_option_is_in_the_manual():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    named = {
        word
        for name, command in get_command(app).commands.items()
        for word in (f"numhal {name}", *(each for option in command.params for each in option.opts if "--" in each))
    }
    assert {word for word in named if not re.search(rf"{word}(?![\w-])", manual)} == set()


def test_each_requirement_has_a_lower_bound_and_a_tested_version_within_its_range():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    tested = dict(re.findall(r"(?m)^(\S+)==(\S+)", (ROOT / "constraints.txt").read_text()))
    for needed in map(Requirement, setup["options"]["install_requires"].strip().splitlines()):
        assert ">=" in str(needed) and tested[needed.name] in needed.specifier
