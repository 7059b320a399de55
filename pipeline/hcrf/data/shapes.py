"""The shape of a value: its text, with each run of similar characters written as one symbol.

Output manifests store shapes, and later releases compare new rows with them, so the symbols must
keep their meanings. The CRF has shape attributes of its own, which are fixed by stored models.
"""

import string

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data.arrays import offsets, to_numpy

# The characters that each symbol stands for.
SYMBOLS = {
    "9": string.digits,
    "A": string.ascii_uppercase,
    "a": string.ascii_lowercase,
    " ": string.whitespace,
    **{mark: mark for mark in string.punctuation},
}
NOT_ASCII = "~"

_SYMBOL_OF_BYTE = np.full(256, ord(NOT_ASCII), np.uint8)
for _symbol, _characters in SYMBOLS.items():
    _SYMBOL_OF_BYTE[list(_characters.encode())] = ord(_symbol)


def shapes(texts: pa.StringArray) -> pa.StringArray:
    """Return the shape of each text. `May 24, 2005` has `Aa 9, 9`, and `76 °F` has `9 ~A`.

    No text may be null.
    """
    bounds = offsets(to_numpy(pc.binary_length(texts)))
    _, starts, data = texts.buffers()
    start = int(np.frombuffer(starts, np.int32)[texts.offset]) if len(texts) else 0
    symbols = _SYMBOL_OF_BYTE[np.frombuffer(data or b"", np.uint8, bounds[-1], start)]
    starts_run = np.append(True, symbols[1:] != symbols[:-1])[: len(symbols)]
    starts_run[bounds[bounds < len(symbols)]] = True
    ends = pa.py_buffer(offsets(starts_run)[bounds])
    return pa.StringArray.from_buffers(len(texts), ends, pa.py_buffer(symbols[starts_run]))
