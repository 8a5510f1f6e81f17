"""The dataset card of a built folder."""

import html
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from numhal.builders.layout import BuildRecord

_COCO_CREDIT = (
    "The photos come from [COCO](https://cocodataset.org) (Lin et al., 2014), and each keeps its own Flickr licence. "
    "COCO's annotations are by the COCO Consortium, under CC BY 4.0."
)


def inert_markdown(text: object) -> str:
    """Somebody else's text, so that it stays text in Markdown."""
    return re.sub(r"([\\`*_\[\]|!])", r"\\\1", html.escape(" ".join(str(text).split()), quote=False))


def card(record: BuildRecord, info: Any, licenses: Iterable[str | None], from_coco: bool) -> str:
    configs = "".join(
        f"- config_name: {config}\n  data_files:\n  - split: test\n    path: {config}/test-*.parquet\n"
        for config in record.rows
    )
    sizes = "".join(f"| `{config}` | {rows:,} |\n" for config, rows in record.rows.items())
    about = info if isinstance(info, dict) else {}
    credit = "".join(
        f"- {field.capitalize()}: {inert_markdown(about[field])}\n"
        for field in ("description", "contributor", "url")
        if about.get(field)
    )
    photos = "".join(
        f"| {inert_markdown(name or 'Not stated')} | {n:,} |\n" for name, n in Counter(licenses).most_common()
    )
    return f"""---
pretty_name: numhal
license: other
task_categories:
- visual-question-answering
language:
- en
configs:
{configs}---

# numhal questions

Counting questions for vision-language models, after Zhang, Zhang and Wan, "Evaluating and Mitigating Number
Hallucinations in Large Vision-Language Models: A Consistency Perspective" (arXiv:2403.01373). This is not the authors'
own sample. It was built from {inert_markdown(record.source)} with k = {record.k} and seed {record.seed}.

| Config | Rows |
|---|---|
{sizes}
To score a model, set `NUMHAL_DATA` to this dataset and run `lmms-eval --model MODEL --tasks numhal`.

Setting II of `binary` has no column, since it quotes the model's own count m:

    There is 1 {{singular}} in this picture, is that correct? Answer yes or no.
    There are {{m}} {{plural}} in this picture, is that correct? Answer yes or no.

## Credit and licences

The counts and boxes keep the licence of the annotations that they come from. {_COCO_CREDIT if from_coco else ""}

{credit}
| Photo licence | Photos |
|---|---|
{photos}"""
