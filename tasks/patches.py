"""Every change that numhal makes to lmms-eval, each with its reason.

lmms-eval loads this file on every run, so it imports little. A patch passes a run without our tasks through as it is.
"""

import inspect
import sys
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, wraps
from pathlib import Path
from typing import Any, NamedTuple

from numhal._util.attributes import replaced
from numhal._util.hashing import digest
from numhal._util.secrets import hidden, remember_secrets
from numhal.tasks import command

REQUEST_TYPE = "numhal"
YAML_FOLDER = Path(__file__).parent / "yaml"

# An object, the name of an attribute, and its value for a while.
Change = tuple[Any, str, Any]


class Loaded(NamedTuple):
    model_args: str
    # When loading began, in nanoseconds.
    started: int


_loaded: list[tuple[weakref.ref[Any], Loaded]] = []
# Whether the run that is under way has any of our tasks.
_is_ours = False


def _patch(owner: Any, name: str, patched: Callable[..., Any]) -> None:
    """Have `patched` called in place of a function or a method, with that as its first argument."""
    is_classmethod = isinstance(found := vars(owner)[name], classmethod)
    stock = found.__func__ if is_classmethod else found
    wrapper: Any = wraps(stock)(lambda *arguments, **options: patched(stock, *arguments, **options))
    setattr(owner, name, classmethod(wrapper) if is_classmethod else wrapper)


# Before any task is known


@cache
def on_startup() -> None:
    from lmms_eval.api.model import lmms
    from lmms_eval.tasks import TaskManager

    _patch(TaskManager, "initialize_tasks", _index_our_tasks)
    _patch(lmms, "create_from_arg_string", _note_arguments)


def _index_our_tasks(stock: Any, manager: Any, include_path: Any = None, include_defaults: bool = True) -> Any:
    """lmms-eval has no entry point for tasks."""
    ours = stock(manager, str(YAML_FOLDER), include_defaults=False) if include_defaults else {}
    index = {**ours, **stock(manager, include_path, include_defaults)}
    if "lmms_eval.__main__" in sys.modules or getattr(sys.modules["__main__"], "cli_evaluate", None):
        _on_command()
        # Next the command logs HF_TOKEN, before it has said which tasks it runs.
        begin_run(command.has_our_tasks(command.tasks_in(sys.argv[1:]), index))
    return index


def _note_arguments(stock: Any, kind: Any, arg_string: str, additional_config: Any = None) -> Any:
    """A task is told of --model_args only on the command line, and a run must record them."""
    loaded = Loaded(arg_string, time.time_ns())
    backend = stock(kind, arg_string, additional_config)
    _loaded.append((weakref.ref(backend), loaded))
    return backend


def how_loaded(backend: Any) -> Loaded | None:
    """None for a backend that a program made itself."""
    return next((loaded for known, loaded in _loaded if known() is backend), None)


@cache
def _on_command() -> None:
    """Not on start-up, which comes halfway through the import of the evaluator."""
    _patch(sys.modules["lmms_eval.evaluator"], "simple_evaluate", _fail_loudly)
    _patch(sys.modules["lmms_eval.tasks"].TaskManager, "match_tasks", _refuse_mistyped)


def _fail_loudly(stock: Any, *arguments: Any, **options: Any) -> Any:
    """The command prints any exception, a backend's that cannot load among them, and exits with 0."""
    if not isinstance(options.get("model"), str) or not all(map(options.get, ("cli_args", "task_manager"))):
        return stock(*arguments, **options)
    is_ours = command.has_our_tasks(options["tasks"], options["task_manager"].task_index)
    begin_run(is_ours, options.get("model_args") or "")
    if not is_ours and not options["model"].startswith("numhal_"):
        return stock(*arguments, **options)
    before = len(_loaded)
    with command.exit_on_error(options, has_loaded=lambda: len(_loaded) > before):
        return stock(*arguments, **options)


def _refuse_mistyped(stock: Any, manager: Any, names: list[str]) -> Any:
    """The command would say that it has no such task, and exit with 0."""
    if unknown := [name for name in names if command.is_mistyped(name, manager.task_index)]:
        sys.exit(f"numhal: there is no task {unknown[0]!r}: `lmms-eval --tasks list` shows them all")
    return stock(manager, names)


def begin_run(is_ours: bool, model_args: str = "") -> None:
    """In a run of our tasks, keep secrets out of what lmms-eval writes from here on."""
    global _is_ours
    if _is_ours := is_ours:
        from loguru import logger

        remember_secrets(command.parsed(model_args))
        logger.configure(patcher=_hide_in_log)


def _hide_in_log(record: Any) -> None:
    """Backends log their arguments and their servers' errors, keys included."""
    if _is_ours:
        # We apply or refuse each of those.
        message = record["message"].replace("Unknown model_args ignored", "These model_args are left to numhal")
        record["message"] = hidden(message)


