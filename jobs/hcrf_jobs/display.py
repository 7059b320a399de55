"""Results on standard output. Users' text is never read as markup or terminal codes."""

import json
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hcrf import Evaluation, Scores

_CONFUSIONS = 10
_SOURCES = 50


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2))


def safe(text: object, limit: int | None = None) -> str:
    """Return the text as one line, with control characters escaped."""
    shown = str(text)
    shown = shown[: limit - 3] + "..." if limit and len(shown) > limit else shown
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in shown)


def show_examples(texts: Sequence[str]) -> str:
    return " | ".join(safe(text, 30) for text in texts)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, with numbers aligned right, three decimals a float, and a dash for None."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for i, name in enumerate(header):
        numeric = all(isinstance(row[i], int | float | None) for row in rows)
        table.add_column(Text(safe(name)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    width = None if sys.stdout.isatty() else shutil.get_terminal_size((160, 0)).columns
    console = Console(width=width, highlight=False)
    console.print(Text(safe(title), "bold"), soft_wrap=True)  # It may hold a path.
    console.print(table, "", sep="\n")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else safe(value)


def print_scores(title: str, first: str, rows: Iterable[tuple[str, "Scores"]]) -> None:
    from hcrf import Scores

    rows = list(rows)
    shown = [name for name in Scores.TITLES if any(getattr(s, name) is not None for _, s in rows)]
    cells = [(name, scores.rows, *(getattr(scores, m) for m in shown)) for name, scores in rows]
    print_table(title, [first, "rows", *(Scores.TITLES[name] for name in shown)], cells)


def print_evaluation(result: "Evaluation") -> None:
    for title, labels in [("Field labels", result.field_labels), ("Spans", result.token_labels)]:
        if labels:
            cells = [(name, s.gold, s.precision, s.recall, s.f1) for name, s in labels.items()]
            print_table(title, ["label", "count", "precision", "recall", "F1"], cells)
    if result.confusions:
        confusions = [
            (
                c.gold,
                c.predicted or "(other boundaries)",
                c.count,
                " | ".join(safe(e.text, 30) for e in c.examples),
            )
            for c in result.confusions[:_CONFUSIONS]
        ]
        print_table("Commonest confusions", ["gold", "predicted", "count", "examples"], confusions)
    sources = list(result.sources.items())
    if len(sources) > _SOURCES:
        sources = sorted(sources, key=lambda item: item[1].field_f1 or 0.0)[:_SOURCES]
    if len(sources) > 1:
        worst = (f"worst ({result.worst_source})", result.sources[str(result.worst_source)])
        sources += [("all rows", result.overall), worst, ("mean of sources", result.mean)]
    print_scores("Scores", "source", sources)
    if result.unknown_labels:
        print(
            "Labels that the model lacks, counted as wrong:", safe(", ".join(result.unknown_labels))
        )
