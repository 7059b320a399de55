"""Labelling Arrow tables of rows, with the evidence of their sources."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.cluster import Cluster
from hcrf.data import FIELDS
from hcrf.data.arrays import from_numpy, lists, strings, to_numpy
from hcrf.data.memory import telling_name
from hcrf.data.sampling import MAX_SOURCES, by_source, sample_columns
from hcrf.data.tables import column, keep, listing, number, regroup, to_batch
from hcrf.inference.nested import OutputColumn, gather, to_arrow
from hcrf.inference.output import output_columns
from hcrf.schemas import Schema
from hcrf_core.base.arrays import Bools, Ints
from hcrf_core.base.threads import one_blas_thread
from hcrf_core.crf.prediction import Prediction
from hcrf_core.model import CoreModel
from hcrf_core.predicting import predict
from hcrf_core.sources.pins import Pins
from hcrf_core.sources.profile import SAMPLE_ROWS, Profile
from hcrf_core.text.batch import Batch

log = logging.getLogger("hcrf")

Profiles = Mapping[str, bytes]  # Each source's serialised profile.
SourceSamples = Mapping[str | None, pa.Table]

_SCORES_A_BATCH = 1 << 24  # Bytes of text times states; this bounds a batch's memory.
_RARE_VALUES = 8  # A profile sees this many values even of a name that few rows have.


def sample_sources(cluster: Cluster, parts: Iterable[Iterable[pa.Table]]) -> SourceSamples:
    """Read the parts through, and keep enough rows of each source to profile it."""
    with closing(cluster.map(_sample_part, parts)) as samples:
        merged = _sample_part(chain.from_iterable(samples))
    found = dict(chain.from_iterable(map(by_source, merged)))
    if len(found) >= MAX_SOURCES:
        log.warning("Only %d sources lend their rows evidence; that is the limit.", MAX_SOURCES)
    return found


def _sample_part(part: Iterable[pa.Table]) -> list[pa.Table]:
    return sample_columns(part, SAMPLE_ROWS, _RARE_VALUES)


def build_profiles(
    cluster: Cluster,
    model: CoreModel,
    samples: SourceSamples,
    known: Profiles | None = None,
    schema: Schema | None = None,
) -> dict[str, bytes]:
    """Profile each source that has fields, unless its `known` profile still fits its sample."""
    known, schema, tasks = known or {}, schema or Schema(), {}
    for source, rows in samples.items():
        if source is not None and len(rows := keep(rows, _has_fields(rows))):
            pins = schema.for_source(source).pin
            tasks[source] = source, to_batch(rows), pins, known.get(source)
    with one_blas_thread(), closing(cluster.map(_profile, list(tasks.values()), model)) as profiles:
        found = {source: p for source, p in zip(tasks, profiles, strict=True) if p}
    if changed := [source for source in found if known.get(source, found[source]) != found[source]]:
        log.info("These sources have changed, and are profiled again:\n%s", listing(changed))
    return {**known, **found}


def _profile(task: tuple[str, Batch, Pins, bytes | None], model: CoreModel) -> bytes | None:
    source, batch, pins, stored = task
    batch, model = batch.copy(), model.with_labels(pins.values())
    if stored and model.fits(Profile.from_bytes(stored), batch, pins):
        return stored
    profile = model.profile(batch, pins, telling_name(source))
    return profile.to_bytes() if profile else None


def _has_fields(table: pa.Table) -> Bools:
    return to_numpy(pc.list_value_length(column(table, "fields"))) > 0


class PredictedRows(NamedTuple):
    rows: pa.Table
    batch: Batch
    prediction: Prediction
    model: CoreModel  # It has the labels that are pinned in these rows' source too.


class _Group(NamedTuple):
    """What the rows of one batch have in common."""

    raw: bool = False
    profiled: str | None = None  # Their source, if it has a profile.
    pins: tuple[tuple[str, str], ...] = ()


class Labeller:
    """Labels tables of rows. A model that segments cuts the rows that have no fields yet."""

    def __init__(
        self,
        model: CoreModel,
        profiles: Profiles,
        min_confidence: float | None = None,
        top_k: int = 1,
        schema: Schema | None = None,
    ) -> None:
        self.model, self._stored, self._user_schema = model, profiles, schema or Schema()
        self.min_confidence, self._top_k = min_confidence, top_k
        self._profiles: dict[str, Profile] = {}
        self._models: dict[frozenset[str], CoreModel] = {}

    @classmethod
    def for_scoring(
        cls,
        cluster: Cluster,
        model: CoreModel,
        parts: Iterable[Iterable[pa.Table]],
        independent: bool,
        min_confidence: float | None = None,
        schema: Schema | None = None,
    ) -> "Labeller":
        """Profile the sources of gold-labelled parts, unless the model will see only raw text."""
        alone = independent or model.graph.segment
        samples = {} if alone else sample_sources(cluster, parts)
        profiles = build_profiles(cluster, model, samples, schema=schema)
        return cls(model, profiles, min_confidence, schema=schema)

    @property
    def schema(self) -> pa.Schema:
        """The schema of the table that `label` returns."""
        nothing = [lists([], pa.nulls(0, FIELDS.value_type)), strings([])]
        table = pa.Table.from_arrays(nothing, ["fields", "text"])
        return _as_table(self._columns(self._predict(table, _Group(), False))).schema

    def label(self, table: pa.Table) -> pa.Table:
        """Return each row's `confidence`, `fields` and, with a top-k above 1, `alternatives`."""
        raw = ~_has_fields(table) & self.model.graph.segment
        order, found = self._by_group(table, raw, labelled=False)
        parts: list[Any] = list(map(self._columns, found))
        if order is not None:
            places = order.argsort()
            parts = [gather(parts, places, places + 1)]
        return pa.concat_tables(map(_as_table, parts)) if parts else self.schema.empty_table()

    def predictions(self, table: pa.Table) -> Iterator[PredictedRows]:
        """Predict gold-labelled rows in batches, in any order. A segmenter sees only raw text."""
        raw = np.full(len(table), self.model.graph.segment)
        return self._by_group(table, raw, labelled=True)[1]

    def _by_group(
        self, table: pa.Table, raw: Bools, *, labelled: bool
    ) -> tuple[Ints | None, Iterator[PredictedRows]]:
        """Predict rows in groups. Also return the order of the rows, if it changed."""
        names, sources = number(column(table, "source"))
        numbers = {_Group(raw=True): 0}
        of_source = [numbers.setdefault(self._group(n), len(numbers)) for n in [*names, None]]
        groups, kinds, order = np.where(raw, 0, np.array(of_source)[sources]), list(numbers), None
        if np.count_nonzero(groups[1:] != groups[:-1]) > len(names) + 1:
            order = groups.argsort(kind="stable")
            table, groups = table.take(from_numpy(order)), groups[order]
        starts = np.flatnonzero(np.diff(groups, prepend=-1)).tolist()
        size = _SCORES_A_BATCH // max(len(self.model.layout.design.output_tags), 32) // self._top_k
        return order, (
            self._predict(rows, kinds[groups[low]], labelled)
            for low, high in pairwise([*starts, len(table)])
            for rows in regroup([table[low:high]], max(size, 1))
        )

    def _group(self, source: str | None) -> _Group:
        pins = tuple(self._user_schema.for_source(source).pin.items())
        return _Group(False, source if source in self._stored else None, pins)

    def _predict(self, rows: pa.Table, group: _Group, labelled: bool) -> PredictedRows:
        source, pins = group.profiled, dict(group.pins)
        if source is not None and source not in self._profiles:
            self._profiles[source] = Profile.from_bytes(self._stored[source])
        profile = None if source is None else self._profiles[source]
        # Only a source's own pins add labels to the model, so that they touch no other source.
        added = frozenset(pins.values()).difference(self.model.states.field_labels)
        if added not in self._models:
            self._models[added] = self.model.with_labels(added)
        model, batch = self._models[added], to_batch(rows, labelled=labelled)
        prediction = predict(model, batch, raw=group.raw, profile=profile, pins=pins, k=self._top_k)
        return PredictedRows(rows, batch, prediction, model)

    def _columns(self, predicted: PredictedRows) -> dict[str, OutputColumn]:
        rows, batch, prediction, model = predicted
        has_text = to_numpy(column(rows, "fields").flatten().field("text").is_valid())
        return output_columns(model, batch, prediction, self.min_confidence, has_text)


def _as_table(columns: dict[str, OutputColumn]) -> pa.Table:
    return pa.Table.from_arrays(list(map(to_arrow, columns.values())), list(columns))
