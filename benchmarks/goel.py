"""Goel, Knoblock and Lerman's tables 5 to 7, with their baselines and our defaults.

Each source is held out in turn. A figure is the mean over sources, with a bootstrap interval.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.corpora import Row, arguments, by_source, read, use_one_core
from benchmarks.methods.hmm import HMM
from benchmarks.methods.hooks import batch_of, label, train
from benchmarks.methods.memm import MEMM
from benchmarks.methods.patterns import Patterns
from benchmarks.trials import count, estimate, gain, report, sample, tracked
from hcrf_core.base.arrays import Ints
from hcrf_core.crf.metrics import compare
from hcrf_core.crf.prediction import Prediction
from hcrf_core.crf.states import States
from hcrf_core.text.batch import Batch

ROWS = 150  # At most this many rows of each source are used. The paper had 100.
CORPORA = ["weather", "flights", "grobid-affiliations"]
GRAPHS = {
    "(a) fields": ("fields", False),
    "(b) fields, linked": ("fields", True),
    "(c) tokens": ("tokens", False),
    "(d) tokens, linked": ("tokens", True),
    "(e) chain": ("chain", False),
    "(f) chain, linked": ("chain", True),
}
A, _, C, _, E, F = GRAPHS
BASELINES: dict[str, type[Patterns | HMM | MEMM]] = {"patterns": Patterns, "HMM": HMM, "MEMM": MEMM}
ALONE, DEFAULTS = "our defaults, each row by itself", "our defaults"

# Each table's title, what it scores, and its rows: a method, or a method less another.
TABLES = {
    "5": ("Table 5: field accuracy", "fields", [*GRAPHS, ALONE, DEFAULTS]),
    "6": ("Table 6: token accuracy", "tokens", [*list(GRAPHS)[2:], "HMM", "MEMM", ALONE, DEFAULTS]),
    "7": ("Table 7: field accuracy of the baselines", "fields", [*BASELINES, F]),
}
GAINS = [(C, A), (E, C), (F, E), (F, A), *((F, name) for name in BASELINES), (DEFAULTS, F)]


def rows_of(folder: Path, corpus: str) -> list[Row]:
    rows = sample(read(folder, corpus), ROWS)
    if corpus != "flights":
        return rows
    sites = [{f["label"] for row in site for f in row["fields"]} for _, site in by_source(rows)]
    shared = set.intersection(*sites)
    return [row | {"fields": [f for f in row["fields"] if f["label"] in shared]} for row in rows]


def predictions(
    rows: list[Row], batch: Batch, methods: set[str]
) -> Iterator[tuple[str, Prediction, States]]:
    for name in methods & GRAPHS.keys():
        structure, link = GRAPHS[name]
        paper = {"features": "paper", "full_product": True, "calibrate": False}
        model = train(rows, structure=structure, link=link, **paper)
        yield name, label(model, batch), model.states
    for name in methods & BASELINES.keys():
        baseline = BASELINES[name](batch_of(rows))
        yield name, baseline.label(batch), baseline.states
    if DEFAULTS in methods:
        model = train(rows)
        yield ALONE, label(model, batch), model.states
        yield DEFAULTS, label(model, batch, model.profile(batch)), model.states


def measure(rows: list[Row], methods: set[str]) -> dict[tuple[str, str], list[Ints]]:
    """Each held-out source's counts, by method and by what is scored."""
    counts = defaultdict(list)
    for training, held_out in by_source(rows):
        batch = batch_of(held_out)
        for name, prediction, states in predictions(training, batch, methods):
            comparison = compare(batch, prediction, states)
            for level in ("fields", "tokens"):
                found = count(getattr(comparison, level), len(batch))
                counts[name, level].append(found[:, [0, 1, 1]])  # A missing label counts as wrong.
    return counts


def main() -> None:
    given = arguments(__doc__, list(TABLES))
    use_one_core()
    tables = [TABLES[number] for number in given.only]
    methods = {name for _, _, names in tables for name in names}
    with tracked("goel", {"rows_a_source": ROWS, "tables": given.only}) as run:
        found = [measure(rows_of(given.corpora, corpus), methods) for corpus in CORPORA]
        for title, level, names in tables:
            lines = [[name, *(estimate(each[name, level]) for each in found)] for name in names]
            report(run, title, ["method", *CORPORA], lines)
        lines = [
            [f"{a} − {b}", *(gain(each[a, "fields"], each[b, "fields"]) for each in found)]
            for a, b in GAINS
            if {a, b} <= methods
        ]
        report(run, "Differences in field accuracy", ["difference", *CORPORA], lines)


if __name__ == "__main__":
    main()
