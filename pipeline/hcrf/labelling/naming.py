"""Part names that sort in input order, and stay as they are when files arrive between them."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping

# A rank sorts like a section number: (3,) < (3, 500000) < (4,). It never ends in 0.
Rank = tuple[int, ...]

_BASE = 1_000_000


def rank_files(files: Iterable[str], ranked: Mapping[str, Rank]) -> dict[str, Rank]:
    """Rank the files in the order of their names. The files in `ranked` keep their ranks."""
    used = [*sorted(ranked.values()), (_BASE,)]
    ranks: dict[str, Rank] = {}
    last: Rank = (0,)
    for file in sorted({*files, *ranked}):
        if file in ranked:
            last = ranked[file]
        else:
            place = bisect_right(used, last)
            last = _between(last, used[place])
            used.insert(place, last)
        ranks[file] = last
    return ranks


def _between(low: Rank, high: Rank) -> Rank:
    candidates = [
        *((*low[:depth], low[depth] + 1) for depth in range(len(low))),
        (*low, _BASE // 2),
        (*high[:-1], high[-1] // 2),
        (*high[:-1], high[-1] - 1, _BASE // 2),
    ]
    return next(c for c in candidates if low < c < high and 0 < c[-1] < _BASE)


def part_name(rank: Rank, index: int) -> str:
    return f"part-{'.'.join(f'{step:06}' for step in rank)}-{index:06}.parquet"  # '-' < '.'
