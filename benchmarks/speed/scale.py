"""How time and memory grow with the rows, and what a second worker gives."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import xlsxwriter

from benchmarks.corpora import print_table
from benchmarks.speed.inputs import make
from benchmarks.speed.timing import Cost, hcrf
from hcrf import evaluate

SIZES = (20_000, 200_000)
MILLION = 1_000_000
FIXED = ("--max-iterations", 30, "--tolerance", 0, "--no-track")


def _write_formats(folder: Path) -> None:
    """The rows of `tuples.parquet` as JSON Lines, and their first six fields as flat tables."""
    rows = pq.read_table(folder / "tuples.parquet")
    (folder / "tuples.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in rows.to_pylist()))
    six = pc.list_slice(rows["fields"], 0, 6, return_fixed_size_list=True)
    flat = pa.table({name: pc.list_element(six, i) for i, name in enumerate("abcdef")})
    pa.csv.write_csv(flat, folder / "flat.csv")
    with xlsxwriter.Workbook(folder / "flat.xlsx") as book:
        sheet = book.add_worksheet()
        lines = [flat.column_names, *zip(*flat.to_pydict().values(), strict=True)]
        for number, line in enumerate(lines):
            sheet.write_row(number, 0, line)


def _commands(folder: Path, model: Path) -> dict[str, list[Any]]:
    labelled, tuples = folder / "labelled.parquet", folder / "tuples.parquet"
    training = ["train", labelled, "--out", folder / "model", *FIXED]
    variants = {
        "Parquet": [tuples],
        "--independent": [tuples, "--independent"],
        "--top-k 5": [tuples, "--top-k", 5],
        "--wide": [tuples, "--wide"],
        "--baseline": [folder / "night.parquet", "--baseline", folder / "Parquet", "--no-track"],
        "JSON Lines": [folder / "tuples.jsonl"],
        "CSV": [folder / "flat.csv", "--header"],
        "Excel": [folder / "flat.xlsx", "--header"],
    }
    return {
        "train": training,
        "train --adapt-to": [*training, "--adapt-to", folder / "other.parquet"],
        "train --segment": [*training, "--segment"],
        "crossval": ["crossval", labelled, *FIXED],
        "evaluate": ["evaluate", labelled, "--model", model],
        "check": ["check", labelled],
        **{
            f"label, {name}": ["label", *given, "--model", model, "--out", folder / name]
            for name, given in variants.items()
        },
        "review": ["review", folder / "Parquet", "--out", folder / "review.csv"],
    }


def growth(corpora: Path, work: Path) -> None:
    model, folders = _model(corpora, work), [work / str(size) for size in SIZES]
    for size, folder in zip(SIZES, folders, strict=True):
        folder.mkdir()
        make(corpora, "weather", size, "labelled", folder / "labelled.parquet")
        make(corpora, "flights", size, "tuples", folder / "other.parquet")
        for seed, name in enumerate(["tuples", "night"]):
            make(corpora, "weather", size, "tuples", folder / f"{name}.parquet", seed)
        _write_formats(folder)

    def lines() -> Iterator[list[str]]:
        small, large = (_commands(folder, model) for folder in folders)
        for name in small:
            a, b = (hcrf(*commands[name]).seconds for commands in (small, large))
            yield [name, f"{a:.1f}", f"{b:.1f}", f"{b / a:.1f}"]

    header = ["command", *(f"{size:,} rows, s" for size in SIZES), "ratio"]
    print_table("Ten times the rows", header, lines())


def _model(corpora: Path, work: Path) -> Path:
    hcrf("train", corpora / "weather", "--out", work / "weather.hcrf", "--no-track")
    return work / "weather.hcrf"


def _line(name: str, workers: int, cost: Cost) -> list[Any]:
    return [name, workers, f"{cost.seconds:.1f}", cost.driver, cost.worker if workers > 1 else None]


_HEADER = ["tuples", "workers", "seconds", "driver, MB", "largest worker, MB"]


def train(corpora: Path, work: Path) -> None:
    """Train until the default stop, and score on rows with other digits."""

    def lines() -> Iterator[list[Any]]:
        make(corpora, "weather", SIZES[0], "labelled", work / "test.parquet", seed=1)
        for rows in (MILLION // 10, MILLION):
            make(corpora, "weather", rows, "labelled", work / "rows.parquet")
            command = "train", work / "rows.parquet", "--out", work / "model", "--no-track"
            for workers in (1, 2):
                cost = hcrf(*command, "--workers", workers, all_cores=workers > 1)
                scores = evaluate(
                    work / "test.parquet", work / "model", independent=True, track=False
                )
                yield [*_line(f"{rows:,}", workers, cost), f"{scores.overall.field_accuracy:.4f}"]

    print_table("train", [*_HEADER, "field accuracy"], lines())


def label(corpora: Path, work: Path) -> None:
    model, out = _model(corpora, work), work / "out"
    (work / "many").mkdir()
    for seed in range(100):
        make(corpora, "weather", MILLION // 10, "tuples", work / f"many/{seed:02}.parquet", seed)
    make(corpora, "weather", 10 * MILLION, "tuples", work / "one.parquet")
    jobs = [
        ("1 million in 10 files", "many/0?.parquet", 1),
        ("10 million in 100 files", "many", 1),
        ("10 million in 100 files", "many", 2),
        ("10 million in one file", "one.parquet", 2),
    ]

    def lines() -> Iterator[list[Any]]:
        for name, data, workers in jobs:
            command = "label", work / data, "--model", model, "--out", out, "--workers", workers
            yield _line(name, workers, hcrf(*command, all_cores=workers > 1))
            shutil.rmtree(out)

    print_table("label", _HEADER, lines())
