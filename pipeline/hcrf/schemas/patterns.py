"""Finding a label's parts in a text, by the patterns of its schema."""

import re
from collections.abc import Sequence

PartSpan = tuple[int, int, str]  # A start, an end and a token label.

# A match may not start or end inside a word or a number, as `4 x 19` would in `13-1/4 x 19-5/8`.
_INSIDE = re.compile(
    r"(?<=[A-Za-z])[A-Za-z]|(?<=\d)(?:[.,/]?\d|[ -]\d+/\d| ?[¼-¾⅐-⅞])"
    r"|(?<=\d[.,/])\d|(?<=\d[ -])\d+/\d"
)


def find_parts(patterns: Sequence[re.Pattern[str]], text: str) -> list[PartSpan]:
    """Return the spans of each pattern's first match, in order. An earlier one wins an overlap."""
    spans: list[PartSpan] = []
    for pattern in patterns:
        whole = (
            m for m in pattern.finditer(text) if not any(_INSIDE.match(text, i) for i in m.span())
        )
        if match := next(whole, None):
            taken = {label for _, _, label in spans}
            for label, part in match.groupdict("").items():
                start = match.start(label) + len(part) - len(part.lstrip())
                end = start + len(part.strip())
                if (
                    start < end
                    and label not in taken
                    and all(end <= a or b <= start for a, b, _ in spans)
                ):
                    spans.append((start, end, label))
    return sorted(spans)


def part_names(patterns: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name for text in patterns for name in re.compile(text).groupindex))
