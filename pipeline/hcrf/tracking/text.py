"""Users' names and values, in the forms that MLflow accepts."""

import hashlib
import json
import math
import posixpath
import re
from typing import Any

from hcrf.credentials import redact

MAX_NAME = 250
MAX_VALUE = 6000


def escape_name(name: str) -> str:
    """Return a valid name for a metric, parameter or tag. Different names stay different.

    What MLflow refuses becomes `:XX` per UTF-8 byte. A name that is then too long, or empty,
    ends in `::` and a hash.
    """
    odd_path = posixpath.normpath(name) != name or name.startswith((".", "/"))
    refused = r"[^\w\- ]" if odd_path else r"[^\w\- ./]"
    escaped = re.sub(refused, lambda match: ":" + _utf8(match[0]).hex(":").upper(), name)
    if escaped.strip() and len(escaped) <= MAX_NAME:
        return escaped
    return f"{escaped[:200]}::{hashlib.sha256(_utf8(name)).hexdigest()[:32]}"


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def as_value(value: object) -> str:
    """Return a parameter's or tag's text, without credentials and fit for any database."""
    text = redact(str(value)).encode(errors="backslashreplace").decode().replace("\0", r"\0")
    return text if len(text) <= MAX_VALUE else text[: MAX_VALUE - 1] + "…"


def as_json(value: object) -> bytes:
    text = json.dumps(_plain(value), ensure_ascii=False, default=str)
    return text.encode(errors="backslashreplace")


def _plain(value: Any) -> Any:
    """Convert NumPy's values to Python's, and NaN and infinity, which JSON lacks, to None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
