"""A seeded, synthetic crawl of weather sites, each with its own formats and column order."""

import random
from collections.abc import Callable
from string import Formatter
from typing import Any

_PLACES = [
    ("Los Angeles", "CA"), ("Portland", "OR"), ("Santa Fe", "NM"), ("Boise", "ID"),
    ("Madison", "WI"), ("Baton Rouge", "LA"), ("Albany", "NY"), ("Tulsa", "OK"),
    ("Des Moines", "IA"), ("Savannah", "GA"), ("Reno", "NV"), ("Bangor", "ME"),
    ("Salt Lake City", "UT"), ("Austin", "TX"), ("Dayton", "OH"), ("Tampa", "FL"),
]  # fmt: skip
_SKIES = ["Sunny", "Clear", "Overcast", "Light Rain", "Partly Cloudy", "Fog", "Heavy Snow"]

# In a format, `{Label}` is a value that is drawn, `{Label:text}` is fixed text.
_SITES = {
    "alpha": {
        "Zip": "{ZipValue}",
        "Place": "{City}, {State}",
        "TempF": "{TempValue}{DegreeSymbol:°}{TempUnit:F}",
        "Humidity": "{HumidityValue}{PercentSymbol:%}",
        "WindSpeed": "{SpeedValue}{SpeedUnit:mph}",
        "Sky": "{SkyWord}",
        "Time": "{Hour}h{Minute} {AmPm}",
    },
    "bravo": {
        "Time": "{Hour}:{Minute}{AmPm} {TimeZone}",
        "Place": "{City} {State}",
        "Sky": "{SkyWord}",
        "TempF": "{TempValue} {TempUnit:F}",
        "Humidity": "{HumidityValue} {PercentSymbol:%}",
        "WindSpeed": "{Direction} {SpeedValue} {SpeedUnit:MPH}",
        "Zip": "{ZipValue}",
    },
    "charlie": {
        "Place": "{City}",
        "Zip": "{ZipValue}",
        "TempF": "{TempValue} {DegreeSymbol:°}",
        "WindSpeed": "{SpeedValue} {SpeedUnit:mph} from {Direction}",
        "Humidity": "RH {HumidityValue}{PercentSymbol:%}",
        "Time": "{Hour}:{Minute}",
    },
    "delta": {
        "Zip": "{ZipValue}",
        "Time": "{Hour}h{Minute} {AmPm}",
        "TempF": "{TempValue} {DegreeSymbol:deg} {TempUnit:F}",
        "Sky": "{SkyWord}",
        "Humidity": "{HumidityValue} {PercentSymbol:pct}",
        "WindSpeed": "{SpeedValue} {SpeedUnit:knots}",
        "Place": "{City} ({State})",
    },
    "echo": {
        "Place": "{City} - {State}",
        "Time": "{Hour}:{Minute} {AmPm} {TimeZone}",
        "Humidity": "{HumidityValue}{PercentSymbol:%} RH",
        "TempF": "{TempValue} {DegreeSymbol:°}{TempUnit:F}",
        "Sky": "{SkyWord}",
        "WindSpeed": "{Direction} at {SpeedValue} {SpeedUnit:mph}",
        "Zip": "{ZipValue}",
    },
}
_MISSING = 0.03  # The share of fields that a page lacks.


def crawl(seed: int = 0, rows: int = 200) -> dict[str, list[dict[str, Any]]]:
    """Labelled tuples by site."""
    rng = random.Random(seed)
    return {site: [_row(rng, site, number) for number in range(rows)] for site in _SITES}


def _row(rng: random.Random, site: str, number: int) -> dict[str, Any]:
    city, state = rng.choice(_PLACES)
    draws: dict[str, Callable[[], object]] = {
        "ZipValue": lambda: f"{rng.randrange(1000, 99999):05}",
        "City": lambda: city,
        "State": lambda: state,
        "TempValue": lambda: round(rng.gauss(60, 24)),
        "HumidityValue": lambda: rng.randrange(10, 101),
        "SpeedValue": lambda: round(rng.expovariate(1 / 8)),
        "Direction": lambda: rng.choice(["N", "NE", "E", "SSE", "S", "SW", "W", "WNW"]),
        "SkyWord": lambda: rng.choice(_SKIES),
        "Hour": lambda: rng.randrange(1, 13),
        "Minute": lambda: f"{rng.randrange(60):02}",
        "AmPm": lambda: rng.choice(["am", "pm", "AM", "PM"]),
        "TimeZone": lambda: rng.choice(["EDT", "CDT", "MST", "PDT"]),
    }
    fields = []
    for label, form in _SITES[site].items():
        text, spans = "", []
        for plain, name, fixed, _ in Formatter().parse(form):
            text += plain
            if name:
                value = fixed or str(draws[name]())
                spans.append({"start": len(text), "end": len(text) + len(value), "label": name})
                text += value
        if rng.random() >= _MISSING:
            fields.append({"text": text, "label": label, "spans": spans})
    return {"id": f"{site}-{number}", "source": site, "fields": fields}
