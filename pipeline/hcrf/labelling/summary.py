"""The column summary, which shows the label that each column of a flat table was given."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hcrf.data.arrays import to_numpy
from hcrf.data.tables import column
from hcrf.drift.sample import MAX_POSITIONS, examples, file_key, groups, sampled_fields


@dataclass(frozen=True)
class ColumnGuess:
    file: str
    position: int  # Positions count the fields, from 1.
    header: str | None
    label: str | None  # This is the commonest label, or None if most cells have none.
    share: float  # This share of the filled cells has the label.
    confidence: float  # This is the mean confidence of those cells.
    examples: list[str]


def guess_columns(sample: pa.Table, headers: Mapping[str, list[str] | None]) -> list[ColumnGuess]:
    """Summarise the columns of each file in `headers`, from its rows in the sample."""
    if not len(sample) or not headers:
        return []
    keys, owners = np.unique(to_numpy(column(sample, "file")), return_inverse=True)
    files = {file_key(file): file for file in headers}
    found, guesses = sampled_fields(sample), []
    for key, at in groups(owners[found.rows] * MAX_POSITIONS + found.positions):
        owner, position = divmod(key, MAX_POSITIONS)
        if (file := files.get(int(keys[owner]))) is None:
            continue
        label = int(np.bincount(found.labels[at] + 1).argmax()) - 1
        agree, header = at[found.labels[at] == label], headers[file] or []
        guesses.append(
            ColumnGuess(
                file,
                position + 1,
                header[position] if position < len(header) else None,
                found.names[label] if label >= 0 else None,
                len(agree) / len(at),
                float(found.confidences[agree].mean()),
                examples(found.texts, agree),
            )
        )
    return sorted(guesses, key=lambda guess: (guess.file, guess.position))
