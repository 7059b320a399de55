"""The lean peer: CRFsuite with few features and as little Python around it as we could manage.

Tuples get the first paper's features, and raw strings get words and shapes in a window of two.
Features are byte strings, cached by token and, in tuples, by whole value. The output is only a flat
list of tags and one of their marginals for each row: no fields, spans or offsets.
"""

import re
import sys
from collections.abc import Sequence
from functools import lru_cache

import pyarrow as pa
import pyarrow.parquet as pq
import pycrfsuite

Item = list[bytes]

TOKENS = re.compile(r"[^\W\d_]+|\d+(?:\.\d+)?|\S")
_EDGE = ([], b"<<", b"<", b">", b">>")


@lru_cache(maxsize=1 << 20)
def _paper_features(token: str) -> Item:
    if token[0].isalpha():
        case = "U" if token.isupper() else "C" if token[0].isupper() else "L"
        features = [f"a{len(token)}", f"s{token[0]}", f"w{token.lower()}", case]
    elif token[0].isdigit():
        whole, _, fraction = token.partition(".")
        features = [f"n{len(token)}", f"b{len(whole)}", f"f{token[0]}", f"u{whole[-1]}"]
        features += [f"d{len(fraction)}", f"t{fraction[0]}"] if fraction else []
    else:
        features = [f"y{token}"]
    return [feature.encode() for feature in features]


@lru_cache(maxsize=1 << 20)
def _field_items(value: str) -> list[Item]:
    items = [_paper_features(token) for token in TOKENS.findall(value)]
    return [[*first, b"^"] for first in items[:1]] + items[1:]


@lru_cache(maxsize=1 << 20)
def _window_features(token: str) -> tuple[Item, bytes, bytes, bytes, bytes]:
    """Return a token's own features, and the one that it lends to each of four neighbours."""
    word = token.lower().encode()
    shape = b"9" if token[0].isdigit() else b"X" if token.isupper() else b"x"
    shape = b"T" if token.istitle() else shape
    return [b"w" + word, shape, b"s" + word[-3:]], *(side + word for side in _EDGE[1:])


def items_of(row: str | Sequence[str]) -> list[Item]:
    if not isinstance(row, str):
        return [item for value in row for item in _field_items(value)]
    found = [_EDGE, _EDGE, *map(_window_features, TOKENS.findall(row)), _EDGE, _EDGE]
    windows = zip(found, found[1:], found[2:], found[3:], found[4:], strict=False)
    return [[*own[0], a[1], b[2], c[3], d[4]] for a, b, own, c, d in windows]


def label_row(tagger: pycrfsuite.Tagger, row: str | Sequence[str]) -> tuple[list[str], list[float]]:
    tags = tagger.tag(items_of(row))
    return tags, list(map(tagger.marginal, tags, range(len(tags))))


def fit(file: str, model: str, kind: str) -> None:
    from benchmarks import crfsuite  # Labelling must not pay for importing hcrf.

    trainer = pycrfsuite.Trainer(verbose=False)
    for row in pq.read_table(file).to_pylist():
        values = [field["text"] for field in row["fields"]]
        text = row["text"] if kind == "raw" else " ".join(values)
        bounds = [match.span() for match in TOKENS.finditer(text)]
        items = items_of(text if kind == "raw" else values)
        trainer.append(items, crfsuite.flat_labels(row, text, bounds))
    trainer.set_params({"c1": 0.0, "c2": 0.1, "max_iterations": 50})
    trainer.train(model)


def label(file: str, model: str, out: str) -> None:
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    types = {"tags": pa.list_(pa.string()), "marginals": pa.list_(pa.float32())}
    schema = pa.schema({"source": pa.string(), **types})
    with pq.ParquetWriter(out, schema) as writer:
        for batch in pq.ParquetFile(file).iter_batches(5000):
            rows = batch["text" if "text" in batch.schema.names else "fields"].to_pylist()
            tags, marginals = zip(*(label_row(tagger, row) for row in rows), strict=True)
            writer.write_table(pa.table([batch["source"], tags, marginals], schema=schema))


if __name__ == "__main__":
    import gc

    gc.disable()  # Nothing here makes cycles, and the collector would walk the caches.
    {"fit": fit, "label": label}[sys.argv[1]](*sys.argv[2:])
