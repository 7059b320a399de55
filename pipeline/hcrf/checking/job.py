"""`check`: what is in labelled data, and what is wrong with it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from hcrf.checking import footprint
from hcrf.checking.scan import EXAMPLES, DataScan, Finding, keys_of
from hcrf.checking.typos import likely_typos
from hcrf.data import Data, limits, plan
from hcrf.data.tables import listing, locate_row
from hcrf.errors import InputError
from hcrf.evaluating.scores import NO_SOURCE
from hcrf.schemas import SchemaLike
from hcrf.settings.keywords import reading_from
from hcrf_core.base.arrays import Keys, sizes_of
from hcrf_core.base.strings import Strings

PROBLEMS = {
    "unreadable_files": "Files that cannot be read",
    "bad_rows": "Rows that cannot be used",
    "too_many_labels": "More labels than a model can have",
    "similar_labels": "Labels that look like typos of each other",
    "conflicting_rows": "Identical rows that are labelled differently",
    "cut_tokens": "Fields with a span or a boundary inside a token",
    "shared_rows": "Test rows that are also training rows",
    "unseen_test_labels": "Test labels that the training rows lack",
}


@dataclass(frozen=True)
class Check:
    """`problems` has those of `PROBLEMS` that were found.

    `conflicting_values` are not among them: 50 can be both a temperature and a humidity.
    """

    rows: int
    labelled_rows: int
    repeated_rows: int
    fields: int
    unlabelled_fields: int
    tokens: int
    spans: int
    test_rows: int | None
    sources: dict[str, int]  # Rows by source.
    field_labels: dict[str, int]  # The commonest first.
    token_labels: dict[str, int]  # Spans by label.
    conflicting_values: Finding
    problems: dict[str, Finding]
    training_bytes: int | None  # The estimated peak of `train` in one process.

    @property
    def needs_attention(self) -> bool:
        return bool(self.problems)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def check(
    data: Data,
    test: Data | None = None,
    *,
    segment: bool = False,
    schema: SchemaLike | None = None,
    **options: Any,
) -> Check:
    """Count labelled `data` and look for faults in it. Raises InputError if none of it is usable.

    test: rows kept for testing, to compare with `data`.
    segment: check it as training data for a model that cuts raw strings.
    schema: a schema file, or a dict of its shape, with headers' labels and reading options.
    options: those of `Reading`.
    """
    reading = reading_from(options)
    read = partial(plan, reading=reading, labelled=True, segments=segment, schema=schema)
    training = DataScan(read(data), segment)
    if not training.field_labels:
        causes = listing([*training.unreadable.values(), *training.bad_rows.examples])
        raise InputError(f"No row has a field with both text and a label.\n{causes}".strip())
    problems = {name: Finding() for name in PROBLEMS}
    testing = None
    if test is not None:
        testing = DataScan(read(test, labels=training.field_labels), segment)
        _compare(training, testing, problems)
    for scan in filter(None, [training, testing]):
        problems["unreadable_files"].add(len(scan.unreadable), scan.unreadable.values())
        problems["bad_rows"].add(scan.bad_rows.count, scan.bad_rows.examples)
        problems["cut_tokens"].add(scan.cuts.count, scan.cuts.examples)
    _check_labels(training, problems)
    values, problems["conflicting_rows"] = _conflicts(training)
    counts = training.counts
    scale = counts["labelled_rows"] / sum(map(len, training.sample))
    trainable = not problems["too_many_labels"].count
    return Check(
        **{name: counts[name] for name in ("rows", "labelled_rows", "unlabelled_fields")},
        **{name: counts[name] for name in ("fields", "tokens", "spans")},
        repeated_rows=len(training.keys) - len(np.unique(training.keys)),
        test_rows=testing.counts["rows"] if testing else None,
        sources={source or NO_SOURCE: count for source, count in training.sources.most_common()},
        field_labels=dict(training.field_labels.most_common()),
        token_labels=dict(training.token_labels.most_common()),
        conflicting_values=values,
        problems={name: finding for name, finding in problems.items() if finding.count},
        training_bytes=footprint.estimate(training.sample, scale, segment) if trainable else None,
    )


def _check_labels(scan: DataScan, problems: dict[str, Finding]) -> None:
    for kind, counts, limit in [
        ("field", scan.field_labels, limits.MAX_FIELD_LABELS),
        ("token", scan.token_labels, limits.MAX_TOKEN_LABELS),
    ]:
        if len(counts) > limit:
            excess = f"{len(counts):,} {kind} labels; the limit is {limit}"
            problems["too_many_labels"].add(1, [excess])
        typos = [
            f"{rare!r} ({counts[rare]:,}) and {usual!r} ({counts[usual]:,}), {kind} labels"
            for rare, usual in likely_typos(dict(counts.most_common(limit)))
        ]
        problems["similar_labels"].add(len(typos), typos)


def _compare(training: DataScan, testing: DataScan, problems: dict[str, Finding]) -> None:
    shared = testing.keys[np.isin(testing.keys, training.keys)]
    problems["shared_rows"].add(len(shared), _rows_among(testing, shared[:EXAMPLES]))
    unseen = sorted(testing.field_labels.keys() - training.field_labels.keys())
    unseen += sorted(testing.token_labels.keys() - training.token_labels.keys())
    problems["unseen_test_labels"].add(len(unseen), unseen)


def _rows_among(scan: DataScan, keys: Keys) -> Iterator[str]:
    for hashed in scan.again() if len(keys) else ():
        found = np.isin(hashed.rows, keys) & (sizes_of(hashed.offsets) > 0)
        yield from map(hashed.show, np.flatnonzero(found).tolist())


def _conflicts(scan: DataScan) -> tuple[Finding, Finding]:
    """Find values and rows with several labels. A second pass recovers their text."""
    value_count, values = scan.values.conflicts(EXAMPLES)
    row_count, rows = scan.labellings.conflicts(EXAMPLES)
    names = list(scan.field_labels)
    name_of = dict(zip(keys_of(Strings.of(names)).tolist(), names, strict=True))
    texts: dict[int, str] = {}
    locations: dict[int, dict[int, str]] = {key: {} for key in rows}
    for hashed in scan.again() if values else ():
        keys = hashed.values
        for key in values.keys() - texts.keys():
            for i in np.flatnonzero(keys == key)[:1].tolist():
                texts[key] = hashed.texts[i]
        keys, labellings = hashed.rows, hashed.labellings
        for key, found in locations.items():
            for labelling in rows[key].keys() - found.keys():
                for row in np.flatnonzero((keys == key) & (labellings == labelling))[:1].tolist():
                    found[labelling] = locate_row(hashed.table, row)
        if len(texts) == len(values) and all(len(locations[k]) == len(rows[k]) for k in rows):
            break
    examples = [
        f"{texts[key][:80]!r}: "
        + ", ".join(
            f"{name_of[k]} ({counts[k]:,})" for k in sorted(counts, key=counts.__getitem__)[::-1]
        )
        for key, counts in values.items()
    ]
    conflicting = [" and ".join(sorted(found.values())[:3]) for found in locations.values()]
    return Finding(value_count, examples), Finding(row_count, conflicting)
