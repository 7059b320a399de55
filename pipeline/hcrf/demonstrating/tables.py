"""Three synthetic tables with no labels, and a schema that says what is wanted from them."""

import csv
import io
import random
from collections.abc import Iterable
from datetime import date, timedelta

from babel.dates import format_date

SCHEMA = """\
[labels.City]
examples = ["Boise", "Santa Fe", "Toulouse"]

[labels.Temperature]
type = "quantity"
unit = "°C"
examples = ["61°F", "16,5 °C"]

[labels.Day]
type = "date"
description = "the date of the observation"
examples = ["December 6, 2026", "06/12/2026"]

[sources.south]
pin = { t = "Temperature" }      # A pin settles a column, with no training.
units = { Temperature = "°F" }
"""

_AMERICAN = ["Madison", "Albany", "Bangor", "Portland", "Dayton", "Tampa", "Austin", "Tulsa"]
_FRENCH = ["Paris", "Lyon", "Nantes", "Bordeaux", "Lille", "Marseille"]


def tables(rows: int = 30) -> dict[str, str]:
    """Return the text of each site's CSV file. The column `Sensor` is none of the labels."""
    rng = random.Random(0)
    days = [date(2026, 11, 20) + timedelta(number) for number in range(rows)]

    def degrees() -> int:
        return rng.randrange(30, 90)

    north = [
        (rng.choice(_AMERICAN), f"{degrees()}°F", format_date(day, "long", "en"), f"#{i:x}-e7/{i}")
        for i, day in enumerate(days, 4000)
    ]
    south = [(format_date(day, "MM/dd/y", "en"), degrees(), rng.choice(_AMERICAN)) for day in days]
    paris = [
        (rng.choice(_FRENCH), format_date(day, "long", "fr"), f"{degrees() // 4},5 °C")
        for day in days
    ]
    return {
        "north": _csv(["Town", "Temp", "Observed", "Sensor"], north),
        "paris": _csv(["ville", "date", "température"], paris),
        "south": _csv(["day", "t", "place"], south),
    }


def _csv(header: list[str], rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([header, *rows])
    return text.getvalue()
