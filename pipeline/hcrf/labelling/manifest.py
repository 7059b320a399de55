"""`_manifest.json`: what an output folder holds, and what made it."""

import base64
import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

import pyarrow as pa
import xxhash

from hcrf import storage
from hcrf.errors import InputError
from hcrf.labelling.pinning import PinRecords, parse_records
from hcrf.wide.failures import ValueCounts
from hcrf.wide.formats import Formats, parse_formats, stored_formats

NAME = "_manifest.json"
FORMAT = "hcrf-labels"
# Raise it when older releases would misread; go on reading every older version.
VERSION = 2  # The fields in the parts of version 1 have no `name`.


class DamagedError(InputError):
    """A file that hcrf wrote no longer holds what was written."""


@dataclass(frozen=True)
class Stored:
    """A file of the output."""

    name: str  # The name is relative to the folder.
    rows: int
    size: int
    draft: str  # It had this name in the staging folder.
    checksum: str | None = None  # This is the XXH3-128 of its bytes. Release 0.1.0 stored none.


@dataclass(frozen=True)
class Entry:
    """The output of one input file."""

    fingerprint: str
    rank: tuple[int, ...]
    header: list[str] | None
    sources: dict[str, int]  # This counts the labelled rows of each source.
    parts: list[Stored]
    rejects: list[Stored]
    content: str | None = None  # This hash, unlike the fingerprint, covers only the file's bytes.
    size: int | None = None
    settings: str | None = None  # This hash covers what the schema said of the file's sources.
    skipped: dict[str, int] = field(default_factory=dict)  # Lines that hold no row, by reason.
    damage: str | None = None  # This says why only the file's first rows could be read.
    values: list[ValueCounts] = field(default_factory=list)  # These are of the typed columns.
    table: str | None = None  # This hash covers what the schema said of the wide table.

    @property
    def stored(self) -> list[Stored]:
        return [*self.parts, *self.rejects]

    @property
    def rows_labelled(self) -> int:
        return sum(part.rows for part in self.parts)


@dataclass(frozen=True)
class Manifest:
    model: dict[str, Any]  # This has the keys `uri` and `sha256`.
    settings: dict[str, Any]
    extra: pa.Schema  # These columns are carried over from the input.
    files: dict[str, Entry] = field(default_factory=dict)  # They are in input order.
    unreadable: dict[str, str] = field(default_factory=dict)
    sources: dict[str, Any] = field(default_factory=dict)  # See `hcrf.drift.description`.
    # These are the sample, and an empty part if there are no rows.
    others: list[Stored] = field(default_factory=list)
    version: int = VERSION
    pins: PinRecords = field(default_factory=dict)
    added_labels: list[str] = field(default_factory=list)  # Pins gave these; the model lacks them.
    formats: Formats = field(default_factory=dict)

    @property
    def stored(self) -> list[Stored]:
        return [*(s for entry in self.files.values() for s in entry.stored), *self.others]

    @property
    def rows_labelled(self) -> int:
        return sum(entry.rows_labelled for entry in self.files.values())

    @property
    def rows_rejected(self) -> int:
        return sum(part.rows for entry in self.files.values() for part in entry.rejects)

    @property
    def skipped(self) -> dict[str, int]:
        return dict(sum((Counter(entry.skipped) for entry in self.files.values()), Counter[str]()))

    def to_bytes(self) -> bytes:
        content = {
            "format": FORMAT,
            "version": self.version,
            "model": self.model,
            "settings": self.settings,
            "rows_read": self.rows_labelled + self.rows_rejected,
            "rows_labelled": self.rows_labelled,
            "rows_rejected": self.rows_rejected,
            "rows_skipped": sum(self.skipped.values()),
            "pins": self.pins,
            "added_labels": self.added_labels,
            "formats": stored_formats(self.formats),
            "unreadable": self.unreadable,
            "files": self.files,
            "others": self.others,
            "input_schema": base64.b64encode(self.extra.serialize()).decode(),
            "sources": self.sources,
        }
        content["checksum"] = _checksum(content)
        return json.dumps(content, default=asdict).encode() + b"\n"


def _checksum(content: dict[str, Any]) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(content, default=asdict, sort_keys=True).encode())


def read_manifest(location: str) -> Manifest | None:
    if not storage.exists(location):
        return None
    raw = storage.read_bytes(location)
    try:
        content = json.loads(raw)
        if content["format"] != FORMAT:
            raise ValueError
        if content["version"] <= VERSION:
            if "checksum" in content and content.pop("checksum") != _checksum(content):
                raise ValueError
            return _parse(content)
    except (ValueError, KeyError, TypeError, OSError):
        raise DamagedError(f"{location} is damaged, or was not written by hcrf label.") from None
    raise InputError(f"{location} was written by a newer release of hcrf. Upgrade to use it.")


def _parse(content: dict[str, Any]) -> Manifest:
    files = {
        file: Entry(
            entry["fingerprint"],
            tuple(entry["rank"]),
            entry["header"],
            entry["sources"],
            parse_stored(entry["parts"]),
            parse_stored(entry["rejects"]),
            entry.get("content"),
            entry.get("size"),
            entry.get("settings"),
            entry.get("skipped", {}),
            entry.get("damage"),
            [ValueCounts(**each) for each in entry.get("values", [])],
            entry.get("table"),
        )
        for file, entry in content["files"].items()
    }
    return Manifest(
        content["model"],
        content["settings"],
        pa.ipc.read_schema(pa.py_buffer(base64.b64decode(content["input_schema"]))),
        files,
        content["unreadable"],
        content["sources"],
        parse_stored(content["others"]),
        content["version"],
        parse_records(content.get("pins", {})),
        content.get("added_labels", []),
        parse_formats(content.get("formats", [])),
    )


def parse_stored(items: list[dict[str, Any]]) -> list[Stored]:
    return [Stored(**item) for item in items]
