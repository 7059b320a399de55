"""The columns of the wide table, built from labelled fields."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data.arrays import from_numpy, offsets, strings
from hcrf.data.tables import number
from hcrf.schemas import Label, Schema
from hcrf.schemas.patterns import part_names
from hcrf.values import reader_for
from hcrf.values.columns import read_columns
from hcrf.values.reader import Evidence, Format, Problem, Reader, Wanted, split_part
from hcrf.wide.cells import LabelledFields, without_separators
from hcrf.wide.failures import EXAMPLES, RIVAL, ValueCounts, add_up
from hcrf.wide.formats import Formats, Place, reader_of
from hcrf_core.base.arrays import Ints
from hcrf_core.crf.states import OUTSIDE

UNLABELLED_TYPE = pa.map_(pa.string(), pa.string())
SEPARATOR = " | "


class WideRows(NamedTuple):
    arrays: list[pa.Array]  # One for each column, and then `unlabelled`.
    counts: list[ValueCounts]
    evidence: Formats  # What these rows alone show.


@dataclass(frozen=True)
class WideTable:
    schema: Schema
    labels: Mapping[str, Sequence[str]]  # Each field label, with the token labels that it may hold.
    segments: bool

    @cached_property
    def _parts(self) -> dict[str, list[str]]:
        """Each label's parts, which are those of its patterns and then those that were learnt."""
        parts = {
            x: [*part_names(self.schema.column(x).parts), *self.labels[x]] for x in self.labels
        }
        return {
            label: [p for p in dict.fromkeys(own) if p != OUTSIDE] for label, own in parts.items()
        }

    @cached_property
    def columns(self) -> list[pa.Field]:
        found = []
        for label, parts in self._parts.items():
            for name in [label, *(f"{label}.{part}" for part in parts)]:
                kind = _arrow_type(self.schema.column(name))
                found.append(
                    pa.field(name, pa.list_(kind) if self.schema.column(label).many else kind)
                )
        return found

    def build(self, fields: pa.ListArray, sources: pa.Array, formats: Formats) -> WideRows:
        """`formats` holds the evidence of whole columns. These rows answer what it leaves open."""
        found, result = LabelledFields(fields), WideRows([], [], {})
        source_names, source_of = number(sources)
        places = _Places([*source_names, ""], source_of % (len(source_names) + 1), found)
        placed = ~found.filled
        for label, parts in self._parts.items():
            many = self.schema.column(label).many
            own = found.of_label(label, many)
            placed[own] = True
            for name, at, texts in self._cells(found, label, own, parts):
                if self.schema.column(name).type != "text":
                    texts = self._read(name, texts, *places.of(name, at), formats, result)
                result.arrays.append(_by_row(found, own, at, texts, many))
            rivals = np.setdiff1d(found.of_label(label, True), own, assume_unique=True)
            for i, count in enumerate(np.bincount(places.source_of[found.rows[rivals]]).tolist()):
                if count:
                    kind = self.schema.column(label).type
                    result.counts.append(
                        ValueCounts(places.sources[i], label, kind, "", count, {RIVAL: count})
                    )
        result.arrays.append(_unlabelled(found, np.flatnonzero(~placed)))
        return result._replace(counts=add_up(result.counts))

    def _cells(
        self, found: LabelledFields, label: str, fields: Ints, parts: list[str]
    ) -> Iterator[tuple[str, Ints, pa.Array]]:
        """Yield the label's column and each part's, with its fields and their texts."""
        texts = found.texts.take(from_numpy(fields))
        yield label, fields, without_separators(texts) if self.segments else texts
        bounds = found.parts(fields, parts, self.schema.column(label).parts) if parts else []
        for part, own in zip(parts, bounds, strict=True):
            name = f"{label}.{part}"
            yield name, own.fields, found.cut(own, self.schema.column(name).type != "text")

    def _read(
        self,
        name: str,
        texts: pa.Array,
        places: list[Place],
        place_of: Ints,
        formats: Formats,
        result: WideRows,
    ) -> pa.Array:
        """Read the texts that share a reader together, and add their counts to the `result`."""
        readers, label = (
            [reader_of(self.schema, place) for place in places],
            self.schema.column(name),
        )
        pieces, order = [pa.nulls(0, _arrow_type(label))], [place_of[:0]]
        decided: dict[int, Format] = {}
        problems = np.zeros(len(texts), np.int64)

        def settle(i: int, evidence: Evidence) -> Format:
            if i not in decided and readers[i] is reader:
                whole, result.evidence[places[i]] = formats.get(places[i], Counter()), evidence
                decided[i] = reader.decide(whole + evidence) | reader.decide(whole)
            return decided[i] if readers[i] is reader else {}

        reader: Reader
        for reader in dict.fromkeys(readers):
            at = np.flatnonzero(np.array([each is reader for each in readers])[place_of])
            values, problems[at] = read_columns(
                reader, texts.take(from_numpy(at)), place_of[at], settle
            )
            pieces.append(values)
            order.append(at)
        table = np.bincount(
            place_of * len(Problem) + problems, minlength=len(places) * len(Problem)
        )
        failed = np.flatnonzero(problems > Problem.PLACEHOLDER)
        for i, (good, _, *counts) in enumerate(table.reshape(-1, len(Problem)).tolist()):
            causes = {Problem(k).name: n for k, n in enumerate(counts, Problem.UNREADABLE) if n}
            shown = (
                texts.take(from_numpy(failed[place_of[failed] == i][: 3 * EXAMPLES])).to_pylist()
                if causes
                else []
            )
            examples = [split_part(text)[1][:60] for text in shown]
            format = _describe(readers[i].wanted, decided[i])
            result.counts.append(
                ValueCounts(
                    *places[i][:2], label.type, format, good + sum(counts), causes, examples
                )
            )
        if len(pieces) <= 2:
            return pieces[-1]
        return pa.concat_arrays(pieces).take(from_numpy(np.concatenate(order).argsort()))


