"""Evidence from the rest of a source: the second paper's locale-aware second stage (section 5.4).

A *profile* is built from a sample of one source's rows, without their labels. It finds the source's
columns, and labels each from all its values at once, knowing that a label seldom serves two
columns. It also says how far the source follows the field order that the model learnt. A field then
takes on its column's labels, as far as the columns are stable and it looks like its own.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hcrf_core.base import archive
from hcrf_core.base.arrays import Floats, Ints, Keys, log_softmax, owners, runs, sigmoid, sizes_of
from hcrf_core.crf.decoding import SplitRows
from hcrf_core.crf.scoring import Potentials
from hcrf_core.lattice.chain import Chain
from hcrf_core.sources.alignment import ColumnAlignment, Positions, find_columns, positions_of
from hcrf_core.sources.reference import Reference
from hcrf_core.sources.similarity import Similarity, describe_values
from hcrf_core.text.batch import Batch

MIN_ROWS, SAMPLE_ROWS = 4, 300
MAX_COLUMNS = 512
_MAX_CELLS = 1 << 21  # Fields times columns, in one step of the work.

ORDERS = (0.0, 0.25, 0.5, 1.0)
# To be used in full, order must explain a row better by this many nats a link, or by one in all.
_ORDER_COST = 0.15
_FLOOR = -8.0  # No one value counts against a label by more than this.
_STABLE = 0.2  # Columns are stable if values are on average this much like their own, in nats.
# Rows that are lists, with any number of each kind of field, fit columns in many ways. Columns
# count in full only if the mean field is all but sure which is its own.
_ALIGNED = (0.93, 0.98)
_ROWS_TO_ALIGN = 10  # With this many rows, all of them short, columns count by half.
_MIN_REPEAT = 0.01  # The odds of a second column with a label that never repeated in training.
_OWN_WEIGHT = 0.3  # What is left of a field's own scores in a stable column.
_SURE_POWER = 20  # p to this power counts a value only if it is all but certain of its label.


@dataclass(frozen=True)
class Profile:
    order: float
    columns: ColumnAlignment
    stability: Floats  # (columns,) from 0 to 1
    labels: Floats  # (columns, field labels): probabilities
    support: Floats  # (columns,): log of the probability that other columns leave to it

    def to_bytes(self) -> bytes:
        similarity = self.columns.similarity
        arrays: dict[str, Floats] = {
            "keys": similarity.keys,
            "ratios": similarity.ratios.astype(np.float16),
        }
        arrays |= {"steps": self.columns.steps, "stability": self.stability}
        arrays |= {"labels": self.labels, "support": self.support}
        return archive.dump("profile", {"order": self.order}, arrays)

    @classmethod
    def from_bytes(cls, content: bytes) -> "Profile":
        facts, arrays = archive.load("profile", content)
        columns = ColumnAlignment(
            Similarity(arrays["keys"], arrays["ratios"].astype(float)), arrays["steps"]
        )
        return cls(
            facts["order"], columns, arrays["stability"], arrays["labels"], arrays["support"]
        )


class Evidence(NamedTuple):
    """By field."""

    scores: Floats  # (fields, field labels): its own, with the evidence
    strength: Floats  # how far the evidence counts, from 0 to 1
    support: Floats


def build_profile(
    potentials: Potentials, reference: Reference | None, sample: Batch
) -> Profile | None:
    """None if the rows are too few or too wide to show anything."""
    split = SplitRows(potentials, sample)
    where = positions_of(split)
    filled = sizes_of(where.rows) > 0
    if filled.sum() < MIN_ROWS:
        return None
    count = int(np.quantile(where.widths[filled], 0.99, method="higher"))
    if count > MAX_COLUMNS:
        return None
    usable = filled & (where.widths <= count)
    where, fields = where.take(usable & (np.cumsum(usable) <= _MAX_CELLS // count**2))
    sequences = split.sequence_of[fields]
    own = split.log_probabilities[sequences]
    columns, members, similarity = find_columns(where, describe_values(split)[:, sequences], count)

    sizes = members.sum(axis=0)
    mean = (members / np.maximum(sizes, 1e-9)).T
    alike = np.maximum((mean * similarity.T).sum(axis=1), (members * similarity).sum() / len(own))
    alike = np.maximum(alike, _agreement(np.exp(own), members))
    stability = np.clip(alike / _STABLE, 0, 1) * (sizes >= 1)
    stability *= np.interp(members.max(axis=1).mean(), _ALIGNED, [0, 1])
    # Short rows have to be aligned, which a few rows cannot be trusted to show.
    stability /= 1 + _ROWS_TO_ALIGN * np.mean(where.widths < count) / len(where.widths)
    votes = log_softmax(mean @ np.maximum(own, _FLOOR))
    pooled = (members * stability) @ votes + (1 - members @ stability)[:, None] * np.maximum(
        own, _FLOOR
    )
    order = _order(potentials, log_softmax(pooled), where.rows)

    repeats = reference.repeats if reference else np.ones(votes.shape[1])
    present = stability * sizes / len(where.widths)
    labels, support = _label_columns(votes, potentials.field_chain(order), repeats, present)
    # A column may hold two kinds of value: keep room for what its values are sure of.
    labels += 0.5 * mean @ np.exp(_SURE_POWER * own)
    return Profile(order, columns, stability, labels / labels.sum(axis=1, keepdims=True), support)


def _agreement(labels: Floats, members: Floats) -> float:
    """By how many nats a value's label is better foretold by the rest of its column than by all.

    This finds columns that differ in little but what the model weighs, such as a numeric range.
    """
    others = labels @ (labels.T @ members) - members * (labels**2).sum(axis=1, keepdims=True)
    ratios = others / (labels @ labels.mean(axis=0))[:, None]
    smoothed = (np.maximum(ratios, 0) + 2) / (members.sum(axis=0) - members + 2)
    return float((members * np.log(smoothed)).sum() / len(labels))


def _order(potentials: Potentials, scores: Floats, rows: Ints) -> float:
    """The weight of the field chain under which rows with these label scores are likeliest."""

    cost = min(1.0, _ORDER_COST * (len(scores) / (len(rows) - 1) - 1))

    def gain(order: float) -> float:
        chain = potentials.field_chain(order)
        ratios = chain.log_z(chain.pad(scores), rows) - chain.log_z(chain.pad(0 * scores), rows)
        return float(ratios.mean()) - cost * order

    return max(ORDERS, key=gain)


def _label_columns(
    votes: Floats, chain: Chain, repeats: Floats, present: Floats
) -> tuple[Floats, Floats]:
    """Belief propagation between the chain of columns and one factor a label, which resists reuse.

    Columns compete only as far as they are `present` in the same rows.
    """
    reuse, whole = np.maximum(repeats, _MIN_REPEAT), np.array([0, len(votes)])
    messages = np.zeros_like(votes)
    for _ in range(25):
        beliefs = chain.marginals(chain.pad(votes + messages), whole)[1][:, : votes.shape[1]]
        beliefs = np.clip(beliefs, 1e-12, 1 - 1e-9)
        claims = beliefs / (1 - beliefs) * np.exp(-messages) * present[:, None] ** 4
        rivals = np.maximum(claims.sum(axis=0) - claims, 0)
        messages = (messages + np.log((1 + reuse * rivals) / (1 + rivals))) / 2
    return beliefs, np.log(np.exp(votes + messages).sum(axis=1))


def weigh(profile: Profile, split: SplitRows, described: Keys) -> Evidence:
    """Add a profile's evidence to the scores of rows from its source."""
    where, columns = positions_of(split), profile.columns
    rows = columns.similarity.rows(described)
    by_column = np.column_stack([profile.labels, profile.stability, profile.support])

    # A full row's fields are in their own columns. Short rows are aligned; wide ones left alone.
    column = np.minimum(where.positions, len(columns) - 1)
    found = by_column.take(column, axis=0)
    similarity = columns.similarity.to_one(rows.take(split.sequence_of, axis=1), column)
    short, fields = where.take(where.widths < len(columns))
    for low, high in runs(short.rows, _MAX_CELLS // len(columns)):
        part = slice(short.rows[low], short.rows[high])
        some = Positions(
            short.rows[low : high + 1] - part.start, short.positions[part], short.widths[low:high]
        )
        to_each = columns.similarity.to_all(rows[:, split.sequence_of[fields[part]]])
        members = columns.align(some, to_each)
        found[fields[part]] = members @ by_column
        similarity[fields[part]] = (members * to_each).sum(axis=1)

    row_of = owners(where.rows)
    # A second layout in the sample looks like its columns too, but more like other ones.
    pieces = np.array_split(rows, 1 + rows.shape[1] * len(columns) // _MAX_CELLS, axis=1)
    likest = np.concatenate([columns.similarity.to_all(piece).max(axis=1) for piece in pieces])
    row_similarity, misplaced = (
        np.bincount(row_of, values, len(where.widths)) / np.maximum(sizes_of(where.rows), 1)
        for values in (similarity, likest[split.sequence_of] - similarity)
    )
    row_fits = sigmoid(4 + 8 * row_similarity) * sigmoid(6 - 12 * misplaced)
    row_fits *= where.widths <= len(columns)
    fits = sigmoid(4 + 4 * similarity) * row_fits[row_of]
    labels, stability, support = found[:, :-2], found[:, -2], found[:, -1]
    strength = stability * fits
    # In place, as these arrays are large: stability * log(fits * labels + (1 - fits) / F) + own.
    scores, own = fits[:, None] * labels, split.field_scores()
    scores += ((1 - fits + 1e-12) / labels.shape[1])[:, None]
    np.log(scores, out=scores)
    scores *= stability[:, None]
    own *= (1 - (1 - _OWN_WEIGHT) * strength)[:, None]
    scores += own
    return Evidence(scores, strength, support)
