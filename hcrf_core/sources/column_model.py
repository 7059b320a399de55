"""A model of whole columns, which scores each label for each column of a source.

Its features come from four places: the CRF's scores of the column's values; kernel ridge regression
on the training columns' descriptions; the column's name; and what the label's own name and
description say. A label's score is a weighted sum of them, and "none of the labels" scores 0.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hcrf_core.base import archive
from hcrf_core.base.arrays import Bools, Floats
from hcrf_core.features.word_vectors import WordVectors
from hcrf_core.sources.coefficients import FEATURES, Coefficients
from hcrf_core.sources.description import (
    PARTS,
    SLICES,
    WIDTH,
    column_name,
    describe_columns,
    describe_names,
    describe_table,
    name_words,
    unit_rows,
)
from hcrf_core.sources.examples import NO_TABLE, Examples
from hcrf_core.sources.kinds import Kinds, kind_shares
from hcrf_core.sources.precedents import precedents

_SHARPNESS = 2.0  # The kernel of two columns is exp(_SHARPNESS * (similarity - 1)).
_PENALTY = 0.02
_NAME_PENALTY = 0.3
_UNRELATED = 0.3  # Names that have nothing to do with each other are seldom more alike than this.


class Hints(NamedTuple):
    """What a schema says of a label."""

    names: Sequence[str] = ()
    description: str = ""
    examples: Sequence[str] = ()
    many: bool = False


@dataclass(frozen=True)
class SourceColumns:
    """The columns of one source, and what the CRF makes of their values."""

    values: list[list[str]]  # A sample of each column's values.
    names: list[str]  # "" for a column without one.
    rivals: Bools  # (columns, columns): whether two columns usually share their rows
    crf: dict[str, Floats]  # Features by name, each (columns, labels).
    source: str | None = None


@dataclass(frozen=True, eq=False)
class ColumnModel:
    labels: list[str]
    repeats: Floats  # by label: the share of its uses that follow another in their row
    examples: Examples
    kinds: Kinds
    coefficients: Coefficients
    vectors: WordVectors | None
    hints: Mapping[str, Hints] = field(default_factory=dict)

    @cached_property
    def reuse(self) -> Floats:
        """By label: the factor by which a column's odds fall if a rival column has the label."""
        many = [self._hints(label).many for label in self.labels]
        return np.where(many, 1.0, self.repeats)

    @cached_property
    def regimes(self) -> Floats:
        """(labels, regimes): how much is known of each label, which decides its features' weights.

        The regimes are those of `coefficients.REGIMES`.
        """
        has_any, columns = self._targets.any(axis=0), self._columns_by_label
        few = (columns > 0) / np.sqrt(np.maximum(columns, 1))
        return np.column_stack([np.ones(len(few)), few, has_any & (columns == 0), ~has_any])

    def features(self, source: SourceColumns) -> Floats:
        """float32 (columns, labels, features), in the order of `coefficients.FEATURES`."""
        described = describe_columns(source.values, self.vectors)
        names = [*map(column_name, source.names, source.values)]
        found = {name: values[:, : len(self.labels)] for name, values in source.crf.items()}
        found |= self._by_values(described) | self._by_name(names) | self._by_meaning(described)
        similarity = described @ self._regression[0].T
        found |= precedents(self.examples, self._targets, source.source, similarity, names)
        found |= {"constant": np.ones((1, 1)), "presence": self._presence}
        return stack_features(found, len(names), len(self.labels))

    def _hints(self, label: str) -> Hints:
        return self.hints.get(label, Hints())

    @cached_property
    def _targets(self) -> Floats:
        return self.examples.targets(self.labels)

    @cached_property
    def _columns_by_label(self) -> Floats:
        return self._targets[self.examples.table_of != NO_TABLE].sum(axis=0)

    @cached_property
    def _presence(self) -> Floats:
        """By label: the log of how many columns it has in a training source, smoothed."""
        tables = len(set(self.examples.table_of.tolist()) - {NO_TABLE})
        return np.log((self._columns_by_label + 1) / (tables + 1)) * (self._columns_by_label > 0)

    @cached_property
    def _regression(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The examples, their tables, and the dual weights without and with those tables."""
        examples, contexts = unit_rows(self.examples.descriptions), self.examples.contexts()
        kernel, at = _kernel(examples @ examples.T), self.examples.table_of
        in_context = kernel * _context_kernel(contexts @ contexts.T)[np.ix_(at, at)]
        np.fill_diagonal(in_context, 1.0)
        weights = [_ridge(each, self._targets, _PENALTY) for each in (kernel, in_context)]
        return examples, contexts, weights[0], weights[1]

    def _by_values(self, described: Floats) -> dict[str, Floats]:
        examples, contexts, weights, context_weights = self._regression
        by_part = {name: described[:, at] @ examples[:, at].T for name, at in SLICES.items()}
        similarity = sum(by_part.values(), np.zeros((1, 1), np.float32))
        kernel = _kernel(similarity)
        tables = _context_kernel(describe_table(described) @ contexts.T)[:, self.examples.table_of]
        total = sum(weight**2 for _, weight in PARTS.values())
        nearest = {
            f"nearest_{name}": _nearest(by_part[name], self._targets) * (total / weight**2)
            for name, (_, weight) in PARTS.items()
        }
        in_table = (kernel * tables) @ context_weights
        return nearest | {"regression": kernel @ weights, "regression_in_table": in_table}

    @cached_property
    def _known_names(self) -> tuple[list[str], Floats, Floats, Floats, Floats]:
        """Each phrase that is known to stand for a label, and what the features need of them.

        That is: their descriptions, whether each is a label's own name, each label's share of the
        training columns of that name, and the dual weights of a regression on them.
        """
        own = [
            (name_words(name), i)
            for i, label in enumerate(self.labels)
            for name in (label, *self._hints(label).names)
        ]
        said = [(name_words(self._hints(x).description), i) for i, x in enumerate(self.labels)]
        every = [*(name for name, _ in own + said), *self.examples.names]
        phrases = list(dict.fromkeys(filter(None, every)))
        row = {phrase: i for i, phrase in enumerate(phrases)}
        is_own, is_said, seen = np.zeros((3, len(phrases) + 1, len(self.labels)), np.float32)
        for flags, pairs in ((is_own, own), (is_said, said)):
            for phrase, label in pairs:
                flags[row.get(phrase, -1), label] = bool(phrase)
        np.add.at(seen, [row.get(name, -1) for name in self.examples.names], self._targets)
        # In a flat table the header is the label, which says nothing of how to trust names.
        seen[-1], seen[is_own > 0] = 0.0, 0.0
        seen /= np.maximum(seen.sum(axis=1, keepdims=True), 1)
        described = describe_names(phrases, self.vectors)
        meant = np.maximum(np.maximum(is_own, is_said), seen)[:-1]
        weights = _ridge(_name_kernel(described @ described.T), meant, _NAME_PENALTY)
        return phrases, described, np.stack([is_own, seen]), meant, weights

    def _by_name(self, names: list[str]) -> dict[str, Floats]:
        if not any(names):
            return {}
        phrases, known, exact, meant, weights = self._known_names
        row = {phrase: i for i, phrase in enumerate(phrases)}
        is_own, seen = exact[:, [row.get(name, -1) for name in names]]
        similarity = describe_names(names, self.vectors) @ known.T
        near = np.maximum(_nearest(similarity, meant) - _UNRELATED, 0) / (1 - _UNRELATED)
        best, named = near.max(axis=1, keepdims=True), np.array([*map(bool, names)])[:, None]
        others = (best.sum() - best) / max(len(names) - 1, 1)
        return {
            "name_is_label": is_own,
            "name_seen": seen,
            "name_near": near,
            **self._by_words(names),
            "name_regression": _name_kernel(similarity) @ weights,
            # A name that matches no label counts for more where the other columns' names do match.
            "name_unmatched": named * (1 - best) * others,
        }

    @cached_property
    def _word_shares(self) -> dict[str, Floats]:
        """For each word of a known name, how its uses are shared among the labels, smoothed."""
        phrases, _, _, meant, _ = self._known_names
        counts: dict[str, Floats] = {}
        for phrase, labels in zip(phrases, meant, strict=True):
            for word in _stems(phrase):
                counts[word] = counts.get(word, 0) + labels
        return {word: own / (own.sum() + 0.5) for word, own in counts.items()}

    def _by_words(self, names: list[str]) -> dict[str, Floats]:
        """A name may have other words around a label's, as `warranty summary` does."""
        own, nothing = (
            [_stems(name_words(label)) for label in self.labels],
            np.zeros(len(self.labels)),
        )
        contains, shares = [], []
        for words in map(_stems, names):
            contains.append([len(words & label) / max(len(label), 1) for label in own])
            shares.append(
                sum((self._word_shares.get(word, nothing) for word in sorted(words)), nothing)
            )
        return {"name_contains": np.array(contains) ** 2, "name_words": np.minimum(shares, 1.5)}

    @cached_property
    def _meanings(self) -> tuple[Floats, Floats, Floats]:
        """By label: the vector of its words, and its kinds by those words and by its examples."""
        hints = [self._hints(label) for label in self.labels]
        names = [" ".join([x, *h.names]) for x, h in zip(self.labels, hints, strict=True)]
        said = [h.description or name for name, h in zip(names, hints, strict=True)]
        texts = [name_words(f"{name} {text}") for name, text in zip(names, said, strict=True)]
        words = self.vectors.embed(texts) if self.vectors else np.zeros((len(texts), 1))
        matches = [self.kinds.of_names(some, self.vectors) for some in (self.labels, said, texts)]
        match = np.mean(matches, axis=0)
        by_words = kind_shares(match) * match.max(axis=1, keepdims=True)
        by_examples = self._targets.T @ kind_shares(self.kinds.of_columns(self._regression[0]))
        return words, by_words, unit_rows(by_examples)

    def _by_meaning(self, described: Floats) -> dict[str, Floats]:
        words, by_words, by_examples = self._meanings
        kinds = self.kinds.of_columns(described)
        found = {
            "kind_by_words": kinds @ by_words.T,
            "kind_by_examples": unit_rows(kind_shares(kinds)) @ by_examples.T,
        }
        if self.vectors:
            found["label_words"] = unit_rows(described[:, SLICES["words"]]) @ words.T
        return found

    def with_hints(self, hints: Mapping[str, Hints], labels: list[str]) -> "ColumnModel":
        """Take over a schema's hints, in place of those of the same labels.

        `labels` starts with the present labels, and may add others.
        """
        values = {label: hint.examples for label, hint in hints.items()}
        listed = self.examples.table_of == NO_TABLE
        kept = self.examples.where(~(listed & np.isin(self.examples.labels, list(values))))
        return replace(
            self,
            labels=labels,
            repeats=np.pad(self.repeats, (0, len(labels) - len(self.labels))),
            examples=Examples.joined([kept, Examples.of_values(values, self.vectors)]),
            hints={**self.hints, **hints},
        )

    def stored(self) -> tuple[dict[str, Any], archive.Arrays]:
        """Return the facts and arrays that stand for this model in a file, but for its vectors."""
        examples = self.examples
        facts = {
            "labels": self.labels,
            "hints": {label: hints._asdict() for label, hints in self.hints.items()},
            "example_labels": examples.labels,
            "example_names": examples.names,
            "kinds": self.kinds.phrases,
            "coefficients": self.coefficients.named(),
        }
        arrays = {
            "label_repeats": self.repeats,
            "examples": examples.descriptions,
            "example_tables": examples.table_of,
            "tables": examples.tables,
            "table_sources": examples.sources,
            "table_corrected": examples.corrected,
            "kinds": self.kinds.weights,
        }
        return {"columns": facts}, arrays

    @classmethod
    def restored(
        cls, facts: dict[str, Any], arrays: archive.Arrays, vectors: WordVectors | None
    ) -> "ColumnModel":
        own, described = facts["columns"], arrays["examples"]
        if described.shape != (len(own["example_labels"]), WIDTH):
            raise archive.FormatError("is damaged: its columns do not fit together")
        examples = Examples(
            own["example_labels"],
            own["example_names"],
            described,
            arrays["example_tables"],
            arrays["tables"],
            arrays["table_sources"],
            arrays["table_corrected"],
        )
        return cls(
            own["labels"],
            arrays["label_repeats"],
            examples,
            Kinds(own["kinds"], arrays["kinds"]),
            Coefficients.of(own["coefficients"]),
            vectors,
            {label: Hints(**hints) for label, hints in own["hints"].items()},
        )


def stack_features(found: Mapping[str, Floats], columns: int, labels: int) -> Floats:
    """Lay named features out as (columns, labels, features). Those that are missing are 0."""
    stacked = np.zeros((columns, labels, len(FEATURES)), np.float32)
    for name, values in found.items():
        stacked[:, :, FEATURES.index(name)] = values
    return stacked


def _stems(phrase: str) -> set[str]:
    return {word.removesuffix("s") for word in phrase.split()}


def _kernel(similarity: Floats) -> Floats:
    return np.exp(_SHARPNESS * (similarity - 1))


def _context_kernel(similarity: Floats) -> Floats:
    return (1 + similarity**2) / 2


def _name_kernel(similarity: Floats) -> Floats:
    return similarity**3


def _ridge(kernel: Floats, targets: Floats, penalty: float) -> Floats:
    return np.linalg.solve(kernel + penalty * np.eye(len(kernel), dtype=np.float32), targets)


def _nearest(similarity: Floats, targets: Floats) -> Floats:
    """(columns, labels): the similarity of each label's nearest example, or 0 if it has none."""
    found = np.zeros((len(similarity), targets.shape[1]), np.float32)
    labels, examples = np.nonzero(targets.T)
    if len(examples):
        present, starts = np.unique(labels, return_index=True)
        found[:, present] = np.maximum.reduceat(similarity[:, examples], starts, axis=1)
    return found
