"""Satpal's tables 1 and 2, and the approaches that he surveys, each on three shifts of domain."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.corpora import Row, Split, arguments, by_source, read, recased, use_one_core
from benchmarks.methods import domains
from benchmarks.methods.deletion import harden
from benchmarks.methods.hooks import batch_of, label, train, unlabelled
from benchmarks.methods.links import label_linked
from benchmarks.methods.selection import select
from benchmarks.methods.unseen import learn_unseen
from benchmarks.trials import count, estimate, f1, gain, report, sample, tracked
from hcrf.tracking import Run
from hcrf_core.base.arrays import Ints
from hcrf_core.crf.metrics import compare
from hcrf_core.model import CoreModel

Case = Callable[[str], str]

CITATIONS, DRAWS = 39, 3
TABLES: dict[str, tuple[str, Case, Case]] = {
    "1": ("Table 1: trained as written, tested in capitals", str, str.upper),
    "2": ("Table 2: trained in capitals, tested as written", str.upper, str),
}
RULES = {
    "testExpected > 0": ("expected", 0.0),
    "avgDifference ≥ 0.9": ("difference", 0.9),
    "avgDifference ≥ 0.8": ("difference", 0.8),
    "avgDifference ≥ 0.7": ("difference", 0.7),
    "weightDifference ≥ 0.9": ("weighted", 0.9),
    "weightDifference ≥ 0.1": ("weighted", 0.1),  # Under our prior, few weights reach 0.9.
}
# Of each source, at most: the rows to train on, and the rows to label when it is held out.
SAMPLES = {"grobid-affiliations": (60, 150), "museum": (10, 40)}
DEFAULT, LINKS = "our default", "5.1.2 links between similar rows †"


def citations(folder: Path) -> dict[str, list[Row]]:
    """Cora's citations, shuffled, by kind."""
    rows, kinds = read(folder, "cora"), defaultdict(list)
    for row in random.Random(0).sample(rows, len(rows)):
        labels = {field["label"] for field in row["fields"]}
        kind = "article" if "journal" in labels else "paper" if "booktitle" in labels else "other"
        kinds[kind].append(row | {"source": kind})
    return kinds


def adaptations(rows: list[Row], test: list[Row]) -> Iterator[tuple[str, CoreModel, list[Row]]]:
    """Each method's model, and the test rows as it reads them."""
    target, ours = unlabelled(test, raw=True), {"segment": True, "calibrate": False}
    paper = ours | {"features": "paper"}
    model = train(rows, **paper)
    yield "standard CRF", model, test
    for name, (rule, threshold) in RULES.items():
        yield name, select(model, rows, target, rule, threshold), test
    yield "soft rule", train(rows, adapt_to=target, adapt_rule="soft", **paper), test
    yield "`--adapt-to`", train(rows, adapt_to=target, **paper), test
    yield "case folded", train(recased(rows, str.lower), **paper), recased(test, str.lower)
    yield "our features", train(rows, **ours), test
    yield "our features, `--adapt-to`", train(rows, adapt_to=target, **ours), test
    folded = train(recased(rows, str.lower), **ours)
    yield "our features, case folded", folded, recased(test, str.lower)


def author_scores(splits: Iterable[Split]) -> list[list[Any]]:
    """Precision, recall and F1, by token and by span, over all the splits' rows."""
    totals: dict[str, Ints] = defaultdict(lambda: np.zeros((2, 3), np.int64))
    for split in splits:
        for name, model, test in adaptations(*split):
            batch = batch_of(test)
            found = compare(batch, label(model, batch), model.states)
            for level, outcomes in enumerate([found.field_tokens, found.fields]):
                totals[name][level] += count(outcomes, len(batch), "author").sum(axis=0)

    def scores(total: Ints) -> list[float]:
        right, gold, predicted = total
        return [right / max(predicted, 1), right / gold, float(f1(total))]

    return [[name, *scores(tokens), *scores(spans)] for name, (tokens, spans) in totals.items()]


