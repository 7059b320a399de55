"""Plans the reading of DATA as units that workers read by themselves."""

import codecs
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from itertools import chain
from os import PathLike, path
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import pyarrow as pa
import xxhash

from hcrf.data import files, limits, memory, naming, records
from hcrf.data.checks import checked
from hcrf.data.columns import unify
from hcrf.data.files import File, reading_errors
from hcrf.data.formats import review_sheet
from hcrf.data.layout import FileLayout, ReadTask, holds_tuples
from hcrf.data.rows import Contents, Piece, RawBatch, Rows
from hcrf.data.values import key
from hcrf.errors import InputError
from hcrf.schemas import Schema, SchemaLike, load_schema
from hcrf.settings.reading import Reading
from hcrf.storage import Location


class ArrowStream(Protocol):
    """A table of Arrow, pandas, Polars, DuckDB or any other library that has this interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Data: TypeAlias = Location | ArrowStream | Sequence[Location | Mapping[str, Any] | Sequence[Any]]

UNIT_BYTES = 16 << 20


@dataclass(frozen=True)
class Unit:
    """A picklable piece of input. It depends on its file alone, never on the workers."""

    file: str
    index: int  # Its position within the file.
    piece: Piece = field(repr=False)
    layout: FileLayout = field(repr=False)

    @property
    def size(self) -> int:
        """Estimated uncompressed bytes."""
        return self.piece.size

    def read(self) -> Iterator[Rows]:
        """Batches in file order; one may hold only rejects. A damaged file raises InputError."""
        with reading_errors(self.file):
            for batch in self.piece.batches():
                for part in batch.split():
                    yield checked(self.layout.rows(part))


@dataclass(frozen=True)
class Plan:
    units: list[Unit]
    unreadable: list[tuple[str, str]]  # Each file, and the reason.
    _inputs: list[tuple[Contents, FileLayout]] = field(repr=False)
    listed: dict[str, int] = field(repr=False)  # Each file's size before it was cut into units.

    @property
    def size(self) -> int:
        """Estimated uncompressed bytes."""
        return sum(unit.size for unit in self.units)

    def extra_schema(self) -> pa.Schema:
        """All the columns of `Rows.extra`; see `conform`. This reads JSON and XML files through."""
        schemas = []
        for contents, layout in self._inputs:
            empty = pa.Table.from_arrays(
                [pa.nulls(0, kind) for kind in contents.schema.types], contents.schema.names
            )
            with suppress(InputError), reading_errors(layout.file):  # Reading it will report that.
                own = layout.extra_schema(RawBatch(empty, np.zeros(0, np.int64)))
                for batch in _later_batches(contents):
                    own = unify([own, layout.extra_schema(batch)])
                    if len(own) > limits.MAX_CARRIED:
                        break
                schemas.append(own)
        return unify(schemas)

    def with_named_sources(self) -> set[str]:
        """Return the files that may have fields from a named source."""
        found = set()
        for contents, layout in self._inputs:
            names = {*map(key, [*contents.schema.names, *layout.partitions])}
            named = "source" in names or layout.task.reading.source_column
            if not layout.raw and (named or contents.growing or layout.flat):
                found.add(layout.file)
        return found

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """A hash of each readable file's content."""
        found = {}
        for contents, layout in self._inputs:
            if layout.file == memory.NAME:
                found[layout.file] = xxhash.xxh3_128_hexdigest(pickle.dumps(contents.pieces))
            else:
                with reading_errors(layout.file):
                    found[layout.file] = File(layout.file).fingerprint()
        return found


def plan(
    data: Data,
    reading: Reading = Reading(),  # noqa: B008
    *,
    labelled: bool,
    segments: bool = False,
    skip: Location | None = None,
    labels: Iterable[str] = (),
    unit_bytes: int = UNIT_BYTES,
    schema: SchemaLike | None = None,
) -> Plan:
    """Find the files of `data`, learn their layouts and cut them into units.

    labelled: read labels, from headers too, and check spans. Otherwise both are ignored.
    segments: the model cuts raw strings, so a column `text` holds them.
    skip: an output folder to leave out where it lies inside `data`.
    labels: the model's field labels. A row of them is a header, and headers take their spelling.
    schema: its labels' `names` are headers that give those labels. Its options for a source
        replace those of `reading` in the files of that source.
    """
    if reading.rename and not labelled:
        raise InputError(
            "--rename gives a header a label in training, so it has no effect here. To fix a "
            "column's label, give it a `pin` in a --schema."
        )
    known = Schema() if schema is None else load_schema(schema)
    headers = {header: name for name, label in known.labels.items() for header in label.names}
    labels = (*labels, *known.labels)
    task = ReadTask(_normalised(reading), labelled, segments, labels, unit_bytes, headers)
    if isinstance(data, str | PathLike):
        data = [data]
    elif not (memory.is_table(data) or isinstance(data, Sequence)):
        raise InputError(f"Data must be paths, a table or a list, not {type(data).__name__}.")
    opened: list[_Opened] = []
    unreadable, listed = [], {}
    if _are_locations(data, segments):
        found = files.find(data, skip)  # type: ignore[arg-type]
        for file, stem in zip(found, naming.source_names(found), strict=True):
            listed[file.location], keys = file.size, naming.partitions(file)
            options = known.for_source(keys.get("source") or stem).reading
            own = replace(task, reading=_normalised(replace(reading, **options)))
            try:
                with reading_errors(file.location):
                    file, format_name = file.identified()
                    # Each reader is imported only for its own files, to start quickly.
                    contents = import_module(f"hcrf.data.formats.{format_name}").inspect(file, own)
                opened.append(_Opened(file.location, stem, keys, own, contents))
            except InputError as error:
                unreadable.append((file.location, str(error).removeprefix(f"{file.location}: ")))
    else:
        opened.append(_Opened(memory.NAME, memory.SOURCE, {}, task, memory.inspect(data, task)))

    if not unreadable:
        _check_named(task.reading, opened)
    opened = [
        o._replace(contents=review_sheet.as_tuples(o.file, o.contents, labelled)) for o in opened
    ]
    inputs = _lay_out(opened, task)
    units = [
        Unit(layout.file, index, piece, layout)
        for contents, layout in inputs
        for index, piece in enumerate(contents.pieces)
    ]
    return Plan(units, unreadable, inputs, listed)


