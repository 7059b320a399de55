"""The peer: CRFsuite, with labels flattened to begin/inside x field label x token label."""

import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pycrfsuite

from benchmarks.corpora import Row
from hcrf_core.base.strings import Strings
from hcrf_core.features.featurizer import Featurizer
from hcrf_core.features.templates import FeatureSet
from hcrf_core.text.lexer import lex

Bounds = list[tuple[int, int]]
Items = list[list[str]]
Describer = Callable[[Sequence[str]], list[tuple[Bounds, Items]]]

WORDS = re.compile(r"\S+")
PIECES = re.compile(r"[^\W\d_]+|\d+(?:\.\d+)?|\S")


@lru_cache(maxsize=1 << 18)
def _token_features(token: str) -> tuple[list[str], dict[int, list[str]]]:
    """A token's own features, and those that it lends to a neighbour at each offset."""
    lower = token.lower()
    core = lower.strip(".,;:()[]\"'") or lower
    shape = re.sub(
        r"\d", "9", "".join("X" if c.isupper() else "x" if c.isalpha() else c for c in token)
    )
    brief = re.sub(r"(.)\1+", r"\1", shape)
    own = [
        "bias",
        f"w={lower}",
        f"core={core}",
        f"shape={shape[:8]}",
        f"brief={brief}",
        f"len={min(len(core), 9)}",
    ]
    own += [f"p{n}={core[:n]}" for n in (1, 2, 3)] + [f"s{n}={lower[-n:]}" for n in (1, 2, 3)]
    lent = [f"w={core}", f"brief={brief}", f"end={lower[-1]}"]
    return own, {offset: [f"{offset}:{feature}" for feature in lent] for offset in (-2, -1, 1, 2)}


def usual_features(tokens: re.Pattern[str]) -> Describer:
    """Shapes, affixes, position and a window of two tokens, cached by token."""

    def describe(text: str) -> tuple[Bounds, Items]:
        bounds = [match.span() for match in tokens.finditer(text)]
        cached = [_token_features(text[start:end]) for start, end in bounds]
        items = []
        for t, (own, _) in enumerate(cached):
            spaced = t == 0 or bounds[t - 1][1] < bounds[t][0]
            item = [*own, f"tenth={10 * t // len(cached)}", "spaced" if spaced else "joined"]
            for offset in (-2, -1, 1, 2):
                inside = 0 <= t + offset < len(cached)
                item += cached[t + offset][1][offset] if inside else [f"{offset}:edge"]
            items.append(item)
        return bounds, items

    return lambda texts: [describe(text) for text in texts]


def our_features(features: FeatureSet) -> Describer:
    """Use exactly the tokens and features that hcrf uses."""
    featurizer = Featurizer(features)

    def describe(texts: Sequence[str]) -> list[tuple[Bounds, Items]]:
        tokens = lex(Strings.of(texts))
        keys = featurizer.keys(
            featurizer.analyse(tokens), featurizer.all, np.arange(len(tokens.starts))
        )
        items = [[f"{key:x}" for key in own if key] for own in keys.T.tolist()]
        base = tokens.characters.offsets[:-1].repeat(np.diff(tokens.offsets))
        bounds = list(
            zip((tokens.starts - base).tolist(), (tokens.ends - base).tolist(), strict=True)
        )
        return [
            (bounds[low:high], items[low:high]) for low, high in pairwise(tokens.offsets.tolist())
        ]

    return describe


def sequences(
    rows: Sequence[Row], describe: Describer, raw: bool
) -> Iterator[tuple[str, Bounds, Items]]:
    """Turn each row into one token sequence. Given fields get their features separately."""
    if raw:
        texts = [row["text"] for row in rows]
        yield from ((text, *found) for text, found in zip(texts, describe(texts), strict=True))
        return
    cells = [
        [field["text"] if isinstance(field, dict) else field for field in row["fields"]]
        for row in rows
    ]
    described = iter(describe([text for texts in cells for text in texts]))
    for texts in cells:
        bounds: Bounds = []
        items: Items = []
        at = 0
        for text, (own_bounds, own_items) in zip(texts, described, strict=False):
            bounds += [(at + start, at + end) for start, end in own_bounds]
            items += [[*item, "begins"] for item in own_items[:1]] + own_items[1:]
            at += len(text) + 1
        yield " ".join(texts), bounds, items


