"""Collects what the workers did into the outcome of a run."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import pyarrow as pa

from hcrf.data import Plan, Unit
from hcrf.data.tables import listing
from hcrf.drift.sample import DriftSampler
from hcrf.errors import InputError
from hcrf.inference.sightings import Sightings, add_sightings
from hcrf.labelling.manifest import Entry, Manifest
from hcrf.labelling.work import Receipt, count_sources
from hcrf.progress import progress
from hcrf.wide.failures import add_up

Tables = Callable[[], Iterable[pa.Table]]


@dataclass(frozen=True)
class Outcome:
    """The whole output after a run, and the part of it that this run made."""

    manifest: Manifest
    sample: pa.Table
    new_files: Collection[str]  # This run added or replaced the rows of these files.
    rows_reused: int
    read_labelled: Tables
    read_rejects: Tables
    out: str | None = None  # This is the output folder, if there is one.


class FileResults:
    """Adds up the receipts of a run by file. A file with a failed unit is left out entirely."""

    def __init__(self, plan: Plan, files: Iterable[str]) -> None:
        self.entries = {file: Entry("", (), None, {}, [], []) for file in files}
        self.unreadable = dict(plan.unreadable)
        self.rows_reused = 0
        self.pins: Sightings = {}
        self.sampler = DriftSampler()

    def gather(
        self,
        units: list[Unit],
        receipts: Iterator[Receipt],
        fault: Callable[[str], str | None] = lambda file: None,
    ) -> None:
        """Read one receipt for each unit. `fault` may give a reason to leave a file out."""
        done, rows = 0, 0
        with progress("Labelling", sum(unit.size for unit in units)) as report:
            for file, group in groupby(units, lambda unit: unit.file):
                entry, sources, sampler = self.entries[file], Counter[str](), DriftSampler()
                reused, pins = 0, Sightings()
                for unit, receipt in zip(group, receipts, strict=False):
                    if receipt.failure is not None:
                        self.unreadable.setdefault(file, receipt.failure)
                    entry.parts.extend(receipt.parts)
                    entry.rejects.extend(receipt.rejects)
                    entry = replace(
                        entry,
                        header=entry.header or receipt.header,
                        skipped=dict(Counter(entry.skipped) + Counter(receipt.skipped)),
                        damage=entry.damage or receipt.damage,
                        values=add_up(entry.values + receipt.values),
                    )
                    count_sources(sources, receipt.sources)
                    sampler.add(receipt.sample)
                    add_sightings(pins, receipt.pins)
                    count = sum(part.rows for part in receipt.parts)
                    done, rows = done + unit.size, rows + count
                    reused += count * receipt.reused
                    report(done, f"{rows:,} rows")
                if reason := self.unreadable.get(file) or fault(file):
                    self.unreadable[file] = reason
                    del self.entries[file]
                else:
                    self.entries[file] = replace(entry, sources=dict(sources))
                    self.rows_reused += reused
                    add_sightings(self.pins, pins)
                    self.sampler.add(sampler.sample())


def require_some(readable: Iterable[str], unreadable: Iterable[tuple[str, str]]) -> None:
    """Raise an error with the reasons if there are files, but none of them can be read."""
    faults = [f"{file}: {reason}" for file, reason in unreadable]
    if faults and not list(readable):
        raise InputError(listing(faults))