class _Opened(NamedTuple):
    file: str
    stem: str
    partitions: dict[str, str | None]
    task: ReadTask
    contents: Contents

    @property
    def names(self) -> list[str]:
        return [*self.contents.schema.names, *self.contents.paths]


def _later_batches(contents: Contents) -> Iterator[RawBatch]:
    """Yield the batches that may have columns which the schema lacks."""
    return (batch for piece in contents.pieces if contents.growing for batch in piece.batches())


def _normalised(reading: Reading) -> Reading:
    separator = {"\\t": "\t", "tab": "\t"}.get(reading.separator or "", reading.separator)
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise InputError(f"--separator must be one ASCII character or `tab`, not {separator!r}.")
    try:
        "".encode(encoding := codecs.lookup(reading.encoding or "utf-8").name)
    except LookupError:
        raise InputError(f"--encoding {reading.encoding} is not known; try cp1252.") from None
    return replace(reading, separator=separator, encoding=reading.encoding and encoding)


def _are_locations(data: Any, segments: bool) -> bool:
    if memory.is_table(data) or not data:
        return False
    if not segments:
        return all(isinstance(item, str | PathLike) for item in data)
    return all(isinstance(item, PathLike) or _looks_like_location(item) for item in data)


def _looks_like_location(item: Any) -> bool:
    """Tell a list of paths from a list of raw strings."""
    return isinstance(item, str) and (
        item.startswith(("s3://", "gs://", "abfs://", "hdfs://", "file://"))
        or path.exists(path.expanduser(item))
        or item.endswith((*files.FORMATS, *files.COMPRESSIONS, "/*"))
    )


def _check_named(reading: Reading, opened: list[_Opened]) -> None:
    """Refuse an option that names a column which no file has, not even in its last rows."""
    names = dict.fromkeys(name for each in opened for name in (*each.names, *each.partitions))
    later = (records.contents_of(b, ()) for each in opened for b in _later_batches(each.contents))
    missing = {key(name): name for name in reading.columns} if names else {}
    for more in chain([names], ((*c.schema.names, *c.paths) for c in later)):
        paths = [key(name) for name in more]
        missing = {
            k: v for k, v in missing.items() if not any(f"{p}.".startswith(f"{k}.") for p in paths)
        }
        if not missing:
            return
    raise InputError(
        f"An option names the column {next(iter(missing.values()))!r}, which no file has. "
        f"The columns are: {', '.join(list(names)[:30])}."
    )


def _lay_out(opened: list[_Opened], task: ReadTask) -> list[tuple[Contents, FileLayout]]:
    """Spell each header as the model does, else as --rename does, else as most files do."""
    headers = Counter(
        name.strip() for each in opened if each.contents.headed for name in each.names
    )
    by_use = sorted(headers, key=lambda name: (-headers[name], name))
    spelling = {key(name): name for name in task.labels[::-1]}
    for header, label in task.headers.items():
        spelling.setdefault(key(header), label)
    given = dict(spelling)
    for name in (*task.reading.rename.values(), *by_use):
        spelling.setdefault(key(name), name)
    inputs = []
    for each in opened:
        found, reading = each.contents, each.task.reading
        own = given | {k: spelling[k] for k in map(key, each.names) if k} if found.headed else {}
        own |= {key(old): new for old, new in reading.rename.items()}
        flat = not holds_tuples(found.schema)
        layout = FileLayout(each.file, each.task, flat, found.headed, each.stem, own, found.index)
        layout = replace(layout, partitions=each.partitions)
        if flat and task.segments and not task.labelled:
            layout = _with_raw_strings(layout, each.names)
        inputs.append((found, layout))
    return inputs


def _with_raw_strings(layout: FileLayout, names: list[str]) -> FileLayout:
    """The raw strings are in the text column or, without one, in the only column of fields."""
    reading = layout.task.reading
    if {"text", key(reading.text_column or "text")} & set(map(key, names)):
        return replace(layout, raw=True)
    fields = [name for name in names if key(name) not in layout.aside]
    if len(fields) != 1:
        return layout
    task = replace(layout.task, reading=replace(reading, text_column=fields[0]))
    return replace(layout, task=task, raw=True)
