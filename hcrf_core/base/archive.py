"""The container of models, checkpoints and profiles: JSON and arrays, versioned and checksummed.

    "HCRF" | uint32 format version | SHA-256 of the rest | uint32 header size | header | data

The header is JSON; it lists each array's name, type and shape, and the arrays follow in that order.
All numbers are little-endian. Reading never runs code.
"""

import hashlib
import json
import math
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMAT = 2
_MAGIC = b"HCRF"
_PREFIX = struct.Struct("<4sI32s")
_SIZE = struct.Struct("<I")

Arrays = Mapping[str, NDArray[Any]]


class FormatError(ValueError):
    """A stored file cannot be loaded. The message is worded to follow the file's name."""


def dump(kind: str, facts: Mapping[str, Any], arrays: Arrays, version: int = 1) -> bytes:
    """Serialise JSON `facts` and named arrays. `kind` says what the file is, such as "model".

    `version` is the oldest format that has all that the file holds.
    """
    stored = {name: a.astype(a.dtype.newbyteorder("<"), copy=False) for name, a in arrays.items()}
    listing = [(name, array.dtype.str, array.shape) for name, array in stored.items()]
    header = json.dumps({"kind": kind, "facts": facts, "arrays": listing}).encode()
    body = b"".join([_SIZE.pack(len(header)), header, *(a.tobytes() for a in stored.values())])
    return _PREFIX.pack(_MAGIC, version, hashlib.sha256(body).digest()) + body


def load(kind: str, content: bytes) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Return the facts and arrays that `dump` stored, or raise `FormatError`."""
    if not content:
        raise FormatError("is empty")
    if not content.startswith(_MAGIC):
        raise FormatError(f"is not an hcrf {kind}")
    _, version, digest = _PREFIX.unpack(content[: _PREFIX.size].ljust(_PREFIX.size, b"\0"))
    body = memoryview(content)[_PREFIX.size :]
    if version > FORMAT:
        raise FormatError(f"has format {version}, newer than this release's {FORMAT}: upgrade hcrf")
    if version < 1 or hashlib.sha256(body).digest() != digest:
        raise FormatError("is damaged or cut short: its checksum does not match")
    at = _SIZE.size + _SIZE.unpack_from(body)[0]
    header = json.loads(bytes(body[_SIZE.size : at]))
    if header["kind"] != kind:
        raise FormatError(f"is a {header['kind']}, not a {kind}")
    arrays = {}
    for name, dtype, shape in header["arrays"]:
        arrays[name] = np.frombuffer(body, dtype, math.prod(shape), at).reshape(shape).copy()
        at += arrays[name].nbytes
    return header["facts"], arrays