def gold_fields(row: Row, text: str) -> Iterator[tuple[int, int, Row]]:
    at = 0
    for field in row["fields"]:
        start = text.index(field["text"], at)
        at = start + len(field["text"])
        yield start, at, field


def _token_label(field: Row, offset: int) -> str:
    spans = field.get("spans") or []
    return next(
        (s["label"] for s in spans if s["start"] <= offset < s["end"]), "O" if spans else ""
    )


def flat_labels(row: Row, text: str, bounds: Bounds) -> list[str]:
    """A token that lies between the fields has a field label with no name."""
    labels = ["I||"] * len(bounds)
    for start, end, field in gold_fields(row, text):
        inside = [t for t, (first, _) in enumerate(bounds) if start <= first < end]
        for t in inside:
            token = _token_label(field, bounds[t][0] - start)
            labels[t] = f"{'B' if t == inside[0] else 'I'}|{field['label']}|{token}"
    return labels


def new_trainer(
    rows: Sequence[Row], describe: Describer, raw: bool, **params: Any
) -> pycrfsuite.Trainer:
    trainer = pycrfsuite.Trainer(verbose=False)
    for row, (text, bounds, items) in zip(rows, sequences(rows, describe, raw), strict=True):
        trainer.append(items, flat_labels(row, text, bounds))
    trainer.set_params({"c1": 0.0, "c2": 0.1, "feature.possible_transitions": True} | params)
    return trainer


def cut(labels: list[str]) -> Iterator[tuple[str, range]]:
    """Each field's label and tokens."""
    names = [label.split("|")[1] for label in labels]
    starts = [
        t for t, label in enumerate(labels) if not t or label[0] == "B" or names[t] != names[t - 1]
    ]
    return ((names[low], range(low, high)) for low, high in pairwise([*starts, len(labels)]))


def train_and_score(
    train: list[Row], test: list[Row], describe: Describer, raw: bool, **params: Any
) -> tuple[float, float | None]:
    """Field F1, and accuracy on those of hcrf's tokens that lie inside gold spans."""
    tagger = pycrfsuite.Tagger()
    with tempfile.NamedTemporaryFile() as model:
        new_trainer(train, describe, raw, **params).train(model.name)
        tagger.open(model.name)
    return score(tagger, test, describe, raw)


def score(
    tagger: pycrfsuite.Tagger, test: list[Row], describe: Describer, raw: bool
) -> tuple[float, float | None]:
    right = total = 0
    tokens: list[bool] = []
    fine = sequences(test, our_features(FeatureSet(["always"])), raw)
    for row, (text, bounds, items), (_, ours, _) in zip(
        test, sequences(test, describe, raw), fine, strict=True
    ):
        labels, gold = tagger.tag(items), list(gold_fields(row, text))
        if raw:
            found = {(bounds[t[0]][0], bounds[t[-1]][1], name) for name, t in cut(labels) if name}
        else:  # The boundaries are known, so a field takes its tokens' commonest label.
            found = set()
            for start, end, _ in gold:
                votes = [
                    label.split("|")[1]
                    for label, (at, _) in zip(labels, bounds, strict=True)
                    if start <= at < end
                ]
                found |= {(start, end, name) for name, _ in Counter(votes).most_common(1)}
        right += len(found & {(start, end, field["label"]) for start, end, field in gold})
        total += len(found) + len(gold)
        holder = (
            np.searchsorted([start for start, _ in bounds], [start for start, _ in ours], "right")
            - 1
        )
        for truth, t in zip(flat_labels(row, text, ours), holder, strict=True):
            if truth.split("|")[2] not in ("", "O"):
                tokens.append(truth.split("|")[2] == labels[t].split("|")[2])
    return 2 * right / total, float(np.mean(tokens)) if tokens else None
