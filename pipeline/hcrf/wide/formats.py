"""The formats of a source's typed columns, and the evidence from which they are decided."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from hcrf.schemas import Schema
from hcrf.values import reader_for
from hcrf.values.reader import UNSETTLED, Evidence, Format, Reader, Wanted


class Place(NamedTuple):
    """One column of one source, as it goes into one column of the wide table."""

    source: str  # "" for the rows that have none.
    column: str
    name: str  # The fields' name, or "".


Formats = dict[Place, Evidence]


def reader_of(schema: Schema, place: Place) -> Reader:
    """Return the reader for what the schema, and then the header, say of a column."""
    label, source = schema.column(place.column), schema.for_source(place.source or None)
    given = source.formats.get(place.column), source.units.get(place.column)
    return _with_header(Wanted(label.type, label.unit, *given), place.name)


@lru_cache(4096)
def _with_header(wanted: Wanted, header: str) -> Reader:
    return reader_for(reader_for(wanted).from_header(header))


def check_types(schema: Schema) -> None:
    """Refuse a unit or format that cannot be used, naming its line."""
    for name, label in {**schema.labels, **schema.parts}.items():
        if label.type != "text":
            _require(schema, ("labels", name, "unit"), Wanted(label.type, label.unit))
    for source, settings in schema.sources.items():
        for key, member, table in [
            ("formats", "format", settings.formats),
            ("units", "default_unit", settings.units),
        ]:
            for name, value in table.items():
                label, keys = schema.column(name), ("sources", source, key, name)
                if label.type == "text" or (
                    key == "units" and label.type not in ("quantity", "money")
                ):
                    raise schema.origin.error(
                        keys, f"{key} has no effect on {name}, whose type is {label.type}."
                    )
                _require(schema, keys, replace(Wanted(label.type, label.unit), **{member: value}))


def _require(schema: Schema, keys: tuple[str, ...], wanted: Wanted) -> None:
    try:
        reader_for(wanted)
    except ValueError as error:
        raise schema.origin.error(keys, str(error)) from None


def is_settled(format: Format) -> bool:
    return UNSETTLED not in format.values()


def with_earlier(schema: Schema, new: Formats, earlier: Formats) -> Formats:
    """Add an earlier run's evidence to the new, except where the format has changed since."""
    formats = dict(new)
    for place, old in earlier.items():
        if schema.column(place.column).type != "text":
            own, decide = new.get(place, Counter()), reader_of(schema, place).decide
            together = decide(own + old)
            agrees = all(
                answer in (UNSETTLED, together.get(q)) for q, answer in decide(own).items()
            )
            formats[place] = own + old if agrees else own
    return formats


def add_evidence(total: Formats, more: Mapping[Place, Evidence]) -> None:
    for place, evidence in more.items():
        total.setdefault(place, Counter()).update(evidence)


def stored_formats(formats: Formats) -> list[list[object]]:
    return [[*place, dict(sorted(formats[place].items()))] for place in sorted(formats)]


def parse_formats(stored: list[list[object]]) -> Formats:
    return {Place(*place): Counter(evidence) for *place, evidence in stored}  # type: ignore[arg-type, call-overload]
