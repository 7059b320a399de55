"""Three views of a token, which the opinion pool and feature deletion treat as wholes."""

import re

VIEWS = ("neighbours", "letters", "shape and place")


def view_of(template: str) -> str:
    neighbours, letters, rest = VIEWS
    if "[" in template:
        return neighbours
    return letters if re.search("lower|prefix|suffix", template) else rest
