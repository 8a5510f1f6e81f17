"""The dataset card of a built folder."""

import html
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from numhal.builders.sources.source import PhotoFile, Source
from numhal.data.layout import SPLIT, BuildRecord
from numhal.protocol.sampling import ALL

Photos = Collection[PhotoFile]

_PAPER = (
    'Zhang, Zhang and Wan, "Evaluating and Mitigating Number Hallucinations in Large Vision-Language Models: '
    'A Consistency Perspective" (arXiv:2403.01373)'
)
_COCO_CREDIT = (
    "The photos come from [COCO](https://cocodataset.org) (Lin et al., 2014), and each keeps its own Flickr licence. "
    "COCO's annotations are by the COCO Consortium, under CC BY 4.0."
)
_CLAIMS = ("There is 1 {singular} in this picture", "There are {m} {plural} in this picture")
_CLAIM_IN_OWN_WORDS = 'The answer to the question "{own_words}" is {m}'


def inert_markdown(text: object) -> str:
    """Somebody else's text, so that it stays text in Markdown."""
    return re.sub(r"([\\`*_\[\]|!])", r"\\\1", html.escape(" ".join(str(text).split()), quote=False))


def card(record: BuildRecord, source: Source, photos: Photos) -> str:
    judged = f"Captions are judged by {'boxes and reference captions' if record.references else 'boxes only'}."
    beyond = f"The configs `pope_*` and `caption` follow Li et al. (arXiv:2305.10355). {judged}"
    sampling = f"seed {record.seed} and no sampling" if record.k == ALL else f"k = {record.k} and seed {record.seed}"
    claims = [
        *(_CLAIMS if any(item.subject for item in source.items) else ()),
        *([_CLAIM_IN_OWN_WORDS] if any(item.question for item in source.items) else ()),
    ]
    quoted = "".join(f"    {claim}, is that correct? Answer yes or no.\n" for claim in claims)
    return f"""{_header(record.rows, SPLIT)}
# numhal questions

Counting questions for vision-language models, after {_PAPER}. This is not the authors' own sample.
It was built from {inert_markdown(record.provenance.title)} with {sampling}.

{_sizes(record.rows)}
To score a model, set `NUMHAL_DATA` to this dataset and run `lmms-eval --model MODEL --tasks numhal`, or `numhal_all`.
{beyond if source.inventory else ""}

Setting II of `binary` has no column, since it quotes the model's own count m:

{quoted}
{_credit(source, photos, "questions and answers" if record.table else "counts and boxes")}"""


def training_card(method: str, seed: int, rows: Mapping[str, int], source: Source, photos: Photos) -> str:
    return f"""{_header(rows, "train", default=next(iter(rows)))}
# numhal training set

Questions and answers that teach a vision-language model to count, after {_PAPER}.
It was built from {inert_markdown(source.provenance.title)} by the method `{method}` with seed {seed}.

{_sizes(rows)}
To tune a model, run `numhal train --model MODEL --data THIS_FOLDER --out DIR`. For other trainers,
`conversations.json` has the same rows in LLaVA's format.

{_credit(source, photos)}"""


def _header(configs: Iterable[str], split: str, default: str | None = None) -> str:
    from huggingface_hub import DatasetCardData

    listed = [
        {"config_name": config, "data_files": [{"split": split, "path": f"{config}/{split}-*.parquet"}]}
        | ({"default": True} if config == default else {})
        for config in configs
    ]
    about = DatasetCardData(
        pretty_name="numhal",
        license="other",
        task_categories=["visual-question-answering"],
        language=["en"],
        configs=listed,
    )
    return f"---\n{about.to_yaml()}\n---\n"


def _sizes(rows: Mapping[str, int]) -> str:
    return "| Config | Rows |\n|---|---|\n" + "".join(f"| `{config}` | {n:,} |\n" for config, n in rows.items())


def _credit(source: Source, photos: Photos, labels: str = "counts and boxes") -> str:
    about = source.info if isinstance(source.info, dict) else {}
    credit = "".join(
        f"- {field.capitalize()}: {inert_markdown(about[field])}\n"
        for field in ("description", "contributor", "url")
        if about.get(field)
    )
    licenses = Counter(photo.license for photo in photos).most_common()
    shares = "".join(f"| {inert_markdown(name or 'Not stated')} | {n:,} |\n" for name, n in licenses)
    coco = _COCO_CREDIT if any(photo.is_cocos for photo in photos) else ""
    detector = source.labelled_by
    made = (
        f"**The counts are model-labelled**, by {inert_markdown(detector)}, and some are wrong.\n\n" if detector else ""
    )
    return f"""## Credit and licences

{made}The {labels} keep the licence of the annotations that they come from. {coco}

{credit}
| Photo licence | Photos |
|---|---|
{shares}"""
