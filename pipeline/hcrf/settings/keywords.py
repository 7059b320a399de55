"""Sorting a function's keyword arguments into the dataclasses that hold options."""

import difflib
from dataclasses import fields
from typing import Any

from hcrf.errors import InputError
from hcrf.settings.reading import Reading


def sort_options(options: dict[str, Any], *kinds: type) -> list[Any]:
    """Make one instance of each dataclass, from the keywords that name its fields."""
    names = [[setting.name for setting in fields(kind)] for kind in kinds]
    known = [name for own in names for name in own]
    for name in options.keys() - known:
        close = "".join(f" Did you mean {n!r}?" for n in difflib.get_close_matches(name, known, 1))
        raise InputError(f"There is no option {name!r}.{close}")
    return [
        kind(**{name: options[name] for name in own if name in options})
        for kind, own in zip(kinds, names, strict=True)
    ]


def reading_from(options: dict[str, Any]) -> Reading:
    reading: Reading = sort_options(options, Reading)[0]
    return reading
