"""What a file's path says of its rows: their partition keys and the name of their source."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from urllib.parse import unquote

from hcrf.data.files import File

_PARTITION = re.compile(r"([^\W\d][\w .-]*)=(.*)")
_NULL = "__HIVE_DEFAULT_PARTITION__"
# The stems that Spark, Hive, Dask, DuckDB and Arrow give to the parts of one table.
_PART = re.compile(r"part[-._]\d.*|data_\d+|\d{6}_\d+|(\d+[-_])*[0-9a-f]{8}(-?[0-9a-f]{4}){6}.*")
_DATE = r"(?<!\d)(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d(?:[T _-]\d[\d:.-]*Z?|\d{4,6})?(?!\d)"
_DATED = re.compile(
    rf"[-_. ]*{_DATE}[-_. ]*|^\d\d[-_.]\d\d[-_.]\d{{4}}$|^(?:night|day|week|run)[-_ ]?\d+$"
)
_FOLDERS = r"/(?:19|20)\d\d/[01]?\d(?:/[0-3]?\d)?(?=/)"  # A year, a month and perhaps a day.
_TIME_KEYS = re.compile(r"(?:year|month|day|hour|night|date|dt|ds|ts)=.*", re.IGNORECASE)


def partitions(file: File) -> dict[str, str | None]:
    """Return the Hive partition keys of a file, which are its folders named `key=value`."""
    found = list(takewhile(bool, map(_PARTITION.fullmatch, reversed(file.path.parent.parts))))
    return {m[1]: None if m[2] == _NULL else unquote(m[2]) for m in reversed(found) if m}


def source_names(files: Sequence[File]) -> list[str]:
    """Name each file by its stem, after as many folders as tell it from its namesakes.

    A part of a table is named by its folder. Dates in the path do not count, so that a source has
    the same name every night.
    """
    paths = [_undated(file) for file in files]
    names: dict[tuple[str, ...], str] = {}
    for depth in range(1, max(map(len, paths), default=0) + 1):
        counts = Counter(path[-depth:] for path in set(paths))
        for path in paths:
            if counts[path[-depth:]] == 1:
                names.setdefault(path, "/".join(path[-depth:]))
    return [names[path] for path in paths]


def night_of(location: str) -> str:
    """Return the dates in a file's path, in a form that sorts by time. It is "" if it has none."""
    path = File(location).path
    steps = [*path.parent.parts, path.stem if re.fullmatch(_DATE, path.stem) else ""]
    dated = [step for step in steps if _TIME_KEYS.fullmatch(step) or _DATED.search(step)]
    text = " ".join([*re.findall(_FOLDERS, str(path)), *dated])
    text = re.sub(r"\b(\d\d)[-_.](\d\d)[-_.](\d{4})\b", r"\3 \2 \1", text)
    return "-".join(number.zfill(4) for number in re.findall(r"\d+", text))


def _undated(file: File) -> tuple[str, ...]:
    path = re.sub(_FOLDERS, "", str(file.path)).split("/")
    folders = [
        _DATED.sub("", name)
        for name in path[:-1]
        if not (_TIME_KEYS.fullmatch(name) or ("=" in name and _DATED.search(name)))
    ]
    stem = file.path.stem
    is_part = _PART.fullmatch(stem) or re.fullmatch(_DATE, stem)
    return tuple(filter(None, [*folders, "" if is_part else stem])) or (stem,)
