"""What a format's reader yields, and what reading gives in the end."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from hcrf.data.arrays import from_numpy

SPAN = pa.struct([("start", pa.int32()), ("end", pa.int32()), ("label", pa.string())])
FIELD = pa.struct(
    {"text": pa.string(), "label": pa.string(), "spans": pa.list_(SPAN), "name": pa.string()}
)
FIELDS = pa.list_(FIELD)

BATCH_ROWS = 32_768
BATCH_BYTES = 16 << 20
CONTENT_LENGTH = 1_000

Record = dict[str, Any]  # A row that has a key for each value, as JSON and XML give it.


@dataclass(frozen=True)
class Reject:
    """A row that cannot be used, with the start of its content."""

    file: str
    row: int
    reason: str
    content: str
    ends_file: bool = False  # Nothing after it could be read.

    def __post_init__(self) -> None:
        for name in ("reason", "content"):
            text = getattr(self, name)[:CONTENT_LENGTH]
            object.__setattr__(self, name, text.encode("utf-8", "backslashreplace").decode())

    def __str__(self) -> str:
        return f"{self.file}, row {self.row}: {self.reason}"


@dataclass(frozen=True)
class Rows:
    """A batch of good rows, and the rows rejected among them."""

    file: str
    numbers: np.ndarray  # int64, from 1: the line, or the row of the spreadsheet or table.
    fields: pa.ListArray  # Of type FIELDS. No list or struct is null; no spans means unknown.
    text: pa.StringArray  # The raw string, or null.
    source: pa.StringArray
    extra: pa.Table  # Columns to carry to the output.
    header: list[str] | None = None  # The names of a flat table's field columns.
    rejects: list[Reject] = field(default_factory=list)
    skipped: Mapping[str, int] = field(default_factory=dict)  # Lines that hold no row, by reason.

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, indices: np.ndarray | Sequence[int]) -> "Rows":
        """The given rows, with all the rejects."""
        indices = np.asarray(indices, np.int64)
        chosen = from_numpy(indices)
        return replace(
            self,
            numbers=self.numbers[indices],
            fields=self.fields.take(chosen),
            text=self.text.take(chosen),
            source=self.source.take(chosen),
            extra=self.extra.take(chosen) if self.extra.num_columns else self.extra,
        )

    def filter(self, mask: np.ndarray | Sequence[bool]) -> "Rows":
        return self.take(np.flatnonzero(mask))


@dataclass(frozen=True)
class RawBatch:
    """Rows as their file gives them, not yet checked: the columns of a table, or else records."""

    table: pa.Table
    numbers: np.ndarray
    rejects: list[Reject] = field(default_factory=list)
    skipped: Mapping[str, int] = field(default_factory=dict)
    records: list[Record] | None = None

    def rejecting(self, more: list[Reject]) -> "RawBatch":
        return replace(self, rejects=sorted(self.rejects + more, key=lambda reject: reject.row))

    def split(self, size: int = BATCH_BYTES) -> Iterator["RawBatch"]:
        """Parts of at most BATCH_ROWS rows and about `size` bytes. The first has the rejects."""
        count = len(self.numbers)
        names = count * sum(map(len, self.table.column_names))  # Each field will repeat its name.
        step = max(1, min(BATCH_ROWS, count * size // (max(self.table.nbytes, names) + 1)))
        for start in range(0, max(count, bool(self.rejects or self.skipped)), step):
            yield RawBatch(
                self.table.slice(start, step),
                self.numbers[start : start + step],
                [] if start else self.rejects,
                {} if start else self.skipped,
                None if self.records is None else self.records[start : start + step],
            )


class Piece(Protocol):
    """A picklable part of a file that can be read by itself."""

    @property
    def size(self) -> int: ...

    def batches(self) -> Iterable[RawBatch]: ...


@dataclass(frozen=True)
class Contents:
    """What planning learns about one file."""

    schema: pa.Schema  # For records, a column of text for each of their outermost keys.
    pieces: Sequence[Piece]
    headed: bool = True  # False if the column names are only positions.
    growing: bool = False  # Whether later rows can have columns that `schema` lacks.
    paths: Sequence[str] = ()  # The names of the values that are nested inside the columns.
    index: Sequence[str] = ()  # The columns in which pandas or R saved a table's index.
