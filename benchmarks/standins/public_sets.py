"""The four public sets as Parquet files with their columns and sizes, made of any questions and photos."""

import io
from itertools import cycle, islice

import pyarrow as pa
import pyarrow.parquet as pq

from numhal.protocol.public import SETS

SIMPLE, COMPLEX = 22_991, 15_598


def _taken(questions, n):
    return islice(cycle(questions), n)


def countbenchqa(questions):
    """Each of these takes pairs of a question and its answer."""
    return [{"text": f"A caption that says {n}", "question": asked, "number": n} for asked, n in _taken(questions, 491)]


def pixmo(questions):
    numbered = enumerate(_taken(questions, 534))
    return [{"id": at, "question": f"<image>\n{asked}", "answer": str(n)} for at, (asked, n) in numbered]


def tallyqa(simple, complex_):
    easy = [{"question": asked, "answer": str(n), "is_simple": True} for asked, n in _taken(simple, SIMPLE)]
    hard = [{"question": asked, "answer": str(n), "is_simple": False} for asked, n in _taken(complex_, COMPLEX)]
    return [{"qa": [each, *hard[at : at + 1]]} for at, each in enumerate(easy)]


def countqa(questions):
    pairs = list(_taken(questions, 1528))
    return [
        {
            "questions": [asked for asked, _ in pairs[at::1001]],
            "answers": [str(n) for _, n in pairs[at::1001]],
            "objects": [" unaligned"],
            "categories": ["Kitchen & Dining"],
            "is_focused": at % 2 == 0,
        }
        for at in range(1001)
    ]


def publish(hub, name, rows, photo, shards=3):
    """`photo(row)` gives a row's bytes. Row groups have 100 rows, as `datasets` writes them for photos."""
    files, each = {"README.md": b"A card"}, -(-len(rows) // shards)
    for shard in range(shards):
        numbered = list(enumerate(rows))[shard * each : (shard + 1) * each]
        table = pa.Table.from_pylist([{"image": {"bytes": photo(at), "path": "a.jpeg"}, **row} for at, row in numbered])
        pq.write_table(table, buffer := io.BytesIO(), row_group_size=100, use_dictionary=False, compression="none")
        files[f"data/test-{shard:05}-of-{shards:05}.parquet"] = buffer.getvalue()
    files["data/validation-00000-of-00001.parquet"] = b"Another split, which is not to be read"
    hub.add(SETS[name].repo, files, SETS[name].revision)
