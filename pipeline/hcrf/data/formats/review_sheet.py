"""The sheet that people correct: one line a field, with token labels as `[76](TempValue)°F`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from hcrf.data import records
from hcrf.data.casting import as_text
from hcrf.data.rows import FIELDS, Contents, Piece, RawBatch, Reject
from hcrf.data.values import key
from hcrf.errors import InputError

HEADERS = ("row", "field", "field_text", "field_label")

# What a spreadsheet would take, in a CSV file, for a formula or for a number or date to rewrite.
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_FRAGILE = re.compile(
    rf"'*+(?:\s*+[-=+@].*|(?![1-9]\d{{0,10}}\Z)(?=\D*+\d)(?:[-+\d\s.,:/%$€£()e]|[ap]m|{_MONTH})++"
    r"|true|false)",
    re.DOTALL | re.IGNORECASE,
)
_ESCAPED = r"(?:\\.|[^\\\[\]])"
_PART = re.compile(rf"\[({_ESCAPED}*+)\] *\(((?:\\.|[^\\)])*+)\)|({_ESCAPED}++)|(.)", re.DOTALL)

NumberedLine = tuple[int, dict[str, str]]  # A line's number, and its cells by header.


def guard(text: str) -> str:
    """A cell with an apostrophe in front, if it needs one to stay text. Reading takes it off."""
    return f"'{text}" if _FRAGILE.fullmatch(text) else text


def _unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FRAGILE.fullmatch(text) else text


def format_token_labels(text: str, spans: Iterable[Mapping[str, Any]] | None) -> str:
    """Mark spans (`start`, `end`, `label`; in order) in a field's text. Blank if there are none."""
    parts, done = [], 0
    for span in spans or ():
        start, end, label = span["start"], span["end"], _escape(span["label"] or "", ")")
        parts.append(f"{_escape(text[done:start])}[{_escape(text[start:end])}]({label})")
        done = end
    return "".join(parts) + _escape(text[done:]) if parts else ""


def parse_token_labels(text: str, markup: str) -> list[dict[str, Any]]:
    """The spans of `text` that `markup` marks. The two may differ in white space only."""
    places = [i for i, character in enumerate(text) if not character.isspace()]
    spans, seen = [], ""
    for part in _PART.finditer(markup):
        marked, label, plain, stray = part.groups()
        if stray:
            raise ValueError(
                rf"`token_labels` has a stray {stray}. Write [text](Label), or \{stray}."
            )
        solid = "".join(_unescape(marked or plain or "").split())
        if marked is not None and not solid:
            raise ValueError("`token_labels` has a label on no text.")
        if marked and len(seen) + len(solid) <= len(places):
            start, end = places[len(seen)], places[len(seen) + len(solid) - 1] + 1
            spans.append({"start": start, "end": end, "label": _unescape(label).strip() or None})
        seen += solid
    if seen and seen != "".join(text.split()):
        raise ValueError("`token_labels`, without its marks, differs from `field_text`.")
    return spans


def _spans(cells: dict[str, str]) -> list[dict[str, Any]]:
    """A line's spans. Guessed ones, left as they were, hold only for the guessed label and text."""
    text, markup = cells["field_text"], cells.get("token_labels", "")
    if markup.strip() != cells.get("guessed_tokens", "").strip():
        return parse_token_labels(text, markup)
    if cells["field_label"].strip() == cells.get("guessed_label", "").strip():
        with suppress(ValueError):
            return parse_token_labels(text, markup)
    return []


def _column(cells: dict[str, str]) -> tuple[str, str]:
    """A line's source, and its field's name or else its position."""
    return cells.get("source", ""), cells.get("field_name") or cells["field"].strip()


def _escape(text: str, special: str = "[]") -> str:
    return re.sub(rf"[\\{re.escape(special)}]", r"\\\g<0>", text)


def _unescape(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)


