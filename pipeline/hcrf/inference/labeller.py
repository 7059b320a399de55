"""Labelling Arrow tables of rows, with the evidence of their sources."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.cluster import Cluster
from hcrf.data import FIELDS
from hcrf.data.arrays import from_numpy, lists, strings, to_numpy
from hcrf.data.sampling import MAX_SOURCES, by_source, sample
from hcrf.data.tables import column, keep, number, regroup, to_batch
from hcrf.inference.output import output_columns, to_arrow
from hcrf_core.base.arrays import Bools, Ints
from hcrf_core.crf.prediction import Prediction
from hcrf_core.model import CoreModel
from hcrf_core.predicting import predict
from hcrf_core.sources.evidence import MIN_ROWS, SAMPLE_ROWS, Profile
from hcrf_core.text.batch import Batch

log = logging.getLogger("hcrf")

Profiles = Mapping[str, bytes]  # Each source's serialised profile.

_SCORES_A_BATCH = 1 << 24  # Bytes of text times states; this bounds a batch's memory.


def build_profiles(
    cluster: Cluster,
    model: CoreModel,
    parts: Iterable[Iterable[pa.Table]],
    skip: Collection[str] = (),
) -> dict[str, bytes]:
    """Read the parts through, and profile each source that has enough rows of fields."""
    with closing(cluster.map(_sample_part, parts, frozenset(skip))) as samples:
        merged = sample(chain.from_iterable(samples), SAMPLE_ROWS)
    found = [(str(source), rows) for table in merged for source, rows in by_source(table)]
    if len(found) >= MAX_SOURCES:
        log.warning("Only %d sources lend their rows evidence; that is the limit.", MAX_SOURCES)
    batches = {source: to_batch(rows) for source, rows in found if len(rows) >= MIN_ROWS}
    with closing(cluster.map(_profile, batches.values(), model)) as profiles:
        return {source: p for source, p in zip(batches, profiles, strict=True) if p}


def _sample_part(part: Iterable[pa.Table], skip: Collection[str]) -> list[pa.Table]:
    def wanted(table: pa.Table) -> pa.Table:
        names, sources = number(column(table, "source"))
        is_new = np.array([*(name not in skip for name in names), False])[sources]
        table = keep(table, is_new & _has_fields(table))
        return table.set_column(
            table.column_names.index("text"), "text", pa.nulls(len(table), pa.string())
        )

    return sample(map(wanted, part), SAMPLE_ROWS)


def _profile(batch: Batch, model: CoreModel) -> bytes | None:
    profile = model.profile(batch.copy())
    return profile.to_bytes() if profile else None


def _has_fields(table: pa.Table) -> Bools:
    return to_numpy(pc.list_value_length(column(table, "fields"))) > 0


class Labeller:
    """Labels tables of rows. A model that segments cuts the rows that have no fields yet."""

    def __init__(
        self,
        model: CoreModel,
        profiles: Profiles,
        min_confidence: float | None = None,
        top_k: int = 1,
    ) -> None:
        self.model, self._stored = model, profiles
        self._min_confidence, self._top_k = min_confidence, top_k
        self._profiles: dict[str, Profile] = {}

    @property
    def schema(self) -> pa.Schema:
        """The schema of the table that `label` returns."""
        nothing = [lists([], pa.nulls(0, FIELDS.value_type)), strings([])]
        table = pa.Table.from_arrays(nothing, ["fields", "text"])
        return self._labelled(table, *self._predict(table, False, None, False)).schema

    def label(self, table: pa.Table) -> pa.Table:
        """Return each row's `confidence`, `fields` and, with a top-k above 1, `alternatives`."""
        raw = ~_has_fields(table) & self.model.graph.segment
        order, found = self._by_group(table, raw, labelled=False)
        parts = [self._labelled(*part) for part in found]
        result = pa.concat_tables(parts) if parts else self.schema.empty_table()
        return result if order is None else result.take(from_numpy(order.argsort()))

    def predictions(self, table: pa.Table) -> Iterator[tuple[pa.Table, Batch, Prediction]]:
        """Predict gold-labelled rows in batches, in any order. A segmenter sees only raw text."""
        raw = np.full(len(table), self.model.graph.segment)
        return self._by_group(table, raw, labelled=True)[1]

    def _by_group(
        self, table: pa.Table, raw: Bools, *, labelled: bool
    ) -> tuple[Ints | None, Iterator[tuple[pa.Table, Batch, Prediction]]]:
        """Predict rows in groups that share a profile. Also return their order, if it changed."""
        names, sources = number(column(table, "source"))
        profiled = np.array([*(name in self._stored for name in names), False])[sources]
        # A row's group is its source if that has a profile, -1 if not, and -2 for a raw string.
        groups, order = np.where(raw, -2, np.where(profiled, sources, -1)), None
        if np.count_nonzero(groups[1:] != groups[:-1]) > len(names) + 1:
            order = groups.argsort(kind="stable")
            table, groups = table.take(from_numpy(order)), groups[order]
        starts = np.flatnonzero(np.diff(groups, prepend=-3)).tolist()
        size = _SCORES_A_BATCH // max(len(self.model.layout.design.output_tags), 32) // self._top_k
        return order, (
            (
                rows,
                *self._predict(
                    rows,
                    groups[low] == -2,
                    names[groups[low]] if groups[low] >= 0 else None,
                    labelled,
                ),
            )
            for low, high in zip(starts, [*starts[1:], len(table)], strict=False)
            for rows in regroup([table[low:high]], max(size, 1))
        )

    def _predict(
        self, rows: pa.Table, raw: bool, source: str | None, labelled: bool
    ) -> tuple[Batch, Prediction]:
        if source is not None and source not in self._profiles:
            self._profiles[source] = Profile.from_bytes(self._stored[source])
        profile = None if source is None else self._profiles[source]
        batch = to_batch(rows, labelled=labelled)
        return batch, predict(self.model, batch, raw=bool(raw), profile=profile, k=self._top_k)

    def _labelled(self, rows: pa.Table, batch: Batch, prediction: Prediction) -> pa.Table:
        has_text = to_numpy(column(rows, "fields").flatten().field("text").is_valid())
        columns = output_columns(self.model, batch, prediction, self._min_confidence, has_text)
        return pa.Table.from_arrays(
            [to_arrow(values) for values in columns.values()], list(columns)
        )
