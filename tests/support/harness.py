"""Running lmms-eval: the real command, or its Python API where a test needs many runs."""

import atexit
import json
import os
import re
import subprocess
import sys
import tempfile
from functools import cache
from importlib.metadata import entry_points
from multiprocessing import forkserver, get_context
from pathlib import Path
from unittest.mock import patch

from numhal.errors import NumhalError
from numhal.protocol import suite
from numhal.runs import run_folder

_OWN_SCORE = r"(?!commonest_|.*_stderr).*,none"
BIN = Path(sys.executable).parent
PYTHONPATH = f"{Path(__file__).parents[1]}{os.pathsep}{Path(__file__).parent / 'site'}"
# `datasets` would report each load to its makers' server.
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
# Before any test has changed it.
_ENVIRONMENT = dict(os.environ)


def run(program, *arguments):
    return subprocess.run([BIN / program, *map(str, arguments)], capture_output=True, text=True, timeout=600)


def arguments(model, model_args, tasks="numhal", *more):
    return ["--model", model, "--model_args", model_args, "--tasks", tasks, "--output_path", "out", *more]


def command(*given):
    """`lmms-eval` in a process of its own, forked after its imports. Use `run` where those read the environment."""
    with tempfile.TemporaryDirectory() as scratch:
        logs = Path(scratch, "stdout"), Path(scratch, "stderr")
        words = ["lmms-eval", *map(str, arguments(*given))]
        process = _preloaded().Process(target=_main, args=(words, dict(os.environ), logs))
        process.start()
        process.join(600)
        process.kill()
        return subprocess.CompletedProcess(words, process.exitcode, *(log.read_text() for log in logs))


@cache
def _preloaded():
    forkserver.set_forkserver_preload(["support.preloaded"])
    with patch.dict(os.environ, _ENVIRONMENT, clear=True, PYTHONPATH=PYTHONPATH):
        forkserver.ensure_running()
    return get_context("forkserver")


def _main(words, environment, logs):
    sys.argv = words
    os.environ.clear()
    os.environ.update(environment)
    for stream, log in enumerate(logs, start=1):
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), stream)
    try:
        entry_points(group="console_scripts")["lmms-eval"].load()()
    finally:
        atexit._run_exitfuncs()


def scores(results):
    """The model's own, without standard errors and the commonest answer's."""
    return {
        task: {key[:-5]: value for key, value in values.items() if re.fullmatch(_OWN_SCORE, key)}
        for task, values in results["results"].items()
        if task not in suite.GROUPS
    }


def stored_scores(process):
    """From the results file: the command exits with 0 even after most exceptions."""
    files = sorted(Path("out").rglob("*_results.json"))
    assert process.returncode == 0 and files, process.stdout[-3000:] + process.stderr[-3000:]
    return scores(json.loads(files[-1].read_text()))


@cache
def _task_manager():
    from lmms_eval.tasks import TaskManager

    from numhal.tasks.patches import YAML_FOLDER

    return TaskManager(include_path=str(YAML_FOLDER), include_defaults=False)


def evaluate(*given, **options):
    return scores(results(*given, **options))


def results(model, model_args=None, tasks=("numhal",), **options):
    from lmms_eval.evaluator import simple_evaluate

    return simple_evaluate(model, model_args, tasks=list(tasks), task_manager=_task_manager(), **options)


def babble(*given, **options):
    """Evaluate a random model, whose replies may all be unreadable. They are stored all the same."""
    try:
        evaluate(*given, **options)
    except NumhalError as error:
        assert "replies of this run can be read" in str(error)


def run_folders():
    return sorted(manifest.parent for manifest in Path().rglob(run_folder.MANIFEST))


def stored_replies(folder):
    return {(each.image_id, each.prompt): each.reply for each in run_folder.read_replies(folder)}
