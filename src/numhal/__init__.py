"""numhal measures number hallucination in vision-language models. Each command is one of these functions."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.5.0"

_HOMES = {
    "build": "builders.build",
    "Thresholds": "builders.detections",
    "push": "builders.hub",
    "draw_scenes": "builders.scenes",
    "build_training": "builders.training_set",
    "NumhalError": "errors",
    "annotate": "models.annotate",
    "train": "models.training.train",
    "leaderboard": "reports.leaderboard",
    "count_questions": "reports.questions",
    "write_questions": "reports.questions",
    "write_report": "reports.report",
    "compare": "reports.scoring",
    "score": "reports.scoring",
    "submit": "reports.submit",
    "Resources": "training_settings",
    "Settings": "training_settings",
}

if TYPE_CHECKING:
    from numhal.builders.build import build as build
    from numhal.builders.detections import Thresholds as Thresholds
    from numhal.builders.hub import push as push
    from numhal.builders.scenes import draw_scenes as draw_scenes
    from numhal.builders.training_set import build_training as build_training
    from numhal.errors import NumhalError as NumhalError
    from numhal.models.annotate import annotate as annotate
    from numhal.models.training.train import train as train
    from numhal.reports.leaderboard import leaderboard as leaderboard
    from numhal.reports.questions import count_questions as count_questions
    from numhal.reports.questions import write_questions as write_questions
    from numhal.reports.report import write_report as write_report
    from numhal.reports.scoring import compare as compare
    from numhal.reports.scoring import score as score
    from numhal.reports.submit import submit as submit
    from numhal.training_settings import Resources as Resources
    from numhal.training_settings import Settings as Settings
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        """Import on first use, since some of them take seconds."""
        if name not in _HOMES:
            raise AttributeError(f"module 'numhal' has no attribute {name!r}")
        return getattr(import_module(f"numhal.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]