# Once one of our tasks is loaded


@cache
def on_our_task(kind: type, answer: Callable[..., list[str]]) -> None:
    """Given the class of our tasks, and what answers their requests."""
    from lmms_eval import evaluator
    from lmms_eval.api.model import lmms
    from lmms_eval.caching.response_cache import ResponseCache

    def has_ours(tasks: Any) -> bool:
        return any(map(has_ours, tasks.values())) if isinstance(tasks, dict) else isinstance(tasks, kind)

    def note_whose_run(stock: Any, lm: Any, task_dict: Any, *arguments: Any, **options: Any) -> Any:
        """A program may make several runs, and calls `simple_evaluate` under a name that we cannot patch."""
        begin_run(has_ours(task_dict))
        return stock(lm, task_dict, *arguments, **options)

    def cache_by_prompt(stock: Any, store: Any, lm: Any, request_type: str, requests: Any) -> Any:
        """--use_cache knows a request by its row number alone, so ours reach it one prompt at a time instead."""
        return answer(lm, requests, store) if request_type == REQUEST_TYPE else stock(store, lm, request_type, requests)

    def cache_without_secrets(stock: Any, *arguments: Any, **options: Any) -> Any:
        """--use_cache writes --model_args into its file."""
        given = options.get("model_args")
        if isinstance(given, str) and has_ours(options.get("task_dict")) and command.public_text(given) != given:
            options["model_args"] = f"{command.public_text(given)},fingerprint={digest(given)}"
        return stock(*arguments, **options)

    # Setting II depends on the model's own reply, which none of lmms-eval's request types can express for every
    # backend. It hands all requests of a type, from all tasks, to the backend's method of that name.
    setattr(lmms, REQUEST_TYPE, answer)
    _patch(evaluator, "evaluate", note_whose_run)
    _patch(ResponseCache, "execute", cache_by_prompt)
    _patch(ResponseCache, "create", cache_without_secrets)
    _patch(evaluator, "_redact_eval_config_secrets", _results_without_secrets)


def _results_without_secrets(stock: Any, config: Any) -> Any:
    """For the results file, lmms-eval knows a secret only by a few names."""
    if _is_ours and isinstance(config, dict) and isinstance(config.get("model_args"), str):
        config = {**config, "model_args": command.public_text(config["model_args"])}
    return stock(config)


# While a backend answers our prompts


def without_progress_bars(backend: Any) -> list[Change]:
    """A backend would draw a new bar for every call, and the run has one of its own."""

    modules = filter(None, (sys.modules.get(kind.__module__) for kind in type(backend).__mro__))
    bars = ((module, name, vars(module).get(name)) for module in modules for name in ("tqdm", "make_progress"))
    return [(module, name, _disabled(bar)) for module, name, bar in bars if callable(bar)]


@cache
def _disabled(bar: Any) -> Any:
    def call(stock: Any) -> Any:
        return lambda *arguments, **options: stock(*arguments, **{**options, "disable": True})

    # A subclass keeps `tqdm.write`.
    return type("tqdm", (bar,), {"__init__": call(bar.__init__)}) if inspect.isclass(bar) else call(bar)


def for_our_prompts(backend: Any, budget: int) -> list[Change]:
    return [
        # This order goes by a prompt's text, which scatters a photo's questions.
        (backend, "prefix_aware_queue", False),
        # This cache goes by a row's number, which stands for another question in each of our calls.
        (backend, "continual_mode", False),
        # vLLM's takes the larger of its own budget and the request's.
        *[(backend, "max_new_tokens", budget)] * type(backend).__module__.rpartition(".")[2].startswith("vllm"),
    ]


def with_running_budget() -> list[Change]:
    """Under --max_tokens, each request would add up the tokens of all before it."""
    from lmms_eval.models.model_utils import usage_metrics as usage

    stock, total = usage._check_budget, usage.get_running_totals()["total_tokens"]

    def check() -> None:
        nonlocal total
        total += sum(usage._USAGE_HISTORY[-1][f"{kind}_tokens"] for kind in ("input", "output", "reasoning"))
        if total >= usage._BUDGET:
            stock()

    return [] if usage._BUDGET is None else [(usage, "_check_budget", check)]


def with_anthropic_client(backend: Any, library: Any) -> Change:
    """The `claude` backend makes a client of its own in each call, and so has none for us to stand in front of."""
    return sys.modules[type(backend).__module__], "anthropic", library


@contextmanager
def applied(changes: Iterable[Change]) -> Iterator[None]:
    with ExitStack() as stack:
        for change in changes:
            stack.enter_context(replaced(*change))
        yield
