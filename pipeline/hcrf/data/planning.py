"""Plans the reading of DATA as units that workers read by themselves."""

import codecs
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from os import PathLike, path
from typing import Any, TypeAlias

import pyarrow as pa
import xxhash

from hcrf.data import files, memory
from hcrf.data.checks import checked
from hcrf.data.columns import unify
from hcrf.data.files import File, reading_errors
from hcrf.data.formats import review_sheet
from hcrf.data.layout import FileLayout, ReadTask, holds_tuples
from hcrf.data.rows import Contents, Piece, Rows
from hcrf.data.values import key
from hcrf.errors import InputError
from hcrf.schemas import Schema, SchemaLike, load_schema
from hcrf.settings.reading import Reading
from hcrf.storage import Location

Data: TypeAlias = Location | pa.Table | Sequence[Location | Mapping[str, Any] | Sequence[Any]]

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
        """All the columns of `Rows.extra`; see `conform`. This reads JSON Lines files through."""
        schemas = []
        for contents, layout in self._inputs:
            schemas.append(layout.extra_schema(contents.schema))
            try:
                with reading_errors(layout.file):
                    schemas.extend(map(layout.extra_schema, (contents.survey or list)()))
            except InputError:
                continue  # Reading the file will report it.
        return unify(schemas)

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
    schema: its options for a source replace those of `reading` in the files of that source.
    """
    sources = Schema() if schema is None else load_schema(schema)
    task = ReadTask(_normalised(reading), labelled, segments, tuple(labels), unit_bytes)
    if isinstance(data, str | PathLike):
        data = [data]
    elif not isinstance(data, pa.Table | pa.RecordBatch | Sequence):
        raise InputError(
            f"Data must be paths, an Arrow table or a list, not {type(data).__name__}."
        )
    opened: list[tuple[str, str | None, Contents]] = []
    unreadable, listed, tasks = [], {}, {memory.NAME: task}
    if _are_locations(data, segments):
        found = files.find(data, skip)  # type: ignore[arg-type]
        for file, stem in zip(found, files.stems(found), strict=True):
            listed[file.location] = file.size
            own = _normalised(replace(reading, **sources.for_source(stem).reading))
            tasks[file.location] = replace(task, reading=own)
            try:
                with reading_errors(file.location):
                    # Each reader is imported only for its own files, to start quickly.
                    reader = import_module(f"hcrf.data.formats.{file.format()}")
                    opened.append((file.location, stem, reader.inspect(file, tasks[file.location])))
            except InputError as error:
                unreadable.append((file.location, str(error).removeprefix(f"{file.location}: ")))
    else:
        opened.append((memory.NAME, None, memory.inspect(data, task)))

    if not unreadable:
        _check_named(task.reading, [contents for _, _, contents in opened])
    opened = [(file, stem, review_sheet.as_tuples(file, c, labelled)) for file, stem, c in opened]
    inputs = _lay_out(opened, task, tasks)
    units = [
        Unit(layout.file, index, piece, layout)
        for contents, layout in inputs
        for index, piece in enumerate(contents.pieces)
    ]
    return Plan(units, unreadable, inputs, listed)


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
    if not isinstance(data, Sequence) or not data:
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


def _check_named(reading: Reading, inputs: list[Contents]) -> None:
    names = dict.fromkeys(name for contents in inputs for name in contents.schema.names)
    for wanted in reading.columns:
        if names and key(wanted) not in map(key, names):
            raise InputError(
                f"An option names the column {wanted!r}, which no file has. "
                f"The columns are: {', '.join(list(names)[:30])}."
            )


def _lay_out(
    opened: list[tuple[str, str | None, Contents]], task: ReadTask, tasks: dict[str, ReadTask]
) -> list[tuple[Contents, FileLayout]]:
    """Spell each header as the model does, else as --rename does, else as most files do."""
    headers = Counter(
        name.strip() for _, _, found in opened if found.headed for name in found.schema.names
    )
    by_use = sorted(headers, key=lambda name: (-headers[name], name))
    spelling: dict[str, str] = {}
    for name in (*task.labels, *task.reading.rename.values(), *by_use):
        spelling.setdefault(key(name), name)
    inputs = []
    for file, stem, found in opened:
        own = {k: spelling[k] for k in map(key, found.schema.names) if k and found.headed}
        renamed = {key(old): new for old, new in tasks[file].reading.rename.items()}
        flat = not holds_tuples(found.schema)
        inputs.append(
            (found, FileLayout(file, tasks[file], flat, found.headed, stem, own | renamed))
        )
    return inputs
