"""What each column of a flat table turned out to be."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hcrf.data.arrays import to_numpy
from hcrf.data.tables import column
from hcrf.drift.sample import MAX_POSITIONS, cells, examples, file_key, groups


@dataclass(frozen=True)
class ColumnGuess:
    file: str
    position: int  # Among the fields, from 1.
    header: str | None
    label: str | None  # The commonest one; None if that is no label.
    share: float  # Of the cells that are not empty, those with this label.
    confidence: float  # The mean of those cells.
    examples: list[str]


def guess_columns(sample: pa.Table, headers: Mapping[str, list[str] | None]) -> list[ColumnGuess]:
    """The columns of the files in `headers`, as far as the sample shows them."""
    if not len(sample) or not headers:
        return []
    keys, owners = np.unique(to_numpy(column(sample, "file")), return_inverse=True)
    files = {file_key(file): file for file in headers}
    found, guesses = cells(sample), []
    for place, at in groups(owners[found.rows] * MAX_POSITIONS + found.positions):
        owner, position = divmod(place, MAX_POSITIONS)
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
