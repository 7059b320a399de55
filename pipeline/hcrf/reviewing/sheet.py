"""Writing the sheet that `hcrf.data.formats.review_sheet` reads."""

import csv
import io
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from hcrf.data.formats.review_sheet import format_token_labels, guard
from hcrf.inference.spans import merged_spans

_CELL = 32_767  # The most characters that a workbook's cell holds.

# Each column's width, and the note on its header.
_COLUMNS = {
    "row": (6, "Lines with one number are one row. Delete the rows that you have not checked."),
    "field": (7, "The order within the row. To add a field, insert a line numbered like 2.5."),
    "field_name": (16, "The header or key that the field came with. Leave it as it is."),
    "field_text": (44, "To move a boundary, move words between this cell and the next."),
    "field_label": (22, "Correct the label: pick one, type a new one, or clear it if unsure."),
    "whole_column": (14, "Type yes if the label holds for this source's whole column."),
    "confidence": (13, "How confident the model was of its label."),
    "token_labels": (
        60,
        "Write [text](Label). If you change only the field's label or text, these are dropped.",
    ),
    "source": (14, None),
    "id": (14, None),
    "row_text": (40, "The raw string that the fields were cut from. Leave it as it is."),
    "guessed_label": (22, "The model's prediction. Leave it as it is."),
    "guessed_tokens": (14, "The model's prediction. Leave it as it is."),
}
_CONFIDENT = 0.9  # A label with less confidence is highlighted.

SheetLine = dict[str, Any]


def lines_of(rows: list[dict[str, Any]]) -> Iterator[SheetLine]:
    """Yield one line of the sheet for each field that has text."""
    for number, row in enumerate(rows, 1):
        for position, field in enumerate(row["fields"], 1):
            if field["confidence"] is not None:
                markup = format_token_labels(field["text"], merged_spans(field))
                markup = markup if len(markup) < _CELL // 2 else ""
                yield {
                    "row": number,
                    "field": position,
                    "field_name": field.get("name"),
                    "field_text": field["text"],
                    "field_label": field["label"],
                    "whole_column": None,
                    "confidence": round(field["confidence"], 2),
                    "token_labels": markup,
                    "source": row["source"],
                    "id": row["id"],
                    "row_text": row["text"] if field.get("start") is not None else None,
                    "guessed_label": field["label"],
                    "guessed_tokens": markup,
                }


def as_csv(lines: list[SheetLine]) -> bytes:
    """Write CSV with a byte-order mark, which Excel needs to recognise UTF-8."""
    stream = io.StringIO()
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_COLUMNS)
    for line in lines:
        cells = (line[name] for name in _COLUMNS)
        writer.writerow(guard(cell) if isinstance(cell, str) else cell for cell in cells)
    return stream.getvalue().encode("utf-8-sig")


def as_workbook(lines: list[SheetLine], labels: list[str]) -> bytes:
    from xlsxwriter import Workbook

    stream, names = io.BytesIO(), list(_COLUMNS)
    with Workbook(stream, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # A fixed date keeps it repeatable.
        sheet, choices = book.add_worksheet("review"), book.add_worksheet("labels")
        heading = book.add_format({"bold": True, "bottom": 1})
        for j, (name, (width, note)) in enumerate(_COLUMNS.items()):
            sheet.set_column(j, j, width, book.add_format(_style(name)))
            sheet.write_string(0, j, name, heading)
            if note:
                sheet.write_comment(0, j, note)
        for i, line in enumerate(lines, 1):
            for j, name in enumerate(names):
                _write(sheet, i, j, line[name], book.add_format(_style(name, line)))
        sheet.freeze_panes(1, 0)
        for i, label in enumerate(labels):
            _write(choices, i, 0, label, None)
        choices.hide()
        j, source = names.index("field_label"), f"=labels!$A$1:$A${max(len(labels), 1)}"
        offer = {"validate": "list", "source": source, "show_error": False}
        sheet.data_validation(1, j, 2 * len(lines), j, offer)
    return stream.getvalue()


def _write(sheet: Any, i: int, j: int, value: Any, style: Any) -> None:
    # A workbook never runs text as a formula, so text needs no protective apostrophe. The reader
    # removes one all the same, so text that starts with an apostrophe gets a second.
    if isinstance(value, str):
        sheet.write_string(i, j, guard(value) if value.startswith("'") else value, style)
    else:
        sheet.write(i, j, value, style)


def _style(name: str, line: SheetLine | None = None) -> dict[str, Any]:
    """Text cells stay text when edited. Rows are banded, and unsure labels are yellow."""
    style: dict[str, Any] = {"valign": "top", "align": "left"}
    if name not in ("row", "field", "confidence"):
        style["num_format"] = "@"
    if name in ("field_text", "field_label", "whole_column", "token_labels"):
        style["text_wrap"] = name == "field_text"
    else:
        style["font_color"] = "#6B7280"
    if line and name == "field_label" and line["confidence"] < _CONFIDENT:
        style["bg_color"] = "#FFF2B3"
    elif line and line["row"] % 2 == 0:
        style["bg_color"] = "#EEF2F7"
    return style