@dataclass(frozen=True)
class ReviewSheet:
    """A whole sheet, since sorting can put the lines of a tuple anywhere."""

    file: str
    pieces: Sequence[Piece]
    labelled: bool

    @property
    def size(self) -> int:
        return sum(piece.size for piece in self.pieces)

    def batches(self) -> Iterator[RawBatch]:
        rejects: list[Reject] = []
        groups: dict[str, list[NumberedLine]] = {}
        answers = self.column_answers() if self.labelled else {}
        for number, cells in self._lines(rejects):
            cells["field_label"] = answers.get(_column(cells), cells["field_label"])
            if row := cells["row"].strip():
                groups.setdefault(row, []).append((number, cells))
            else:
                rejects.append(self._reject(number, cells, "`row` is blank."))
        tuples = {}
        for row in sorted(groups, key=lambda row: (len(row), row)):
            record = self._tuple(groups[row])
            if isinstance(record, Reject):
                rejects.append(record)
            else:
                tuples[groups[row][0][0]] = record
        batch = records.to_batch(
            self.file, [*tuples], [*tuples.values()], flat=False, labelled=self.labelled
        )
        yield batch.rejecting(rejects)

    def column_answers(self) -> dict[tuple[str, str], str]:
        """Return the label of each (source, column) that a line marks as `whole_column`."""
        answers: dict[tuple[str, str], str] = {}
        for number, cells in self._lines([]):
            if key(cells.get("whole_column", "")) not in ("", "no", "n", "false", "0"):
                label = cells["field_label"].strip()
                if answers.setdefault(_column(cells), label) != label:
                    raise InputError(
                        f"{self.file}, row {number}: another line gives this whole column the "
                        f"label {answers[_column(cells)]!r}."
                    )
        return answers

    def _lines(self, rejects: list[Reject]) -> Iterator[NumberedLine]:
        for batch in (batch for piece in self.pieces for batch in piece.batches()):
            rejects.extend(batch.rejects)
            names = [key(name) for name in batch.table.column_names]
            columns = [as_text(c.combine_chunks()).view(pa.binary()) for c in batch.table.columns]
            for number, *cells in zip(
                batch.numbers, *(c.to_pylist() for c in columns), strict=True
            ):
                texts = ((cell or b"").decode("utf-8", "surrogateescape") for cell in cells)
                yield int(number), dict(zip(names, map(_unguard, texts), strict=True))

    def _tuple(self, lines: list[NumberedLine]) -> dict[str, Any] | Reject:
        fields: dict[float, dict[str, Any]] = {}
        for number, cells in lines:
            try:
                if not re.fullmatch(r"\d+([.,]\d*)?", place := cells["field"].strip()):
                    raise ValueError("`field` must be a number.")
                if (position := float(place.replace(",", "."))) in fields:
                    raise ValueError(f"`field` {place} occurs twice in `row` {cells['row']}.")
                spans = _spans(cells) if self.labelled else []
            except ValueError as error:
                return self._reject(number, cells, str(error))
            label = cells["field_label"].strip() or None
            text, name = cells["field_text"], cells.get("field_name")
            fields[position] = {"text": text, "name": name, "label": label, "spans": spans}
        source, text = (
            next(filter(None, (cells.get(name) for _, cells in lines)), "")
            for name in ("source", "row_text")
        )
        return {
            "source": source,
            "text": text,
            "fields": [fields[position] for position in sorted(fields)],
        }

    def _reject(self, number: int, cells: dict[str, str], reason: str) -> Reject:
        return Reject(self.file, number, reason, " | ".join(cells.values()))


def as_tuples(file: str, contents: Contents, labelled: bool) -> Contents:
    """The tuples of a review sheet. Any other table is returned as it is."""
    if not set(HEADERS) <= set(map(key, contents.schema.names)):
        return contents
    schema = pa.schema([("source", pa.string()), ("text", pa.string()), ("fields", FIELDS)])
    return Contents(schema, [ReviewSheet(file, contents.pieces, labelled)])
