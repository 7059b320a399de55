"""The corpora, their splits, and Markdown tables of results."""

import argparse
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

Row = dict[str, Any]
Split = tuple[list[Row], list[Row]]


def arguments(description: str | None, parts: Sequence[str] = ()) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpora", type=Path, help="the folder that holds the corpora")
    if parts:
        parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    return parser.parse_args()


def use_one_core() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def read(folder: Path, corpus: str, file: str = "*") -> list[Row]:
    files = sorted((folder / corpus).glob(f"{file}.jsonl"))
    if not files:
        raise SystemExit(f"There is no {folder / corpus / file}.jsonl")
    return [json.loads(line) for path in files for line in path.read_bytes().splitlines()]


def by_source(rows: list[Row]) -> Iterator[Split]:
    """Split the rows once for each source, holding that source out."""
    for source in sorted({row["source"] for row in rows}):
        yield [r for r in rows if r["source"] != source], [r for r in rows if r["source"] == source]


def test_splits(folder: Path, corpus: str) -> list[Split]:
    if (folder / corpus / "test.jsonl").exists():
        return [(read(folder, corpus, "train"), read(folder, corpus, "test"))]
    return list(by_source(read(folder, corpus)))


def recased(rows: list[Row], case: Callable[[str], str]) -> list[Row]:
    return [
        row
        | {"text": case(row["text"])}
        | {"fields": [field | {"text": case(field["text"])} for field in row["fields"]]}
        for row in rows
    ]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    def cell(value: Any) -> str:
        return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)

    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(cell, row))} |", flush=True)
