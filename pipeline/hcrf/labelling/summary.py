"""The column summary, which shows the label that each column of a flat table was given."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hcrf.data.arrays import to_numpy
from hcrf.data.tables import column
from hcrf.drift.sample import MAX_POSITIONS, examples, file_key, groups, sampled_fields
from hcrf.wide.failures import ValueCounts


@dataclass(frozen=True)
class ColumnGuess:
    file: str
    position: int  # Positions count the fields, from 1.
    header: str | None
    label: str | None  # This is the commonest label, or None if most cells have none.
    share: float  # This share of the filled cells has the label.
    confidence: float  # This is the mean confidence of those cells.
    examples: list[str]
    type: str | None = None  # This and the format are those of its column in the wide table.
    format: str | None = None


def guess_columns(
    sample: pa.Table, headers: Mapping[str, list[str] | None], values: list[ValueCounts]
) -> list[ColumnGuess]:
    """Summarise the columns of each file in `headers`, from its rows in the sample."""
    if not len(sample) or not headers:
        return []
    keys, owners = np.unique(to_numpy(column(sample, "file")), return_inverse=True)
    files, typed = (
        {file_key(file): file for file in headers},
        {(v.source, v.column): v for v in values},
    )
    found, sources, guesses = sampled_fields(sample), column(sample, "source"), []
    width = MAX_POSITIONS + len(found.names)
    columns = np.where(found.name_of < 0, found.positions, MAX_POSITIONS + found.name_of)
    for key, at in groups(owners[found.rows] * width + columns):
        if (file := files.get(int(keys[key // width]))) is None:
            continue
        number = int(np.bincount(found.labels[at] + 1).argmax()) - 1
        agree, header = at[found.labels[at] == number], headers[file] or []
        position, name = int(np.median(found.positions[at])), found.name_of[at[0]]
        label = found.label_names[number] if number >= 0 else None
        counts = typed.get((sources[int(found.rows[at[0]])].as_py() or "", label or ""))
        guesses.append(
            ColumnGuess(
                file,
                position + 1,
                found.names[name] if name >= 0 else next(iter(header[position:]), None),
                label,
                len(agree) / len(at),
                float(found.confidences[agree].mean()),
                examples(found.texts, agree),
                *((counts.type, counts.format) if counts else ()),
            )
        )
    return sorted(guesses, key=lambda guess: (guess.file, guess.position))
