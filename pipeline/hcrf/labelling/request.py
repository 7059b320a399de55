"""What a run was asked to do, and the steps that are the same with an output folder or without."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from typing import Any

import pyarrow as pa
import xxhash

from hcrf.cluster import Cluster
from hcrf.data import Plan, Unit
from hcrf.data.tables import listing
from hcrf.drift.description import describe
from hcrf.drift.sample import merge
from hcrf.errors import InputError
from hcrf.inference.labeller import Labeller, Profiles
from hcrf.inference.model import Model
from hcrf.labelling.columns import OutputColumns
from hcrf.labelling.manifest import Entry, Manifest
from hcrf.labelling.profiles import profile_sources
from hcrf.labelling.work import Job, Receipt, count_sources
from hcrf.progress import progress
from hcrf.settings.reading import Reading
from hcrf.tracking.text import redact


def digest(*values: Any) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True).encode())


@dataclass(frozen=True)
class Request:
    plan: Plan
    model: Model
    reading: Reading
    independent: bool
    min_confidence: float
    top_k: int
    wide: bool

    @property
    def settings(self) -> dict[str, Any]:
        """The options that decide the result, where they differ from their defaults."""
        own = {name: getattr(self, name) for name in ("independent", "min_confidence", "wide")}
        given = {name: value for name, value in own.items() if value}
        given |= {"top_k": self.top_k} if self.top_k > 1 else {}
        usual = asdict(Reading())
        given |= {k: v for k, v in asdict(self.reading).items() if v != usual[k]}
        return dict(json.loads(json.dumps(given)))

    def fingerprints(self) -> dict[str, str]:
        """Each file's content and how it is read: a namesake's arrival changes a table's source."""
        read_as = defaultdict(list)
        for unit in self.plan.units:
            read_as[unit.file].append((unit.size, unit.layout.flat and unit.layout.stem))
        return {f: digest(content, read_as[f]) for f, content in self.plan.fingerprints.items()}

    def tables(self) -> set[str]:
        """The files whose columns are fields."""
        return {
            layout.file
            for contents, layout in self.plan._inputs
            if layout.flat and layout.roles(contents.schema.names).fields
        }

    def columns(self, extra: pa.Schema) -> OutputColumns:
        labelled = Labeller(self.model.engine, {}, self.min_confidence, self.top_k).schema
        return OutputColumns(extra, labelled, self.model.field_labels if self.wide else ())

    def profiles(self, cluster: Cluster, files: Iterable[str], known: Profiles) -> Profiles:
        if self.independent:
            return {}
        return profile_sources(cluster, self.model.engine, self.plan, set(files), known)

    def job(self, profiles: Profiles, columns: OutputColumns) -> Job:
        return Job(self.model.engine, profiles, self.min_confidence, self.top_k, columns)

    def describe(self, sample: pa.Table, counts: Iterable[Mapping[str, int]]) -> dict[str, Any]:
        """The sources, with their rows labelled each by itself.

        Rows that lend each other evidence change their labels together, which looks like drift.
        """
        if len(sample):
            rows = sample.append_column("text", pa.nulls(len(sample), pa.string()))
            fields = Labeller(self.model.engine, {}).label(rows)["fields"]
            sample = sample.drop_columns("fields").append_column("fields", fields)
        return describe(sample, counts)

    def manifest(self, extra: pa.Schema) -> Manifest:
        """One that lists no files yet."""
        origin = self.model.origin and redact(self.model.origin)
        return Manifest({"uri": origin, "sha256": self.model.digest}, self.settings, extra)


class Harvest:
    """The receipts of a run, by file. A file counts whole or not at all."""

    def __init__(self, plan: Plan, files: Iterable[str]) -> None:
        self.entries = {file: Entry("", (), None, {}, [], []) for file in files}
        self.unreadable = dict(plan.unreadable)
        self.rows_reused = 0
        self._samples: list[pa.Table] = []

    def gather(
        self,
        units: list[Unit],
        receipts: Iterator[Receipt],
        fault: Callable[[str], str | None] = lambda file: None,
    ) -> None:
        """`fault` may find a reason to distrust a file that was read to its end."""
        done, rows = 0, 0
        with progress("Labelling", sum(unit.size for unit in units)) as report:
            for file, group in groupby(units, lambda unit: unit.file):
                entry, sources, sample, reused = self.entries[file], Counter[str](), merge([]), 0
                for unit, receipt in zip(group, receipts, strict=False):
                    if receipt.failure is not None:
                        self.unreadable.setdefault(file, receipt.failure)
                    entry.parts.extend(receipt.parts)
                    entry.rejects.extend(receipt.rejects)
                    entry = replace(entry, header=entry.header or receipt.header)
                    count_sources(sources, receipt.sources)
                    sample = merge([sample, receipt.sample])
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
                    self._keep(sample)

    def _keep(self, sample: pa.Table) -> None:
        self._samples.append(sample)
        if sum(map(len, self._samples[1:])) > len(self._samples[0]):
            self._samples = [self.sample()]

    def sample(self) -> pa.Table:
        return merge(self._samples)


def require_some(readable: Iterable[str], unreadable: Iterable[tuple[str, str]]) -> None:
    faults = [f"{file}: {reason}" for file, reason in unreadable]
    if faults and not list(readable):
        raise InputError(listing(faults))
