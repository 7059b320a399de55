"""Do 10 rows chosen by `review` cut a held-out source's errors more than 10 random rows do?

Each source is held out in turn, and those with the lowest field F1 are measured. A seed draws four
fifths of the source, from which both choose. The chosen rows get their true labels, the model is
trained on from its old weights, and all models are scored on the rows that neither chose.
"""

import random
from statistics import fmean

import hcrf
from benchmarks.corpora import Row, arguments, by_source, print_table, read

CORPORA = {"museum": False, "grobid-affiliations": True}  # Whether it is labelled from raw text.
ROWS, SEEDS, WORST = 10, 10, 3
QUIET = {"track": False, "workers": 1}


def error(model: hcrf.Model, rows: list[Row]) -> float:
    return 1 - (hcrf.evaluate(rows, model, **QUIET).overall.field_f1 or 0.0)


def trial(model: hcrf.Model, rows: list[Row], seed: int) -> list[float]:
    """The error before, after random rows, and after reviewed rows."""
    rng = random.Random(seed)
    offered = rng.sample(rows, len(rows) * 4 // 5)
    hidden = [{**row, "fields": []} for row in offered] if model.segments else offered
    reviewed = hcrf.review(hcrf.label(hidden, model, **QUIET).table, rows=ROWS).rows
    choices = [{row["id"] for row in some} for some in (rng.sample(offered, ROWS), reviewed)]
    rest = [row for row in rows if not any(row["id"] in ids for ids in choices)]
    retrained = [
        hcrf.train([r for r in rows if r["id"] in ids], init=model, calibrate=False, **QUIET).model
        for ids in choices
    ]
    return [error(each, rest) for each in (model, *retrained)]


def main() -> None:
    given = arguments(__doc__, list(CORPORA))
    for corpus in given.only:
        held_out = []
        for training, rows in by_source(read(given.corpora, corpus)):
            options = {"segment": CORPORA[corpus], "calibrate": False, "max_iterations": 50}
            model = hcrf.train(training, **options, **QUIET).model
            held_out.append((error(model, rows), model, rows))
        lines = []
        for _, model, rows in sorted(held_out, key=lambda each: -each[0])[:WORST]:
            trials = [trial(model, rows, seed) for seed in range(SEEDS)]
            record = (sum(t[2] < t[1] for t in trials), sum(t[2] > t[1] for t in trials))
            means = map(fmean, zip(*trials, strict=True))
            lines.append([rows[0]["source"], len(rows), *means, "{} / {}".format(*record)])
        header = ["source", "rows", "before", "10 random", "10 reviewed", "seeds better / worse"]
        mean = ["mean", None, *(fmean(line[i] for line in lines) for i in (2, 3, 4)), None]
        print_table(f"{corpus}: 1 - field F1 on the other rows", header, [*lines, mean])


if __name__ == "__main__":
    main()
