"""Joining a field's labelled tokens into longer spans, for people to read."""

from typing import Any

from hcrf_core.crf.states import OUTSIDE


def merged_spans(field: dict[str, Any]) -> list[dict[str, Any]]:
    """Join neighbouring spans that have the same label and nothing visible between them.

    Each result has a `start`, an `end` and a `label`. Spans labelled `O` or None are left out.
    """
    merged: list[dict[str, Any]] = []
    for span in field["spans"] or ():
        last = merged[-1] if merged and merged[-1]["label"] == span["label"] else None
        if last and _is_blank(field["text"][last["end"] : span["start"]]):
            last["end"] = span["end"]
        elif span["label"] not in (None, OUTSIDE):
            merged.append({key: span[key] for key in ("start", "end", "label")})
    return merged


def _is_blank(text: str) -> bool:
    return all(character.isspace() or not character.isprintable() for character in text)
