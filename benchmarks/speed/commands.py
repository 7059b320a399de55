"""Whole commands beside CRFsuite's, from input file to output file, on one core."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pycrfsuite

from benchmarks import crfsuite
from benchmarks.corpora import print_table, read
from benchmarks.speed import lean as lean_job
from benchmarks.speed import peer as peer_job
from benchmarks.speed.inputs import make
from benchmarks.speed.timing import hcrf, lean, peer, per_call, side_by_side
from hcrf import evaluate, load

TUPLES_TO_TRAIN, ITERATIONS = 20_000, 100
ROWS_TO_LABEL = 500_000
TIMES = ["hcrf, s", "CRFsuite, s", "times faster"]
GAINS = ["gain from all cores", "most possible"]


def _on_cores(*command: Any) -> tuple[float, list[str]]:
    """Time a command whose last argument is its output on one core, and return its `GAINS`.

    It is run once before that, so that no kernel is left to compile.
    """
    *start, out = command
    hcrf(*start, f"{out}-first", all_cores=True)
    one, every = hcrf(*command).seconds, hcrf(*start, f"{out}-all", all_cores=True).seconds
    return one, [f"{one / seconds:.2f}" for seconds in (every, side_by_side(*command))]


def _times(ours: float, theirs: float) -> list[str]:
    return [f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}"]


def train(corpora: Path, work: Path) -> None:
    def lines() -> Iterator[list[Any]]:
        for corpus in ("weather", "grobid-affiliations"):
            data = work / "rows.parquet"
            repeated = make(corpora, corpus, TUPLES_TO_TRAIN, "labelled", data)
            fixed = "--max-iterations", ITERATIONS, "--tolerance", 0, "--no-calibrate", "--no-track"
            one, gains = _on_cores("train", data, *fixed, "--out", work / corpus)
            theirs = peer("train", data, work / "theirs", ITERATIONS)
            yield [corpus, f"{repeated:.0%}", *_times(one, theirs.seconds), *gains]

    title = f"train on {TUPLES_TO_TRAIN:,} tuples, {ITERATIONS} iterations"
    print_table(title, ["rows like", "values repeated", *TIMES, *GAINS], lines())


def segment(corpora: Path, work: Path) -> None:
    """Time each tool until its default stop. The first tracked run also makes MLflow's database."""

    def lines() -> Iterator[list[Any]]:
        for corpus in ("cora", "usaddress", "umass"):
            data, test = work / "rows.parquet", read(corpora, corpus, "test")
            pq.write_table(pa.Table.from_pylist(read(corpora, corpus, "train")), data)
            command = "train", data, "--segment", "--out", work / "ours"
            store = {"MLFLOW_TRACKING_URI": f"sqlite:///{work}/mlflow.db"}
            tracked = min(hcrf(*command, **store).seconds for _ in range(1 + (corpus == "cora")))
            untracked = hcrf(*command, "--no-track").seconds
            theirs = peer("fit", data, work / "theirs", "raw").seconds
            tagger = peer_job.open_tagger(work / "theirs")
            ours = evaluate(test, work / "ours", track=False).overall.field_f1
            scores = ours, crfsuite.score(tagger, test, peer_job.DESCRIBE, True)[0]
            yield [corpus, *scores, *_times(tracked, theirs), f"{theirs / untracked:.1f}"]

    header = ["corpus", "hcrf, F1", "CRFsuite, F1", *TIMES, "with --no-track"]
    print_table("train --segment, defaults", header, lines())


def _models(corpora: Path, corpus: str, work: Path, raw: bool) -> tuple[Path, Path]:
    data, ours, theirs = (work / f"{corpus}.{end}" for end in ("parquet", "hcrf", "crfsuite"))
    if not ours.exists():
        pq.write_table(pa.Table.from_pylist(read(corpora, corpus)), data)
        hcrf("train", data, "--out", ours, "--no-track", *["--segment"] * raw)
        lean("fit", data, theirs, "raw" if raw else "tuples")
    return ours, theirs


def label(corpora: Path, work: Path) -> None:
    def lines() -> Iterator[list[Any]]:
        for corpus, kind in [("weather", "tuples"), ("grobid-affiliations", "raw")]:
            ours, theirs = _models(corpora, corpus, work, kind == "raw")
            data, out = work / "all.parquet", work / corpus
            make(corpora, corpus, ROWS_TO_LABEL, kind, data)
            one, gains = _on_cores("label", data, "--model", ours, "--out", out)
            sizes = data.stat().st_size, sum(p.stat().st_size for p in out.glob("*.parquet"))
            times = _times(one, lean("label", data, theirs, work / "tags").seconds)
            yield [corpus, kind, *times, *gains, *(size >> 20 for size in sizes)]

    header = ["rows like", "as", *TIMES, *GAINS, "input, MB", "output, MB"]
    print_table(f"label {ROWS_TO_LABEL:,} rows, against the lean peer", header, lines())


def start(corpora: Path, work: Path) -> None:
    model, ten = _models(corpora, "weather", work, False)[0], work / "ten.parquet"
    make(corpora, "weather", 10, "tuples", ten)
    training = ["train", corpora / "weather", "--out", work / "timed.hcrf", "--no-track"]
    commands = {
        "--help": lambda n: ["--help"],
        "label on 10 rows": lambda n: ["label", ten, "--model", model, "--out", work / str(n)],
        "train --no-track on weather": lambda n: training,
    }
    lines = [
        [name, f"{median(hcrf(*command(n)).seconds for n in range(5)):.2f}"]
        for name, command in commands.items()
    ]
    first = {
        "train": training,
        "then label": commands["label on 10 rows"]("first"),
        "then train --segment": [*training, "--segment"],
    }
    for name, command in first.items():
        seconds = hcrf(*command, NUMBA_CACHE_DIR=str(work / "kernels")).seconds
        lines.append([f"first run, compiling: {name}", f"{seconds:.0f}"])
    print_table("Start-up", ["command", "seconds"], lines)

    lines = []
    for corpus, raw in [("weather", False), ("cora", True)]:
        ours, theirs = _models(corpora, corpus, work, raw)
        lines.append([corpus, *_one_row(load(ours), peer_job.open_tagger(theirs), corpora, corpus)])
    header = ["corpus", "hcrf, µs", "CRFsuite, µs", "times faster"]
    print_table("One row through a loaded model", header, lines)


def _one_row(model: Any, tagger: pycrfsuite.Tagger, corpora: Path, corpus: str) -> list[str]:
    rows = [
        row["text"] if model.segments else [field["text"] for field in row["fields"]]
        for row in read(corpora, corpus)[:200]
    ]
    ours = per_call(lambda: [model.label([row]) for row in rows], 5)
    theirs = per_call(lambda: [lean_job.label_row(tagger, row) for row in rows], 5)
    return _times(1e6 * ours / len(rows), 1e6 * theirs / len(rows))
