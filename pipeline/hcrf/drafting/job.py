"""`schema`: from unlabelled sources to a draft of a schema, for a person to edit."""

import logging
import os
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import chain, count, zip_longest
from typing import Any

from hcrf import storage
from hcrf.data import Data, plan
from hcrf.data.sampling import by_source, sample_columns
from hcrf.data.tables import GoodRows, require_readable, to_batch
from hcrf.drafting.writing import ColumnGroup, DraftColumn, as_toml
from hcrf.errors import InputError
from hcrf.settings.keywords import reading_from
from hcrf.training.encoder import word_vectors
from hcrf_core.features.word_vectors import WordVectors
from hcrf_core.sources.description import (
    PLACEHOLDER,
    VALUES,
    column_name,
    describe_columns,
    describe_table,
)
from hcrf_core.sources.grouping import UnlabelledColumns, group_columns
from hcrf_core.sources.kinds import common_kinds

log = logging.getLogger("hcrf")

MAX_COLUMNS = 3000  # Grouping compares every column with every other.
_ROWS, _EXAMPLES, _EXAMPLE_LENGTH = 100, 6, 100
_SURE_KIND = 0.3  # A group without names is called after a common kind that scores this much.


@dataclass(frozen=True)
class Draft:
    groups: list[ColumnGroup]  # Those that the most sources have come first.
    text: str  # The schema file.


def schema(
    data: Data, out: storage.Location | None = None, *, vectors: str = "default", **options: Any
) -> Draft:
    """Group the like columns of unlabelled `data`, and write them to `out` as a schema's labels.

    vectors: the encoder to make word vectors from, as in `train`.
    options: those of `Reading`.
    """
    if out is not None:
        if storage.exists(out):
            raise InputError(f"{out} exists and may hold your edits. Name another file.")
        storage.check_writable(out)
    sources = _read_columns(data, options)
    loaded = word_vectors(os.fspath(vectors))
    numbers = iter(group_columns(list(sources.values()), loaded).tolist())
    members: dict[int, list[tuple[DraftColumn, list[str]]]] = defaultdict(list)
    many = set()
    for source, found in sources.items():
        own = [next(numbers) for _ in found.names]
        many |= {own[i] for i, j in zip(*found.rivals.nonzero(), strict=True) if own[i] == own[j]}
        for i, (name, values) in enumerate(zip(found.names, found.values, strict=True)):
            if values:
                members[own[i]].append((DraftColumn(source, name or None, i + 1), values))
    groups: list[ColumnGroup] = []
    for number in sorted(members, key=lambda n: -len({c.source for c, _ in members[n]})):
        columns, samples = zip(*members[number], strict=True)
        names = Counter(c.name for c in columns if c.name and column_name(c.name, []))
        word, taken = _word_for(columns, samples, loaded), {g.label.casefold() for g in groups}
        choices = chain([word], (f"{word}{i}" for i in count(2)))
        label = next(choice for choice in choices if choice.casefold() not in taken)
        listed = [name for name, _ in names.most_common()]
        groups.append(ColumnGroup(label, list(columns), listed, _examples(samples), number in many))
    text = as_toml(groups, len(sources))
    if out is not None:
        storage.write_bytes(out, text.encode())
    return Draft(groups, text)


def _read_columns(data: Data, options: dict[str, Any]) -> dict[str | None, UnlabelledColumns]:
    found = plan(data, reading_from(options), labelled=False)
    require_readable(found)
    tables = sample_columns(chain.from_iterable(map(GoodRows, found.units)), _ROWS, VALUES)
    sources: dict[str | None, UnlabelledColumns] = {}
    total = 0
    for source, rows in chain.from_iterable(map(by_source, tables)):
        columns = UnlabelledColumns.of(to_batch(rows))
        if (total := total + len(columns.names)) > MAX_COLUMNS:
            log.warning(
                "The draft is of %d sources: %d columns is the limit.", len(sources), MAX_COLUMNS
            )
            break
        sources[source] = columns
    if not total:
        raise InputError("There are no rows with fields to draft a schema from.")
    return dict(sorted(sources.items(), key=lambda item: item[0] or ""))


def _word_for(
    columns: tuple[DraftColumn, ...], values: tuple[list[str], ...], vectors: WordVectors | None
) -> str:
    """Call a group by its commonest name, or else by the kind of its values."""
    names = Counter(filter(None, map(column_name, (c.name or "" for c in columns), values)))
    if names:
        words = names.most_common(1)[0][0]
    else:
        kinds = common_kinds(vectors)
        scores = kinds.of_columns(describe_table(describe_columns(values, vectors)))[0]
        words = kinds.phrases[scores.argmax()][0] if scores.max() > _SURE_KIND else "column"
    return "".join(word.capitalize() for word in words.split()[:4])


def _examples(values: tuple[list[str], ...]) -> list[str]:
    """Take a value from each column in turn, so that the examples show many formats."""
    texts = (text.strip() for turn in zip_longest(*values, fillvalue="") for text in turn)
    usable = (text[:_EXAMPLE_LENGTH] for text in texts if not PLACEHOLDER.fullmatch(text))
    return list(dict.fromkeys(usable))[:_EXAMPLES]
