"""What a run was asked to do, and the steps that are the same with an output folder or without."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from hcrf.cluster import Cluster
from hcrf.credentials import redact
from hcrf.data import Plan
from hcrf.drift.description import describe
from hcrf.inference.labeller import Labeller, Profiles
from hcrf.inference.model import Model
from hcrf.inference.sightings import Sightings
from hcrf.labelling.columns import OutputColumns
from hcrf.labelling.manifest import Manifest
from hcrf.labelling.options import DECISIVE, LabelOptions
from hcrf.labelling.pinning import PinRecords, update_records
from hcrf.labelling.profiles import profile_sources
from hcrf.labelling.source_settings import digest
from hcrf.labelling.work import Job
from hcrf.schemas import Schema
from hcrf.settings.reading import Reading


@dataclass(frozen=True)
class Request:
    plan: Plan
    model: Model
    reading: Reading
    options: LabelOptions
    schema: Schema  # The user's schema, laid over the one that the model keeps.
    has_schema: bool = False  # Whether the user gave one.
    baseline_pins: PinRecords = field(default_factory=dict)

    @cached_property
    def taught(self) -> Model:
        """The model, with what the schema adds about the labels."""
        return self.model.taught(self.schema)

    @property
    def settings(self) -> dict[str, Any]:
        """The options that decide the result, where they differ from their defaults."""
        own = {name: getattr(self.options, name) for name in DECISIVE}
        given = {k: v for k, v in own.items() if v != getattr(LabelOptions(), k)}
        if given.get("min_confidence") == 0 and not self.taught.engine.finds_unknown:
            del given["min_confidence"]  # For such a model, 0 does what the default does.
        if self.taught is not self.model:
            given["schema"] = self.taught.digest[:12]
        usual = asdict(Reading())
        given |= {k: v for k, v in asdict(self.reading).items() if v != usual[k]}
        return dict(json.loads(json.dumps(given)))

    def fingerprints(self) -> dict[str, str]:
        """Hash each file's content together with how it is read.

        A flat table's source is named after its file, and that name changes when another file with
        the same name arrives.
        """
        read_as = defaultdict(list)
        for unit in self.plan.units:
            read_as[unit.file].append((unit.size, unit.layout.flat and unit.layout.stem))
        return {f: digest(content, read_as[f]) for f, content in self.plan.fingerprints.items()}

    def tables(self) -> set[str]:
        """Return the files that are flat tables, whose columns are the fields."""
        return {u.file for u in self.plan.units if u.layout.flat and not u.layout.raw}

    def added_labels(self, earlier: Iterable[str] = ()) -> list[str]:
        """The labels that the model lacks and pins give, now or in the `earlier` rows that stay."""
        return sorted({*self.schema.pinned_labels, *earlier}.difference(self.taught.field_labels))

    def pin_records(self, seen: Sightings, own: PinRecords) -> PinRecords:
        return update_records(self.schema, seen, own, self.baseline_pins, self.options.accept_pins)

    def columns(self, extra: pa.Schema, added_labels: Iterable[str] = ()) -> OutputColumns:
        options = self.options
        labelled = Labeller(self.taught.engine, {}, options.min_confidence, options.top_k).schema
        labels = [*self.taught.field_labels, *self.added_labels(added_labels)]
        return OutputColumns(extra, labelled, labels if options.wide else ())

    def profiles(self, cluster: Cluster, files: Iterable[str], known: Profiles) -> Profiles:
        if self.options.independent:
            return {}
        return profile_sources(
            cluster, self.taught.engine, self.plan, set(files), known, self.schema
        )

    def job(self, profiles: Profiles, columns: OutputColumns) -> Job:
        return Job(self.taught.engine, profiles, self.options, columns, self.schema)

    def describe(self, sample: pa.Table, counts: Iterable[Mapping[str, int]]) -> dict[str, Any]:
        """Describe each source for the drift alarm, labelling each sampled row by itself.

        Rows that share a profile change their labels together, which would look like drift.
        """
        if len(sample):
            rows = sample.append_column("text", pa.nulls(len(sample), pa.string()))
            fields = Labeller(self.taught.engine, {}, 0.0).label(rows)["fields"]
            sample = sample.drop_columns("fields").append_column("fields", fields)
        return describe(sample, counts)

    def manifest(self, extra: pa.Schema) -> Manifest:
        """Return a manifest for this request that lists no files yet."""
        origin = self.model.origin and redact(self.model.origin)
        return Manifest({"uri": origin, "sha256": self.model.digest}, self.settings, extra)