class _Places(NamedTuple):
    sources: list[str]
    source_of: Ints  # by row
    found: LabelledFields

    def of(self, column: str, fields: Ints) -> tuple[list[Place], Ints]:
        """Return the places of some fields, and each one's index among them."""
        names = ["", *self.found.names]
        codes = (
            self.source_of[self.found.rows[fields]] * len(names) + self.found.name_of[fields] + 1
        )
        distinct, place_of = np.unique(codes, return_inverse=True)
        pairs = (divmod(code, len(names)) for code in distinct.tolist())
        return [Place(self.sources[s], column, names[n]) for s, n in pairs], place_of


def _arrow_type(label: Label) -> pa.DataType:
    return (
        pa.string()
        if label.type == "text"
        else reader_for(Wanted(label.type, label.unit)).arrow_type
    )


def _describe(wanted: Wanted, format: Format) -> str:
    """Say in a few words how a column was read."""
    answers = format | ({"unit": wanted.default_unit} if wanted.default_unit else {})
    return ", ".join(a if q == "order" and " " in a else f"{q} {a}" for q, a in answers.items())


def _by_row(
    found: LabelledFields, fields: Ints, filled: Ints, values: pa.Array, many: bool
) -> pa.Array:
    """Place the values of the `filled` ones among a label's fields. A list has an item for each."""
    at = np.full(len(fields) if many else found.count, -1)
    at[fields.searchsorted(filled) if many else found.rows[filled]] = np.arange(len(filled))
    values = values.take(from_numpy(at, at >= 0))
    if not many:
        return values
    counts = np.bincount(found.rows[fields], minlength=found.count)
    return pa.ListArray.from_arrays(
        from_numpy(offsets(counts)), values, mask=from_numpy(counts == 0)
    )


def _unlabelled(found: LabelledFields, fields: Ints) -> pa.Array:
    """Map each name or position to its text. The texts of a name that repeats are joined."""
    positions, names = found.positions[fields], found.name_of[fields]
    numbers = [str(i + 1) for i in range(positions.max(initial=-1) + 1)]
    keys, key_of = number(strings(found.names + numbers))
    key_of = key_of[np.where(names < 0, len(found.names) + positions, names)]
    codes = found.rows[fields] * len(keys) + key_of
    order = codes.argsort(kind="stable")
    firsts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    groups = pa.ListArray.from_arrays(
        from_numpy(np.append(firsts, len(order)).astype(np.int32)),
        found.texts.take(from_numpy(fields[order])),
    )
    counts = np.bincount(found.rows[fields[order[firsts]]], minlength=found.count)
    entries = (
        strings(keys).take(from_numpy(key_of[order[firsts]])),
        pc.binary_join(groups, strings([SEPARATOR])[0]),
    )
    return pa.MapArray.from_arrays(from_numpy(offsets(counts)), *entries, type=UNLABELLED_TYPE)
