"""Labels that look like misspellings of each other."""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations

_LONGEST = 60  # Longer labels must match but for case and punctuation.


def likely_typos(counts: Mapping[str, int]) -> list[tuple[str, str]]:
    """Pair the labels that differ only in case, punctuation or one typo, the rarer first."""
    near = defaultdict(set)
    for label in counts:
        word = _letters(label)
        for cut in range(len(word) + 1) if len(word) <= _LONGEST else [len(word)]:
            near[word[:cut] + word[cut + 1 :]].add(label)
    pairs = {
        pair
        for labels in near.values()
        for pair in combinations(sorted(labels, key=lambda label: (counts[label], label)), 2)
    }
    return sorted(pair for pair in pairs if _alike(*pair))


def _letters(label: str) -> str:
    return re.sub(r"[\s_.:-]", "", label.casefold())


def _alike(one: str, other: str) -> bool:
    a, b = _letters(one), _letters(other)
    if a == b:
        return True
    if _variant(one) != _variant(other):
        return False
    if len(a) != len(b):  # A letter more or less.
        return max(len(a), len(b)) >= 5
    differences = [i for i in range(len(a)) if a[i] != b[i]]
    if len(differences) == 1:  # Short words one letter apart are usually two words: Date, Gate.
        return len(a) >= 6
    return (
        len(a) >= 4
        and differences == [differences[0], differences[0] + 1]
        and sorted(a) == sorted(b)
    )


def _variant(label: str) -> list[str]:
    """Return the parts that tell Line1 from Line2, and DewPointC from DewPointF."""
    return re.findall(r"\d+|(?<=[a-z])[A-Z]$|(?<=[ _-])\w$", label)
