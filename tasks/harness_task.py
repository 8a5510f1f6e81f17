"""Our tasks as lmms-eval sees them. A document is one request of a type of our own, which `_answer` serves."""

import json
import uuid
from collections import Counter, defaultdict
from copy import deepcopy
from typing import Any

import datasets
import pyarrow as pa
from lmms_eval.api.instance import Instance
from lmms_eval.api.task import ConfigurableTask

from numhal._util.messages import log
from numhal.builders.named_sets import open_benchmark
from numhal.errors import NumhalError, some_of
from numhal.protocol.generation import GREEDY
from numhal.protocol.suite import TASKS
from numhal.tasks import patches, scoring
from numhal.tasks.command import public_text
from numhal.tasks.evaluation import Evaluation, Part

_DEFAULTS = {
    "test_split": "test",
    "output_type": "generate_until",
    "num_fewshot": 0,
    "cluster_key": "image_id",
    # Our readers remove reasoning themselves, also between the two waves of questions.
    "reasoning_tags": "none",
}
# What a YAML file may set. Any other key would be recorded with the results, and do nothing.
_SETTINGS = ("dataset_path", "generation_kwargs", "repeats", "task_alias", "tag", "metadata")


class NumhalTask(ConfigurableTask):
    """Its YAML file names one of our tasks as `numhal_task`, and may name a built set as `dataset_path`."""

    def __init__(self, config: dict[str, Any]) -> None:
        patches.on_our_task(NumhalTask, _answer)
        config = {key: value for key, value in config.items() if key != "class"}
        if (named := config.pop("numhal_task", None)) not in TASKS:
            raise NumhalError(f"the numhal_task of {config['task']} is {named!r}: choose from {', '.join(TASKS)}")
        if unknown := [key for key in config if key not in ("task", *_SETTINGS)]:
            raise NumhalError(f"{config['task']} cannot set {some_of(unknown)}, but only {', '.join(_SETTINGS)}")
        if empty := [key for key, value in config.items() if value is None]:
            raise NumhalError(f"{config['task']} gives no value for {some_of(empty)}")
        self.task = TASKS[named]
        self.evaluations: list[Evaluation] = []
        config |= {
            **_DEFAULTS,
            **dict(zip(("doc_to_text", "doc_to_target"), self.task.logged, strict=True)),
            "dataset_name": self.task.config,
            "metric_list": scoring.metric_list(self.task, lambda: self.part.documents),
            # Without one here, lmms-eval would look for each metric among its own.
            "process_results": scoring.values_of,
            "metadata": {**config.get("metadata", {}), "version": self.task.version},
            # lmms-eval writes --gen_kwargs into this dictionary, which tasks may share.
            "generation_kwargs": deepcopy({**GREEDY, **config.get("generation_kwargs", {})}),
        }
        super().__init__(config=config)

    def download(self, dataset_kwargs: Any = None) -> None:
        data = self.config.dataset_path
        self.benchmark = open_benchmark(self.task.data if data is None else str(data))
        self.documents = self.benchmark.documents(self.task)
        if not self.documents:
            log.warning(f"{self.benchmark.title} has no questions for {self.task.name}, whose scores will be NaN")
        # lmms-eval needs a row even where the task has none, and other columns would only slow it.
        columns = ("id", "image_id", *self.task.logged)
        shown = pa.table({name: [each[name] for each in self.documents] or [None] for name in columns})
        # Without a fingerprint, datasets would pickle the whole table to make one.
        rows = datasets.Dataset(shown.append_column("row", [list(range(len(shown)))]), fingerprint=uuid.uuid4().hex)
        self.dataset = self.dataset_no_image = datasets.DatasetDict(test=rows)

    def build_all_requests(self, *, limit: int | None = None, offset: int = 0, **options: Any) -> None:
        whole = len(self.documents)
        if options.get("system_instruction") or options.get("apply_chat_template"):
            raise NumhalError(
                "the protocol adds nothing to a prompt: leave out --system_instruction and --apply_chat_template"
            )
        if limit == 0 or offset >= len(self.eval_docs):
            raise NumhalError(f"--limit and --offset select none of the {whole:,} rows of {self.task.name}")
        self.part = Part(self.task, offset, self.documents[offset:][:limit], whole)
        # lmms-eval's cache of requests goes by a task's name, and would serve another dataset's.
        super().build_all_requests(limit=limit, offset=offset, **{**options, "cache_requests": False})

    def construct_requests(self, doc_id: int, ctx: str, **kwargs: Any) -> Instance:
        return Instance(patches.REQUEST_TYPE, (ctx, self.config.generation_kwargs, self), idx=0, **kwargs)

    def process_results(self, doc: Any, results: list[Any], full_docs: Any = None) -> dict[str, scoring.Value]:
        document = self.documents[doc["row"]] if self.documents else None
        # With --repeats, the first is scored.
        result = results[0][0] if isinstance(results[0], list) else results[0]
        labels = self.benchmark.record.labels(self.task)
        return scoring.values_of(self.task, document, result, len(self.documents), labels)

    def override_metric(self, metric_name: str) -> None:
        """Score even under --predict_only: it costs nothing, and keeps the signature with the replies."""

    def aggregation(self) -> dict[str, Any]:
        # Only now is the run over: a kill during a later task, or during scoring, leaves it to resume.
        while self.evaluations:
            self.evaluations.pop().finish()
        return super().aggregation()


def _answer(model: Any, requests: list[Instance], cache: Any = None) -> list[str]:
    """Each request's prompts and replies, as JSON."""
    tasks: list[NumhalTask] = list(dict.fromkeys(request.args[2] for request in requests))
    # Tasks share a reply only on the same data and under the same settings, and each of --repeats is a run of its own.
    alike = defaultdict(list)
    for task in tasks:
        for repeat in range(task.config.repeats):
            alike[json.dumps(task.config.generation_kwargs, sort_keys=True), repeat, task.benchmark.name].append(task)
    patches.begin_run(True, loaded.model_args if (loaded := patches.how_loaded(model)) else "")
    # The command prints these above its table.
    if (command_line := tasks[0].args) is not None:
        command_line.model_args = public_text(command_line.model_args)
    for (generation, repeat, _), members in alike.items():
        first, parts = members[0], [task.part for task in members]
        evaluation = Evaluation(model, first.benchmark, parts, json.loads(generation), repeat, first.args, cache)
        evaluation.run()
        for task in members:
            task.evaluations.append(evaluation)
    seen: Counter[int] = Counter()
    results = []
    for request in requests:
        task = request.args[2]
        if request.metadata.get("__padding_only__") or not task.documents:
            results.append("{}")
            continue
        document = task.documents[request.doc_id]
        readings = task.evaluations[seen[id(request)]].readings[document["image_id"]]
        seen[id(request)] += 1
        results.append(scoring.result_of(task.task, document, readings))
    return results
