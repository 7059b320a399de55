"""Finds each source's latest night in an output that may hold many, and describes it."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from hcrf.data.naming import night_of
from hcrf.drift.description import NO_SOURCE, describe
from hcrf.drift.detectors import sizes
from hcrf.drift.sample import from_files, merge
from hcrf.inference.labeller import Labeller
from hcrf.labelling.manifest import Entry, Manifest
from hcrf.labelling.request import Request

_NIGHTS = 8  # A source's size is judged against this many of its nights.


def describe_night(
    request: Request, files: Mapping[str, Entry], samples: list[pa.Table], own: Manifest | None
) -> dict[str, Any]:
    """Give each source its `rows` in all, the sizes of its recent `nights`, and its description.

    The description is of the source's latest files that the baseline lacks, or that the output
    itself lacked, since older rows would dilute a change. A source with none keeps its old one.
    """
    before = request.baseline or own
    known = {file: entry.fingerprint for file, entry in before.files.items()} if before else {}
    fingerprints, described = request.fingerprints(), dict[str, Any]()
    new = {file for file in files if fingerprints.get(file, known.get(file)) != known.get(file)}
    tonight: set[str] = set()
    for source, rows in sorted(_rows_by_source(files).items()):
        old = before.sources.get(source) if before else None
        night = _latest(rows, known)
        described[source] = dict(old or {})
        if not old or night & new:
            tonight |= night & new or night
            date = max(map(night_of, night))
            grew = not date and len(night) < len(rows)
            # The files that a source began with may be those of many nights.
            earlier = sizes(old) if old and (old.get("grew") or not grew) else []
            nights = [*earlier, sum(rows[file] for file in night)][-_NIGHTS:]
            described[source] = {"nights": nights, "date": date, "grew": grew}
        described[source]["rows"] = sum(rows.values())
    sample = merge(from_files(sample, tonight) for sample in samples)
    for source, found in describe(_labelled_alone(request, sample)).items():
        if "places" not in described.get(source, {"places": None}):
            described[source] |= found
    return described


def _rows_by_source(files: Mapping[str, Entry]) -> dict[str, dict[str, int]]:
    rows: dict[str, dict[str, int]] = defaultdict(dict)
    for file, entry in files.items():
        others = {NO_SOURCE: entry.rows_labelled - sum(entry.sources.values())}
        for source, count in (entry.sources | others).items():
            if count:
                rows[source][file] = count
    return rows


def _latest(files: Mapping[str, int], known: Mapping[str, str]) -> set[str]:
    """Return a source's last dated files, or else those that were added to earlier ones, or all."""
    dates = {file: night_of(file) for file in files}
    if last := max(dates.values()):
        return {file for file in files if dates[file] == last}
    return files.keys() - known.keys() or set(files)


def _labelled_alone(request: Request, sample: pa.Table) -> pa.Table:
    """Rows that share a profile change their labels together, which would look like drift."""
    if not len(sample):
        return sample
    rows = sample.append_column("text", pa.nulls(len(sample), pa.string()))
    fields = Labeller(request.taught.engine, {}, 0.0).label(rows)["fields"]
    return sample.drop_columns("fields").append_column("fields", fields)
