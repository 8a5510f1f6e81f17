"""Opening a built set that is on the Hugging Face Hub."""

import re
from pathlib import Path

from numhal.data.benchmark import Benchmark, read_record
from numhal.data.hub_errors import hub_errors
from numhal.data.layout import RECORD
from numhal.errors import NumhalError, some_of

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(?:@.+)?")


def open_hub_dataset(name: str) -> Benchmark:
    from huggingface_hub import hf_hub_download, snapshot_download

    repo, _, revision = name.partition("@")
    with hub_errors(f"cannot get {name} from the Hub"):
        # Fails at once on a dataset that is not ours, before its gigabytes are fetched.
        hf_hub_download(repo, RECORD, repo_type="dataset", revision=revision or None)
        snapshot = Path(snapshot_download(repo, repo_type="dataset", revision=revision or None))
    # The client gives what its cache holds when the Hub stops answering.
    if lacking := [config for config in read_record(snapshot).rows if not (snapshot / config).is_dir()]:
        raise NumhalError(f"cannot get all of {name} from the Hub: {some_of(lacking)} did not come")
    # The folder is named after the commit, which pins the questions for those who score the run later.
    return Benchmark(snapshot, f"{repo}@{snapshot.name}", on_hub=True)
