"""JSON files: telling lines from a document, and finding the records inside a document."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

from hcrf.data import limits
from hcrf.data.files import File
from hcrf.data.formats import json_lines
from hcrf.data.formats.blocks import HEAD_BYTES, Text
from hcrf.data.formats.items import Damage, clear_choice, contents_of
from hcrf.data.formats.json_stream import JsonStream
from hcrf.data.layout import ReadTask
from hcrf.data.rows import Contents
from hcrf.errors import InputError

Path = tuple[str, ...]

ANY_KEY = "*"
_WRAPPER_DEPTH = 6  # Records are looked for inside at most this many objects.
_WRAPPER_KEYS = 100  # An object with more keys than this holds records or values, and wraps none.


def inspect(file: File, task: ReadTask) -> Contents:
    text, given = Text(file, task.reading.encoding), task.reading.records
    start = text.utf8(next(text.blocks(lambda buffer: (len(buffer), 0), HEAD_BYTES))[0], 1)
    text.require_text(start)
    if given is None and _is_lines(file, start):
        return json_lines.inspect(text, task)
    if given is not None:
        path: Path | None = tuple(name for name in given.split(".") if name)
    else:
        path = () if start.lstrip().startswith(b"[") else _find_records(text)
    items = partial(_whole_object, text) if path is None else partial(_items, text, path)
    return contents_of(file, items, task)


def _is_lines(file: File, start: bytes) -> bool:
    lines = [line for line in json_lines.split_lines(start) if line.strip()][:20]
    values = json_lines.parse_lines("", lines, 1)[1]
    if not lines or any(map(_holds_rows, values)):
        return not lines
    opens_document = b"".join(lines[0].split()) in (b"[", b"{") or (
        lines[0].lstrip()[:1] == b"[" and not values
    )
    if file.suffix in (".json", ""):
        return len(lines) > 1 and 2 * len(values) >= len(lines) and not opens_document
    return not opens_document


def _holds_rows(value: Any) -> bool:
    """Whether a value is a list of rows, as opposed to a row that lists its fields."""
    return isinstance(value, list) and any(
        isinstance(item, list) or (isinstance(item, dict) and "label" not in item) for item in value
    )


def _items(text: Text, path: Path) -> Iterator[Any]:
    """Yield the records at `path` in each of the file's outermost values."""
    stream = JsonStream(text.chunks())
    while stream.peek():
        yield from _items_at(stream, path)


def _items_at(stream: JsonStream, path: Path) -> Iterator[Any]:
    opening = stream.peek()
    if opening == "[":
        for _ in stream.entries():
            yield from _items_at(stream, path) if path else stream.items()
    elif opening == "{" and path:
        for name in stream.entries():
            steps = (name or "").split(".")  # A key may have dots of its own.
            if path[0] == ANY_KEY or tuple(steps) == path[: len(steps)]:
                yield from _items_at(stream, path[1 if path[0] == ANY_KEY else len(steps) :])
            else:
                _measure(stream, (), Counter())
    elif (value := stream.value()) is not None and not path:
        yield value


def _find_records(text: Text) -> Path | None:
    """Return the path of the list of records in a wrapper, or None if it has no such list."""
    stream, sizes = JsonStream(text.chunks()), Counter[Path]()
    with suppress(Damage):  # Reading will report it.
        _measure(stream, (), sizes)
        if stream.peek():
            return ()  # Each of several objects is a record.
    if not sizes or ("fields",) in sizes:
        return None
    path = clear_choice(text.file, sizes)
    # A list that is only a small part of the file belongs to a record.
    return (
        tuple(".".join(path).split("."))
        if 2 * sizes[path] > stream.position or stream.position < 500
        else None
    )


def _measure(stream: JsonStream, path: Path, sizes: Counter[Path]) -> None:
    """Pass over a value, adding up the characters of the objects in each of its lists."""
    opening = stream.peek()
    if opening == "{" and len(path) < _WRAPPER_DEPTH:
        for i, name in enumerate(stream.entries()):
            if i < _WRAPPER_KEYS:
                _measure(stream, (*path, name or ""), sizes)
            else:
                stream.value()
    elif opening == "[":
        for _ in stream.entries():
            start = stream.position
            if isinstance(stream.items()[0], dict):
                sizes[path] += stream.position - start
    else:
        stream.value()


def _whole_object(text: Text) -> Iterator[Any]:
    """Yield the rows of an object that wraps no list of records. It cannot be streamed."""
    whole = JsonStream(text.chunks()).value(limits.FREE_BYTES)
    members = list(whole.values()) if isinstance(whole, dict) else []
    kinds, long = (
        set(map(type, members)),
        [m for m in members if isinstance(m, list) and len(m) > 1],
    )
    if not members or "fields" in whole:
        yield whole
    elif {"columns", "data"} <= whole.keys() and kinds == {list}:  # As pandas' orient="split".
        yield from (
            dict(zip(map(str, whole["columns"]), row, strict=False)) for row in whole["data"]
        )
    elif kinds == {dict} and all(name.isdigit() for name in chain.from_iterable(members)):
        rows = dict.fromkeys(chain.from_iterable(members))  # As pandas writes by default.
        yield from ({name: cells.get(row) for name, cells in whole.items()} for row in rows)
    elif kinds == {dict} and all(name.isdigit() for name in whole):
        yield from members
    elif len(long) == len(members) > 1 and len(set(map(len, long))) == 1:  # A list for each column.
        yield from (dict(zip(whole, row, strict=True)) for row in zip(*members, strict=True))
    elif kinds == {dict} or long:
        name = (
            ANY_KEY
            if kinds == {dict}
            else next(k for k, v in whole.items() if v is max(long, key=len))
        )
        raise InputError(
            f"{text.file.location}: no one list clearly holds the records. Name their path, as in "
            f"--records '{name}', or read the whole file as one record with --records ''."
        )
    else:
        yield whole
