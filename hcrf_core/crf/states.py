"""The states of the token chain: a list of (field label, token label) pairs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hcrf_core.base.arrays import Bools, Ints, offsets_of

OUTSIDE = "O"  # The label of a token that no span covers, in a field that has spans.
# Such a token is learnt as "O after High" if it follows a span of High. With one state for them
# all, the chain would forget at each gap which parts it has already seen.
GAP = f"{OUTSIDE} after "
UNKNOWN = -1


@dataclass
class LabelCounts:
    """How often each field label, and each (field label, token label) pair, occurs in the data."""

    fields: Counter[str] = field(default_factory=Counter)
    pairs: Counter[tuple[str, str]] = field(default_factory=Counter)
    # The token labels that occur together in a field whose own label is unknown.
    orphans: set[frozenset[str]] = field(default_factory=set)

    def update(self, other: "LabelCounts") -> None:
        self.fields.update(other.fields)
        self.pairs.update(other.pairs)
        self.orphans |= other.orphans


@dataclass(frozen=True)
class States:
    """Pairs are sorted by field label, so each field label has one block of states.

    A field label that was never given spans has one state, whose token label is numbered from
    `len(token_labels)` up and is never output. Features of its first and last token describe its
    inner structure; several latent states were slower to train and no more accurate.

    The last `added` field labels were added after training, and have one state each and no weights.
    A field's own scores never give it such a label; only a pin or evidence about its column can.
    """

    field_labels: list[str]
    token_labels: list[str]
    field_of: Ints
    token_of: Ints
    added: int = 0

    @classmethod
    def choose(cls, seen: LabelCounts, *, tokens: bool, full_product: bool) -> "States":
        """Make a state of each pair that was seen, or with `full_product` of every pair.

        Without `tokens`, token labels are ignored and each field label gets one state.
        """
        inner: dict[str, set[str]] = {label: set() for label in sorted(seen.fields)}
        if tokens:
            for field_label, token_label in seen.pairs:
                inner[field_label].add(token_label)
            # Token labels from an unlabelled field must fit some field label. If no field label
            # was seen with all of them, every field label that has spans is given them.
            label_sets = [labels for labels in inner.values() if labels] or list(inner.values())
            unmatched = [group for group in seen.orphans if not any(group <= h for h in label_sets)]
            everywhere = set().union(*unmatched, *(label_sets if full_product else ()))
            for labels in label_sets:
                labels |= everywhere
        names = sorted(set().union(*inner.values()))
        number = {name: k for k, name in enumerate(names)}
        pairs, hidden = [], len(names)
        for f, labels in enumerate(inner.values()):
            if labels:
                pairs += [(f, number[label]) for label in sorted(labels)]
            else:
                pairs.append((f, hidden))
                hidden += 1
        field_of, token_of = np.array(pairs, np.int64).T.copy()
        return cls(list(inner), names, field_of, token_of)

    def with_labels(self, labels: Sequence[str]) -> "States":
        """Append new field labels, which get no weights."""
        new = np.arange(len(labels))
        return States(
            [*self.field_labels, *labels],
            self.token_labels,
            np.append(self.field_of, len(self.field_labels) + new),
            np.append(self.token_of, len(self.token_names) + new),
            self.added + len(labels),
        )

    @property
    def trained_labels(self) -> int:
        """How many field labels have weights. They come first."""
        return len(self.field_labels) - self.added

    @property
    def trained_states(self) -> int:
        return len(self) - self.added

    def __len__(self) -> int:
        return len(self.field_of)

    @cached_property
    def blocks(self) -> Ints:
        """Field label `f` has the states `blocks[f]:blocks[f + 1]`."""
        return offsets_of(np.bincount(self.field_of))

    @cached_property
    def has_spans(self) -> Bools:
        """Whether each field label has token labels."""
        return self.token_of[self.blocks[:-1]] < len(self.token_labels)

    @cached_property
    def by_token_label(self) -> tuple[Ints, Ints]:
        """Offsets and a list of states, which together give the states of each token label."""
        return offsets_of(np.bincount(self.token_of)), self.token_of.argsort(kind="stable")

    @cached_property
    def shown_labels(self) -> list[str]:
        """Each token label as users see it, which is `OUTSIDE` for every kind of gap."""
        return [OUTSIDE if label.startswith(GAP) else label for label in self.token_labels]

    @cached_property
    def parts(self) -> dict[str, list[str]]:
        """The token labels that each field label may hold, as users see them."""
        found: dict[str, list[str]] = {}
        for f, label in enumerate(self.field_labels):
            own = self.token_of[self.blocks[f] : self.blocks[f + 1]] if self.has_spans[f] else ()
            found[label] = sorted({self.shown_labels[k] for k in own})
        return found

    @cached_property
    def token_names(self) -> list[str]:
        """The name of every token label, with "(Label)" for the state of a field without spans."""
        spanless = np.flatnonzero(~self.has_spans)
        return self.token_labels + [f"({self.field_labels[f]})" for f in spanless]

    def allowed(self, field_labels: Ints, token_labels: Ints) -> Bools:
        """(tokens, states): which states agree with each token's labels, known or `UNKNOWN`."""
        fields, tokens = field_labels[:, None], token_labels[:, None]
        return ((fields == self.field_of) | (fields == UNKNOWN)) & (
            (tokens == self.token_of) | (tokens == UNKNOWN)
        )
