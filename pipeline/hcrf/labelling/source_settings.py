"""Finds the files of an output that a change to the schema's source tables has outdated."""

import json
from dataclasses import asdict

import xxhash

from hcrf.data.sampling import MAX_SOURCES
from hcrf.inference.sightings import NO_SOURCE
from hcrf.labelling.manifest import Entry
from hcrf.schemas import Schema, SourceSettings


def sources_of(entry: Entry) -> list[str]:
    """The sources of a file's labelled rows, with `NO_SOURCE` if some rows have none."""
    uncounted = entry.rows_labelled > sum(entry.sources.values())
    return [*entry.sources, *[NO_SOURCE] * uncounted]


def settings_digest(schema: Schema, entry: Entry) -> str | None:
    """Hash all that the schema says of the sources in a file. None if it says nothing."""
    if not schema.sources:
        return None
    tables = {source: schema.for_source(source) for source in sources_of(entry)}
    if len(entry.sources) >= MAX_SOURCES:  # The file may hold sources that were not counted.
        tables |= schema.sources
    given = {name: asdict(table) for name, table in tables.items() if table != SourceSettings()}
    return digest(given) if given else None


def profile_digest(schema: Schema, source: str) -> str:
    """Hash the settings of a source that its profile depends on. Empty if it has none."""
    settings = schema.for_source(source)
    return digest(settings.pin, settings.reading) if settings.pin or settings.reading else ""


def digest(*values: object) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True).encode())