def capitals_table(run: Run, articles: list[Row], title: str, trained: Case, tested: Case) -> None:
    draws = [articles[i * CITATIONS : (i + 1) * CITATIONS] for i in range(DRAWS)]
    header = [f"{level} {score}" for level in ("token", "span") for score in ("P", "R", "F1")]
    for name, tests in [("the same", draws), ("held-out", draws[1:] + draws[:1])]:
        splits = [
            (recased(rows, trained), recased(test, tested))
            for rows, test in zip(draws, tests, strict=True)
        ]
        report(run, f"{title}, {name} citations", ["method", *header], author_scores(splits))


def capitals_splits(kinds: dict[str, list[Row]]) -> Iterator[Split]:
    """Train on each quarter of the citations, and test on the other articles in capitals."""
    for i in range(4):
        rows = [row | {"source": f"{kind} {i}"} for kind in kinds for row in kinds[kind][i::4]]
        yield (
            rows,
            recased([row for j, row in enumerate(kinds["article"]) if j % 4 != i], str.upper),
        )


def surveyed(
    model: CoreModel, rows: list[Row], target: list[Row], own: list[domains.Domain]
) -> dict[str, CoreModel]:
    """Run the methods that Satpal surveys. A dagger means a cheaper variant of the cited one."""
    kind = {"segment": model.graph.segment}
    return {
        DEFAULT: model,
        "5.1.1 entropy regularisation": train(rows, adapt_to=target, adapt_rule="entropy", **kind),
        LINKS: model,
        "5.1.3 unseen features †": learn_unseen(model, target),
        "5.2 the nearest domain's model": domains.nearest(own, target),
        "5.2 all domains' models jointly †": domains.joint(model, own),
        "5.3 logarithmic opinion pool": train(rows, pool=True, **kind),
        "5.3 feature deletion †": harden(model, rows),
        "our `--adapt-to`": train(rows, adapt_to=target, **kind),
    }


def compare_methods(run: Run, title: str, splits: list[Split], raw: bool) -> None:
    """Field F1 of each method: each row alone and, if fields are given, with source evidence."""
    columns = ["alone"] if raw else ["alone", "with evidence"]
    counts: dict[str, dict[str, list[Ints]]] = defaultdict(lambda: defaultdict(list))
    own: dict[str, domains.Domain] = {}
    for rows, test in splits:
        sources = {some[0]["source"]: some for _, some in by_source(rows)}
        for source in sources.keys() - own.keys():
            own[source] = train(sources[source], segment=raw), sources[source]
        target, batch = unlabelled(test, raw), batch_of(test)
        models = surveyed(train(rows, segment=raw), rows, target, [own[s] for s in sources])
        for name, model in models.items():
            for column in columns:
                profile = None if column == "alone" else model.profile(batch)
                if name == LINKS:
                    prediction = label_linked(model, rows, batch, profile)
                else:
                    prediction = label(model, batch, profile)
                fields = compare(batch, prediction, model.states).fields
                counts[name][column].append(count(fields, len(batch)))

    def cells(name: str) -> Iterator[Any]:
        for column, found in counts[name].items():
            yield estimate(found).value
            yield None if name == DEFAULT else gain(found, counts[DEFAULT][column])

    header = [name for column in columns for name in (column, f"gain {column}")]
    lines = [[name, *cells(name)] for name in counts]
    report(run, f"Surveyed methods, {title}: field F1", ["method", *header], lines)


def main() -> None:
    given = arguments(__doc__, [*TABLES, "capitals", *SAMPLES])
    use_one_core()
    params = {"citations": CITATIONS, "draws": DRAWS, "samples": SAMPLES, "tables": given.only}
    with tracked("satpal", params) as run:
        for part in given.only:
            if part in TABLES:
                capitals_table(run, citations(given.corpora)["article"], *TABLES[part])
            elif part in SAMPLES:
                trained, tested = SAMPLES[part]
                splits = by_source(sample(read(given.corpora, part), tested))
                compare_methods(
                    run, part, [(sample(rows, trained), test) for rows, test in splits], False
                )
            else:
                compare_methods(run, part, list(capitals_splits(citations(given.corpora))), True)


if __name__ == "__main__":
    main()
