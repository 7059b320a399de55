"""How many injected changes the drift alarm catches, and how often it fires on an unchanged source.

Each source is split into two nights, and labelled by a model that was trained without it. The
second night is labelled as it is, and once for each change, with the first as its baseline.
This is done again with a model that was also trained on the first night. The alarm's thresholds
were set on every other source. The rest are the test.
"""

import random
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

import hcrf
from benchmarks.corpora import Row, arguments, joined, print_table, read, sources_of

Night = list[list[tuple[str, str]]]  # Each row's fields: the column, and the text.

CORPORA = ("weather", "museum", "swde/auto", "swde/book", "swde/camera", "swde/job", "cameras")
FOLDS = 4
HERE = {"calibrate": False, "workers": 1, "track": False}
SPLITS = ("in order", "at random", "trained on night 1")
SEEDS = range(200, 210)  # These seeds were not used in development.
UNCHANGED = "unchanged"
ERROR_PAGE = ["503 Service Unavailable", "The server is busy. Please try again later.", "nginx"]
FORMATS: list[Callable[[str], str]] = [
    lambda text: text.lower() if text.isupper() else text.upper(),
    lambda text: f"<b>{text}</b>",
    lambda text: f"Value: {text}",
    lambda text: text.translate(str.maketrans(".,-:/", ",;/.-")),
    lambda text: text.replace(" ", ""),
    lambda text: match[0] if (match := re.search(r"\d+", text)) else text,
    lambda text: re.sub(r"(?<=\d)(\W*)(F|mph|mi)$", lambda m: m[1] + _METRIC[m[2]], text),
]
_COLUMNS = 6  # Only this many columns of a source are changed.
_DATE = re.compile(r"\b(\d\d?)([/-])(\d\d?)(?=[/-]\d{4})")
_AMOUNT = re.compile(r"(\D{0,8})(\d+(?:\.\d+)?)(\D{0,10})")
_METRIC = {"F": "C", "mph": "kph", "mi": "km"}


def changes(night: Night, named: bool) -> Iterator[tuple[str, Night]]:
    """Every change of every column that at least half of the rows fill."""
    filled = Counter(column for row in night for column in dict(row))
    columns = [column for column, count in filled.items() if 2 * count >= len(night)][:_COLUMNS]
    for one, other in combinations(columns, 2):
        yield "two columns swapped", [_swap(row, one, other) for row in night]
    for column in columns:
        yield "a column dropped", [[f for f in row if f[0] != column] for row in night]
        yield "a column emptied", _rewrite(night, column, lambda text: "")
        if named:
            yield (
                "a column renamed",
                [[(c + "2" * (c == column), t) for c, t in row] for row in night],
            )
        rewrites = [("a column reformatted", rewrite) for rewrite in FORMATS]
        rewrites.append(("day and month swapped", lambda text: _DATE.sub(r"\3\2\1", text)))
        rewrites.append(("numbers in another unit", _rescaled))
        for kind, rewrite in rewrites:
            changed = _rewrite(night, column, rewrite)
            if 2 * sum(old != new for old, new in zip(night, changed, strict=True)) >= len(night):
                yield kind, changed
    yield "rows fall to 27%", night[: max(round(0.27 * len(night)), 1)]
    error = [("", text) for text in ERROR_PAGE]
    yield "error text", [error[:1] for _ in night]
    yield "error text", [[error[0] for _ in row] for row in night]
    yield "error text", [[line] for line in error]  # The page is all that was crawled.
    yield "error text", [error]
    yield "error text", [row if i % 2 else error for i, row in enumerate(night)]


def _rescaled(text: str) -> str:
    found = _AMOUNT.fullmatch(text)
    places = len(found[2].partition(".")[2]) if found else 0
    return f"{found[1]}{float(found[2]) * 2.54:.{places}f}{found[3]}" if found else text


def _swap(row: list[tuple[str, str]], one: str, other: str) -> list[tuple[str, str]]:
    texts, partner = dict(row), {one: other, other: one}
    return [(c, texts.get(partner[c], "") if c in partner else text) for c, text in row]


def _rewrite(night: Night, column: str, rewrite: Callable[[str], str]) -> Night:
    return [[(c, rewrite(text) if c == column else text) for c, text in row] for row in night]


