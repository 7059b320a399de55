"""What JSON and XML documents share: a stream of records, and the choice of their list."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from hcrf.data import records
from hcrf.data.files import File
from hcrf.data.formats.blocks import unpacked_size
from hcrf.data.layout import ReadTask
from hcrf.data.rows import Contents, RawBatch, Reject
from hcrf.errors import InputError

_HEAD_ITEMS, _ITEMS_A_BATCH = 200, 4096
_CLEARLY = 10  # A list clearly holds the records if it is this many times as large as any other.


class Damage(Exception):
    """A fault after which no more can be read. Its arguments are the cause and the text there."""


@dataclass(frozen=True)
class Document:
    """A whole file, as one unit. Its rows are numbered by their place among the records."""

    file: File
    items: Callable[[], Iterator[Any]]
    flat: bool
    labelled: bool

    @property
    def size(self) -> int:
        return unpacked_size(self.file)

    def batches(self) -> Iterator[RawBatch]:
        items, damage, done = self.items(), list[Reject](), 0
        while not damage:
            some = _take(self.file, items, done, _ITEMS_A_BATCH, damage)
            numbers, done = range(done + 1, done + len(some) + 1), done + len(some)
            if not some and not damage:
                return
            kinds = {"flat": self.flat, "labelled": self.labelled}
            yield records.to_batch(self.file.location, numbers, some, **kinds).rejecting(damage)


def _take(
    file: File, items: Iterator[Any], done: int, count: int, damage: list[Reject]
) -> list[Any]:
    """Read up to `count` more items. Damage before the very first makes the file unreadable."""
    some: list[Any] = []
    try:
        some.extend(islice(items, count))
    except Damage as error:
        cause, text = error.args
        if not done and not some:
            raise InputError(f"{file.location}: {cause}") from None
        damage.append(Reject(file.location, done + len(some) + 1, cause, text, ends_file=True))
    return some


def contents_of(
    file: File, items: Callable[[], Iterator[Any]], task: ReadTask, index: Sequence[str] = ()
) -> Contents:
    first = _take(file, items(), 0, _HEAD_ITEMS, [])
    if not first and task.reading.records:
        raise InputError(
            f"{file.location}: there are no records at --records {task.reading.records}."
        )
    flat = records.are_flat(first)
    head = records.to_batch(
        file.location, range(len(first)), first, flat=flat, labelled=task.labelled
    )
    return records.contents_of(head, [Document(file, items, flat, task.labelled)], index)


def clear_choice(file: File, sizes: Mapping[tuple[str, ...], int]) -> tuple[str, ...]:
    """Return the path of the one list that clearly holds the records, given each list's size."""
    paths = sorted(sizes, key=lambda path: -sizes[path])
    if len(paths) > 1 and sizes[paths[0]] < _CLEARLY * sizes[paths[1]]:
        choices = " or ".join(f"--records {'.'.join(path)}" for path in paths[:5])
        raise InputError(f"{file.location}: several lists may hold the records. Add {choices}.")
    return paths[0]
