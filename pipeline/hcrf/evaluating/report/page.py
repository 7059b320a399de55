"""Chooses what the page shows. The templates escape all that they are given."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import jinja2
import numpy as np

from hcrf.evaluating.mistakes import MistakeKind
from hcrf.evaluating.scores import UNMATCHED, Evaluation, LabelScores, Scores
from hcrf.evaluating.tallying import Tally
from hcrf.inference.model import Model
from hcrf.inference.spans import merged_spans
from hcrf_core.crf.metrics import LEFT_ALONE
from hcrf_core.crf.states import OUTSIDE

_SOURCES, _MATRIX_LABELS = 100, 40
_KINDS = {"fields": 15, "tokens": 8}
_FIELDS, _CHARACTERS = 30, 240
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

Field = dict[str, Any]


def render(result: Evaluation, counts: Tally, model: Model, examples: bool = True) -> bytes:
    """Without `examples`, the page holds no text of any row."""
    sources = sorted(result.sources.items(), key=lambda item: item[1].field_f1 or 0.0)[:_SOURCES]
    labels = [*model.token_labels, *model.field_labels, *result.unknown_labels]
    page = environment(labels).get_template("page.html")
    return page.render(
        result=result,
        model=model,
        name=PurePosixPath((model.origin or "a model").partition("?")[0]).name,
        measures={k: v for k, v in Scores.TITLES.items() if getattr(result.overall, k) is not None},
        sources=sources,
        field_labels=_worst_first(result.field_labels),
        token_labels=_worst_first(result.token_labels),
        matrix=_matrix(result),
        mistakes=[
            (kind, n, counts.mistakes.rows[kind] if examples else []) for kind, n in _kinds(counts)
        ],
        examples=examples,
        outside=OUTSIDE,
        left_alone=LEFT_ALONE,
        unmatched=UNMATCHED,
    ).encode()


def environment(labels: list[str]) -> jinja2.Environment:
    """Load the templates, and give each label a hue."""
    hues = {label: round(i * 137.5 + 200) % 360 for i, label in enumerate(dict.fromkeys(labels))}
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("hcrf.evaluating.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        hue=lambda label: hues.get(label, 0),
        score=lambda value: "–" if value is None else f"{value:.3f}",
        thousands="{:,.0f}".format,
        pieces=_pieces,
        window=_window,
        unlike=_unlike,
    )
    return templates


def _visible(value: Any) -> Any:
    """Spell out the characters that a browser would drop, or that would reorder the page."""
    return _UNPRINTABLE.sub(lambda m: ascii(m[0])[1:-1], value) if type(value) is str else value


def _worst_first(labels: dict[str, LabelScores]) -> dict[str, LabelScores]:
    return dict(sorted(labels.items(), key=lambda item: (item[1].f1 or 0.0, -item[1].gold)))


def _matrix(result: Evaluation) -> list[tuple[str, list[int], int]]:
    """List the most confused gold labels, each with its counts by predicted label and its total."""
    labels, counts = result.confusion_matrix()
    confused = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    kept = np.sort(np.argsort(-confused, kind="stable")[:_MATRIX_LABELS])
    return [(labels[i], counts[i, kept].tolist(), int(counts[i].sum())) for i in kept]


def _kinds(counts: Tally) -> Iterator[tuple[MistakeKind, int]]:
    """Yield the commonest kinds of mistake with their counts: on fields first, then on tokens."""
    for level, most in _KINDS.items():
        totals: Counter[Any] = Counter()
        for (_, pair), count in counts.pairs[level].items():
            if (level, *pair) in counts.mistakes.rows:
                totals[level, *pair] += count
        yield from sorted(totals.items(), key=lambda item: (-item[1], str(item[0])))[:most]


def _window(fields: list[Field]) -> list[tuple[int, Field | None]]:
    """Number the fields that have text. Of a wide row, keep those near its first mistake."""
    filled = [(i, field) for i, field in enumerate(fields) if (field["text"] or "").strip()]
    first = next((n for n, (_, field) in enumerate(filled) if field.get("wrong")), 0)
    start = max(0, min(first - 3, len(filled) - _FIELDS))
    gap: list[tuple[int, Field | None]] = [(-1, None)]
    after = start + _FIELDS < len(filled)
    return [*gap[: start > 0], *filled[start : start + _FIELDS], *gap[:after]]


def _unlike(fields: list[Field], others: list[Field]) -> list[Field]:
    """Flag each field as wrong if `others` give the same text different token labels."""

    def labelled_text(field: Field) -> tuple[str, list[str | None]]:
        nonspace = [(c, label) for text, label in _pieces(field) for c in "".join(text.split())]
        return "".join(c for c, _ in nonspace), [label for _, label in nonspace]

    known = dict(labelled_text(other) for other in others if other["spans"])
    judged = [(field, *labelled_text(field)) for field in fields if field["text"]]
    return [
        field | {"wrong": bool(field["spans"]) and known.get(text, labels) != labels}
        for field, text, labels in judged
    ]


def _pieces(field: Field) -> list[tuple[str, str | None]]:
    """Cut a field's text into runs of one token label. Text outside any span gets None."""
    text, pieces, done = field["text"][:_CHARACTERS], list[tuple[str, str | None]](), 0
    for span in merged_spans(field):
        start, end, label = span["start"], span["end"], span["label"]
        pieces += [(text[done:start], None), (text[start:end], label)]
        done = end
    pieces.append((text[done:] + "…" * (len(field["text"]) > _CHARACTERS), None))
    return [(piece, label) for piece, label in pieces if piece.strip()]