def trials(rows: list[Row], named: bool) -> Iterator[tuple[str, str, Night, Night]]:
    """Yield how the source was split, what was changed, and the rows of both nights."""
    night = [[(f.get("name") or f["label"], f["text"]) for f in row["fields"]] for row in rows]
    half = len(night) // 2
    for seed in (-1, *SEEDS):
        split = SPLITS[seed >= 0]
        ordered = night if seed < 0 else random.Random(seed).sample(night, len(night))
        first, second = ordered[:half], ordered[half:]
        yield split, UNCHANGED, first, second
        for kind, changed in changes(second, named) if seed == SEEDS[0] else ():
            yield split, kind, first, changed


def alarms(model: hcrf.Model, pairs: list[tuple[Night, Night]], named: bool) -> Iterator[bool]:
    """Tell whether each pair of nights raises the alarm. Each pair is run as one source."""
    for start in range(0, len(pairs), 100):
        some = pairs[start : start + 100]
        first, second = (
            [
                {
                    "source": str(source),
                    "fields": [{"text": t, "name": c if named else None} for c, t in row],
                }
                for source, pair in enumerate(some)
                for row in pair[night]
            ]
            for night in (0, 1)
        )
        with tempfile.TemporaryDirectory() as baseline:
            hcrf.label(first, model, baseline, workers=1, track=False)
            result = hcrf.label(second, model, baseline=baseline, workers=1, track=False)
        drifted = {alarm.source for alarm in result.alarms}
        yield from (str(source) in drifted for source in range(len(some)))


def held_out(rows: list[Row]) -> Iterator[tuple[hcrf.Model, hcrf.Model, list[Row]]]:
    """Yield each source, with a model that has not seen it and one that has seen its first half."""
    sources = sources_of(rows)
    halves = hcrf.train(joined(own[: len(own) // 2] for own in sources), **HERE).model
    for start in range(min(FOLDS, len(sources))):
        others = joined(own for i, own in enumerate(sources) if i % FOLDS != start)
        model = hcrf.train(others, **HERE).model
        yield from ((model, halves, own) for own in sources[start::FOLDS])


class Result(NamedTuple):
    corpus: str
    source: str
    split: str
    kind: str
    fired: bool


def share(results: Iterable[Result]) -> str:
    fired = [result.fired for result in results]
    return f"{sum(fired) / len(fired):.1%} of {len(fired):,}" if fired else ""


def caught_and_false(results: list[Result]) -> list[str]:
    changed = share(r for r in results if r.kind != UNCHANGED)
    return [changed, *(share(r for r in results if r[2:4] == (s, UNCHANGED)) for s in SPLITS)]


def main() -> None:
    options = arguments(__doc__, CORPORA)
    results: list[Result] = []
    for corpus in options.only:
        for model, familiar, rows in held_out(read(options.corpora, corpus)):
            source, named = rows[0]["source"], "name" in rows[0]["fields"][0]
            found = list(trials(rows, named))
            fired = alarms(model, [(first, second) for _, _, first, second in found], named)
            for (split, kind, _, _), alarm in zip(found, fired, strict=True):
                results.append(Result(corpus, source, split, kind, alarm))
            (alarm,) = alarms(familiar, [found[0][2:]], named)
            results.append(Result(corpus, source, SPLITS[2], UNCHANGED, alarm))

    names = {c: sorted({r.source for r in results if r.corpus == c}) for c in options.only}
    seen = {source for c in names for source in names[c][::2]}
    test = [r for r in results if r.source not in seen]
    groups = {"development": [r for r in results if r.source in seen], "test": test}
    groups |= {f"test: {c}": [r for r in test if r.corpus == c] for c in names}
    print_table(
        "Alarms by source",
        ["sources", "changes caught", *(f"false alarms, {split}" for split in SPLITS)],
        ([name, *caught_and_false(group)] for name, group in groups.items() if group),
    )
    kinds = dict.fromkeys(r.kind for r in test if r.kind != UNCHANGED)
    print_table(
        "Changes caught in the test sources",
        ["change", *names],
        (
            [k, *(share(r for r in test if (r.corpus, r.kind) == (c, k)) for c in names)]
            for k in kinds
        ),
    )


if __name__ == "__main__":
    main()
