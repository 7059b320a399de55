"""What the papers' scripts share: samples, counts by row, bootstrap intervals and logged tables."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from benchmarks.corpora import Row, print_table
from hcrf.settings.running import should_track
from hcrf.tracking import Run, start_run
from hcrf_core.base.arrays import Floats, Ints
from hcrf_core.crf.metrics import NOTHING, Outcomes

_RESAMPLES = 2000


def sample(rows: list[Row], limit: int) -> list[Row]:
    """At most `limit` rows of each source, always the same ones."""
    by_source = (list(group) for _, group in groupby(rows, lambda row: row["source"]))
    return [row for some in by_source for row in random.Random(0).sample(some, len(some))[:limit]]


def count(outcomes: Outcomes, rows: int, label: str | None = None) -> Ints:
    """Count each row's right, gold and predicted items, for one label or for all."""
    gold, predicted = (
        side != NOTHING if label is None else side == outcomes.names.index(label)
        for side in (outcomes.gold, outcomes.predicted)
    )
    flags = gold & (outcomes.gold == outcomes.predicted), gold, predicted
    return np.stack([np.bincount(outcomes.rows[flag], minlength=rows) for flag in flags], axis=1)


def f1(totals: Ints) -> Floats:
    """Return F1, which equals accuracy if every gold item gets one prediction."""
    return 2 * totals[..., 0] / (totals[..., 1] + totals[..., 2])


class Estimate(NamedTuple):
    """A mean over sources, with its 95% bootstrap interval."""

    value: float
    low: float
    high: float
    sign: str = ""

    def __str__(self) -> str:
        return "{0:{3}.3f} ({1:{3}.3f}, {2:{3}.3f})".format(*self)


def estimate(sources: Sequence[Ints]) -> Estimate:
    """Mean F1, from each source's `count`. The interval resamples each source's rows."""
    value, draws = _resample(sources)
    return Estimate(value, *np.quantile(draws.mean(axis=1), [0.025, 0.975]))


def gain(sources: Sequence[Ints], baseline: Sequence[Ints]) -> Estimate:
    """The paired difference. A source's rows err together, so the sources are resampled too."""
    (ours, draws), (theirs, others) = _resample(sources), _resample(baseline)
    chosen = np.random.default_rng(1).integers(len(sources), size=draws.shape)
    differences = np.take_along_axis(draws - others, chosen, axis=1).mean(axis=1)
    return Estimate(ours - theirs, *np.quantile(differences, [0.025, 0.975]), "+")


def _resample(sources: Sequence[Ints]) -> tuple[float, Floats]:
    """Mean F1, and (resamples, sources) F1. Every method gets the same resamples."""
    rng = np.random.default_rng(0)
    draws = [
        f1(rng.multinomial(len(rows), np.full(len(rows), 1 / len(rows)), _RESAMPLES) @ rows)
        for rows in sources
    ]
    return float(np.mean([f1(rows.sum(axis=0)) for rows in sources])), np.stack(draws, axis=1)


@contextmanager
def tracked(name: str, params: dict[str, Any]) -> Iterator[Run]:
    with start_run(name, params, enabled=should_track(None, by_default=True)) as run:
        yield run


def report(run: Run, title: str, header: list[str], rows: list[list[Any]]) -> None:
    """Print a table, and log it as a nested run with a metric for each number."""
    print_table(title, header, rows)
    with run.child(title, {}) as child:
        child.log_table("table", [dict(zip(header, map(str, row), strict=True)) for row in rows])
        for name, *cells in rows:
            for column, cell in zip(header[1:], cells, strict=True):
                if isinstance(cell, Estimate | float):
                    child.log_metrics({f"{column}/{name}": getattr(cell, "value", cell)})
