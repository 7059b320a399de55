"""What a run was asked to do, and the steps that are the same with an output folder or without."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from hcrf.credentials import redact
from hcrf.data import Plan
from hcrf.inference.labeller import Labeller
from hcrf.inference.model import Model
from hcrf.inference.sightings import Sightings
from hcrf.labelling.columns import OutputColumns
from hcrf.labelling.manifest import Manifest
from hcrf.labelling.options import DECISIVE, LabelOptions
from hcrf.labelling.pinning import PinRecords, update_records
from hcrf.labelling.source_settings import digest
from hcrf.schemas import Schema
from hcrf.settings.reading import Reading
from hcrf.wide.formats import Formats
from hcrf.wide.table import WideTable


@dataclass(frozen=True)
class Request:
    plan: Plan
    model: Model
    reading: Reading
    options: LabelOptions
    schema: Schema  # The user's schema, laid over the one that the model keeps.
    has_schema: bool = False  # Whether the user gave one.
    baseline: Manifest | None = None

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
        earlier = self.baseline.pins if self.baseline else {}
        return update_records(self.schema, seen, own, earlier, self.options.accept_pins)

    def columns(self, extra: pa.Schema, added_labels: Iterable[str] = ()) -> OutputColumns:
        options = self.options
        labelled = Labeller(self.taught.engine, {}, options.min_confidence, options.top_k).schema
        labels = [*self.taught.field_labels, *self.added_labels(added_labels)] * options.wide
        typed = None
        if self.table_digest:
            parts = self.taught.engine.states.parts
            typed = WideTable(
                self.schema, {x: parts.get(x, []) for x in labels}, self.model.segments
            )
        return OutputColumns(extra, pa.schema([]) if options.wide_only else labelled, labels, typed)

    @cached_property
    def table_digest(self) -> str | None:
        """Hash what the schema says of the wide table. None if there is no such table."""
        tables = {**self.schema.labels, **self.schema.parts}
        if not (self.options.wide and (tables or self.has_schema)):
            return None
        shapes = {name: (x.type, x.unit, x.many, x.parts) for name, x in tables.items()}
        return digest({name: x for name, x in shapes.items() if x != ("text", None, False, ())})

    def earlier_formats(self, own: Formats) -> Formats:
        return (self.baseline.formats if self.baseline else {}) | own

    def manifest(self, extra: pa.Schema) -> Manifest:
        """Return a manifest for this request that lists no files yet."""
        origin = self.model.origin and redact(self.model.origin)
        return Manifest({"uri": origin, "sha256": self.model.digest}, self.settings, extra)
