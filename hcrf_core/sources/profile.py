"""A source's profile: its columns and their labels, found from a sample of its unlabelled rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hcrf_core.base import archive
from hcrf_core.base.arrays import Floats, Ints
from hcrf_core.sources.alignment import ColumnAlignment
from hcrf_core.sources.coefficients import COLUMN_SIGNS
from hcrf_core.sources.layouts import Placement, RowFields, SourceLayout
from hcrf_core.sources.similarity import Similarity

SAMPLE_ROWS = 300
_CHANGED = 0.3  # A column has changed if its values are this much less like it, in nats.
_UNPLACED = 0.02  # A profile is out of date if this share of the fields are in none of its columns.
_GROWTH = 4  # It is also out of date if it was made from this many times fewer rows.
_ENOUGH_ROWS = 30


@dataclass(frozen=True)
class LabelledLayout:
    layout: SourceLayout
    labels: Floats  # (columns, field labels + 1): probabilities, the last for none of the labels
    signs: Floats  # (columns, COLUMN_SIGNS)


@dataclass(frozen=True)
class Profile:
    order: float  # How far the source follows the order of fields that the CRF learnt, from 0 to 1.
    rows: int  # The size of its sample.
    layouts: list[LabelledLayout]
    labels: list[str]  # The model's, then any that a schema added. Format 1 does not list them.

    def fits(self, rows: RowFields) -> bool:
        """Whether the profile still describes its source, given a sample of newer rows."""
        if self.rows < _ENOUGH_ROWS and len(rows.where.widths) >= _GROWTH * self.rows:
            return False
        choice = choose_layouts([known.layout.place(rows) for known in self.layouts], rows)
        for i, known in enumerate(self.layouts):
            some = rows.take(choice == i)[0]
            if len(some.values):
                moved, unplaced, similarity = known.layout.compare(some)
                usual = known.signs[:, COLUMN_SIGNS.index("column_stable")]
                changed = (similarity < np.minimum(usual - _CHANGED, 0)).any()
                if moved or changed or unplaced.mean() > _UNPLACED:
                    return False
        return True

    def to_bytes(self) -> bytes:
        arrays: dict[str, Floats] = {}
        for i, known in enumerate(self.layouts):
            alignment = known.layout.alignment
            own = {
                "keys": alignment.similarity.keys,
                "ratios": alignment.similarity.ratios.astype(np.float16),
                "steps": alignment.steps,
                "labels": known.labels,
                "signs": known.signs,
            }
            arrays |= {f"{name} {i}": array for name, array in own.items()}
        keys = [known.layout.keys for known in self.layouts]
        facts = {"order": self.order, "rows": self.rows, "columns": keys, "labels": self.labels}
        return archive.dump("profile", facts, arrays, 2)

    @classmethod
    def from_bytes(cls, content: bytes) -> "Profile":
        facts, arrays = archive.load("profile", content)
        if "columns" not in facts:
            facts, arrays = _from_format_1(facts, arrays)
        layouts = []
        for i, keys in enumerate(facts["columns"]):
            similarity = Similarity(arrays[f"keys {i}"], arrays[f"ratios {i}"].astype(float))
            layout = SourceLayout(keys, ColumnAlignment(similarity, arrays[f"steps {i}"]))
            layouts.append(LabelledLayout(layout, arrays[f"labels {i}"], arrays[f"signs {i}"]))
        return cls(facts["order"], facts["rows"], layouts, facts["labels"])


def choose_layouts(placed: list[Placement], rows: RowFields) -> Ints:
    """Return, for each row, the index of the layout whose columns its fields are most like."""
    if len(placed) == 1:
        return np.zeros(len(rows.where.widths), np.int64)
    alike = [rows.row_means(np.where(p.columns < 0, -1.0, p.similarity)) for p in placed]
    return np.argmax(alike, axis=0)


def _from_format_1(
    facts: dict[str, Any], arrays: dict[str, Floats]
) -> tuple[dict[str, Any], dict[str, Floats]]:
    """Format 1 has one layout by position, no "none", and one number for a column's stability."""
    stability = arrays["stability"]
    signs = {"constant": 1.0, "stable": stability, "column_stable": 0.2 * stability}
    signs |= {"aligned": stability, "aligned_stable": stability, "shuffled": stability < 0.3}
    arrays["signs"] = np.column_stack([signs.get(s, 0.0) + 0 * stability for s in COLUMN_SIGNS])
    arrays["labels"] = np.pad(arrays["labels"], [(0, 0), (0, 1)])
    facts |= {"rows": SAMPLE_ROWS, "columns": [None], "labels": []}
    return facts, {f"{name} 0": array for name, array in arrays.items()}
