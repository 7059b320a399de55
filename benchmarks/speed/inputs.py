"""Large inputs: real rows drawn at random, with fresh digits and some fresh words."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.corpora import read

_MISSPELT = 0.03  # This share of letters is changed, so about one word in six is new.
_CHUNK = 100_000


def _fresh(texts: pa.StringArray, rng: np.random.Generator, misspelt: float) -> pa.StringArray:
    """Vary the text without moving any character, so that its spans stay valid."""
    _, offsets, data = texts.buffers()
    data = np.frombuffer(data, np.uint8).copy()
    for low, high, share in [("0", "9", 1.0), ("a", "z", misspelt)]:
        at = np.flatnonzero((data >= ord(low)) & (data <= ord(high)))
        at = at[rng.random(len(at)) < share]
        data[at] = rng.integers(ord(low), ord(high) + 1, len(at))
    return pa.StringArray.from_buffers(len(texts), offsets, pa.py_buffer(data))


def make(corpora: Path, corpus: str, rows: int, kind: str, file: Path, seed: int = 0) -> float:
    """Write Parquet of `labelled` tuples, plain `tuples`, or `raw` strings.

    Returns the share of values that repeat an earlier one, among the first million rows.
    """
    real, rng = pa.Table.from_pylist(read(corpora, corpus)), np.random.default_rng(seed)
    misspelt, values, writer = _MISSPELT * (corpus != "weather"), [], None
    for done in range(0, rows, _CHUNK):
        drawn = real.take(rng.integers(len(real), size=min(_CHUNK, rows - done)))
        fields = drawn["fields"].combine_chunks()
        texts = drawn["text"].combine_chunks() if kind == "raw" else fields.values.field("text")
        items = texts = _fresh(texts, rng, misspelt)
        if kind == "labelled":
            names = [member.name for member in fields.type.value_type]
            members = [texts if name == "text" else fields.values.field(name) for name in names]
            items = pa.StructArray.from_arrays(members, names)
        content = (
            {"text": texts}
            if kind == "raw"
            else {"fields": pa.ListArray.from_arrays(fields.offsets, items)}
        )
        table = pa.table({"source": drawn["source"], **content})
        writer = writer or pq.ParquetWriter(file, table.schema)
        writer.write_table(table)
        values += [texts] if done < 1_000_000 else []
    writer.close()
    return 1 - len(pc.unique(pa.chunked_array(values))) / sum(map(len, values))
