"""What a worker does: label one unit of input, or give an older part new columns."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import pyarrow as pa

from hcrf.data import Reject, Rows, Unit
from hcrf.data.arrays import from_numpy, strings
from hcrf.data.sampling import MAX_SOURCES
from hcrf.data.tables import as_table, number
from hcrf.drift.sample import DriftSampler, merge
from hcrf.errors import InputError
from hcrf.inference.labeller import Labeller, Profiles
from hcrf.inference.sightings import Sightings, add_sightings, parse_sightings, sight_pins
from hcrf.labelling.columns import OutputColumns, with_names
from hcrf.labelling.files import Drafts, is_intact, read_arrow, read_parquet, write_arrow
from hcrf.labelling.manifest import DamagedError, Stored, parse_stored
from hcrf.labelling.options import LabelOptions
from hcrf.schemas import Schema
from hcrf.wide.failures import ValueCounts, add_up
from hcrf.wide.formats import Formats
from hcrf_core.base.threads import in_order
from hcrf_core.model import CoreModel

REJECT_SCHEMA = pa.schema(
    {"file": pa.string(), "row": pa.int64(), "reason": pa.string(), "content": pa.string()}
)


@dataclass(frozen=True)
class Job:
    """What all the units of a run share."""

    model: CoreModel
    profiles: Profiles
    options: LabelOptions
    columns: OutputColumns
    schema: Schema
    formats: Formats

    def labeller(self) -> Labeller:
        options = self.options
        return Labeller(
            self.model, self.profiles, options.min_confidence, options.top_k, self.schema
        )


@dataclass
class Receipt:
    """The record of one finished unit. It is stored, so that a rerun can skip the unit."""

    sample: pa.Table
    header: list[str] | None = None
    sources: dict[str, int] = field(default_factory=dict)
    parts: list[Stored] = field(default_factory=list)
    rejects: list[Stored] = field(default_factory=list)
    pins: Sightings = field(default_factory=dict)
    skipped: dict[str, int] = field(default_factory=dict)
    damage: str | None = None  # This says why only the file's first rows could be read.
    values: list[ValueCounts] = field(default_factory=list)
    failure: str | None = None  # This says why the file could not be read to its end.
    reused: bool = False  # An earlier run did the work.


@dataclass(frozen=True)
class UnitTask:
    unit: Unit
    receipt: str  # The receipt is stored here, under a hash of all that decides the result.
    done: bool  # An earlier run has stored the receipt.


def stage(task: UnitTask, job: Job, staging: str) -> Receipt:
    """Write a unit's rows to the staging folder, and then the receipt that lists those files."""
    if task.done and (earlier := _earlier_receipt(task.receipt, staging)):
        return earlier
    with Drafts(staging, job.columns.schema) as good, Drafts(staging, REJECT_SCHEMA) as bad:
        receipt = _label(task.unit, job, good.write, bad.write)
    receipt.parts, receipt.rejects = good.written, bad.written
    if receipt.failure is None:
        write_arrow(task.receipt, receipt.sample, asdict(replace(receipt, sample=None)))
    return receipt


def _earlier_receipt(location: str, staging: str) -> Receipt | None:
    """Read a receipt, unless it or a file that it lists has been lost or damaged."""
    with suppress(DamagedError):
        sample, note = read_arrow(location)
        parts, rejects = parse_stored(note["parts"]), parse_stored(note["rejects"])
        if all(is_intact(f"{staging}/{stored.draft}", stored) for stored in parts + rejects):
            pins = parse_sightings(note.get("pins", {}))
            values = [ValueCounts(**each) for each in note.get("values", [])]
            counts = note["header"], note["sources"], parts, rejects, pins, note.get("skipped", {})
            return Receipt(sample, *counts, note.get("damage"), values, reused=True)
    return None


def label_in_memory(unit: Unit, job: Job) -> tuple[Receipt, list[pa.Table], list[pa.Table]]:
    good: list[pa.Table] = []
    bad: list[pa.Table] = []
    receipt = _label(unit, job, good.append, bad.append)
    receipt.parts, receipt.rejects = ([Stored("", len(t), 0, "") for t in ts] for ts in (good, bad))
    return receipt, good, bad


def _label(
    unit: Unit, job: Job, write: Callable[[pa.Table], None], reject: Callable[[pa.Table], None]
) -> Receipt:
    labeller, values = job.labeller(), list[ValueCounts]()
    sampler, header, damage = DriftSampler(), None, None
    skipped: Counter[str] = Counter()
    sources: Counter[str] = Counter()
    pins: Sightings = {}

    def label(rows: Rows) -> tuple[Rows, pa.Table, pa.Table, list[ValueCounts]]:
        if not len(rows):
            return rows, None, None, []
        labelled = labeller.label(as_table(rows))
        return rows, labelled, *job.columns.join(rows, labelled, job.formats)

    try:
        for rows, labelled, output, counted in in_order(label, unit.read()):
            skipped.update(rows.skipped)
            if rows.rejects:
                damage = next((each.reason for each in rows.rejects if each.ends_file), damage)
                reject(_as_table(rows.rejects))
            if len(rows):
                write(output)
                values = add_up(values + counted)
                sampler.add_rows(rows.file, rows.numbers, rows.source, labelled)
                add_sightings(pins, sight_pins(as_table(rows), job.schema))
                header = header or rows.header
                names, numbers = number(rows.source)
                counts = np.bincount(numbers + 1).tolist()[1:]
                count_sources(sources, dict(zip(names, counts, strict=True)))
    except InputError as error:
        return Receipt(merge([]), failure=str(error).removeprefix(f"{unit.file}: "))
    return Receipt(
        sampler.sample(), header, dict(sources), [], [], pins, dict(skipped), damage, values
    )


def count_sources(total: Counter[str], more: dict[str, int]) -> None:
    """Add up rows by source, for the first MAX_SOURCES sources."""
    for source, count in more.items():
        if source in total or len(total) < MAX_SOURCES:
            total[source] += count


def _as_table(rejects: list[Reject]) -> pa.Table:
    columns = [
        strings([reject.file.encode(errors="backslashreplace").decode() for reject in rejects]),
        from_numpy(np.array([reject.row for reject in rejects], np.int64)),
        strings([reject.reason for reject in rejects]),
        strings([reject.content for reject in rejects]),
    ]
    return pa.Table.from_arrays(columns, schema=REJECT_SCHEMA)


def widen(
    part: tuple[str, list[str] | None],
    before: pa.Schema,
    columns: OutputColumns,
    formats: Formats,
    staging: str,
) -> list[Stored]:
    """Rewrite a part in today's columns. `part` is its location and its input file's header."""
    location, header = part
    with Drafts(staging, columns.schema) as drafts:
        for table in read_parquet(location):
            drafts.write(columns.widen(with_names(table, header), before, formats))
    return drafts.written
