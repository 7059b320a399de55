"""Reading typed values, in formats that are decided for a whole column."""

import random
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from babel import dates, numbers, units

from hcrf.values import reader_for
from hcrf.values.columns import read_columns
from hcrf.values.reader import Wanted

LOCALES = "en_US en_GB en_IN de_DE de_CH fr_FR es_ES it_IT pt_BR nl_NL pl_PL sv_SE ru_RU tr_TR ja_JP zh_CN ko_KR cs_CZ fi_FI".split()  # fmt: skip  # noqa: E501, SIM905


def read(texts, *wanted):
    reader, columns = reader_for(Wanted(*wanted)), np.zeros(len(texts), int)
    found = read_columns(reader, pa.array(texts), columns, lambda _, seen: reader.decide(seen))
    return found[0].to_pylist()


def money(amount, currency):
    return {"amount": Decimal(amount), "currency": currency}


@pytest.mark.parametrize(
    ("text", "wanted", "expected"),
    [
        ("MSRP: $61,550", ["money"], money("61550", "$")),
        ("$5", ["money", None, None, "CAD"], money("5", "CAD")),
        ("1.234,50 €", ["money"], money("1234.5", "EUR")),
        ("12.50", ["money"], money("12.5", None)),
        ("$32,620 – $34,620", ["money"], None),
        ("Posted: December 6, 2010", ["date"], date(2010, 12, 6)),
        ("14 février 1983", ["date"], date(1983, 2, 14)),
        ("June 2010", ["date"], None),
        ("03/01/2011", ["date"], None),
        ("03/01/2011", ["date", None, "%d/%m/%Y"], date(2011, 1, 3)),
        ("2010-06-25T14:12:45+02:00", ["datetime"], datetime(2010, 6, 25, 12, 12, 45)),
        ("03:25 p.m.", ["time"], time(15, 25)),
        ("13-1/4 in.", ["quantity", "cm"], 33.655),
        ("6' 2\"", ["quantity", "cm"], 187.96),
        ("205 lb (93 kg)", ["quantity", "kg"], pytest.approx(92.986, abs=1e-3)),
        ("76°F", ["quantity", "°C"], pytest.approx(24.444, abs=1e-3)),
        ("76", ["quantity", "°C"], None),
        ("5 kg", ["quantity", "cm"], None),
        ("1,234", ["number"], None),
        ("1,234", ["integer"], 1234),
        ("2.5", ["integer"], None),
        ("1850s", ["integer"], None),
        ("Yes", ["boolean"], True),
        ("N/A", ["boolean"], None),
    ],
)
def test_a_value_is_read_or_null_but_never_guessed(text, wanted, expected):
    assert read([text], *wanted) == [expected]


def test_one_value_settles_its_column():
    assert read(["03/01/2011", "25/01/2011"], "date")[0] == date(2011, 1, 3)
    assert read(["03/01/2011", "25/01/2011", "01/25/2011"], "date")[0] is None
    assert read(["1,234", "2,5"], "number") == [1.234, 2.5]
    assert read(["12", "10 in"], "quantity", "cm") == [30.48, 25.4]
    assert read(["12", "10 in", "4 cm"], "quantity", "cm")[0] is None


@pytest.mark.parametrize("locale", LOCALES)
def test_values_are_read_back_in_any_locale(locale):
    rng = random.Random(locale)
    days = [date(1990, 1, 1) + timedelta(rng.randrange(12_000)) for _ in range(60)]
    for form in ("medium", "long", "full"):
        assert read([dates.format_date(day, form, locale) for day in days], "date") == days
    clocks = [time(rng.randrange(24), rng.randrange(60)) for _ in range(60)]
    assert read([dates.format_time(t, "short", locale=locale) for t in clocks], "time") == clocks
    amounts = [Decimal(rng.randrange(-(10**8), 10**8)) / 100 for _ in range(60)]
    assert read([numbers.format_decimal(a, locale=locale) for a in amounts], "number") == [
        *map(float, amounts)
    ]
    written = [numbers.format_currency(a, "EUR", locale=locale) for a in amounts]
    assert read(written, "money") == [money(a, "EUR") for a in amounts]
    written = [units.format_unit(abs(a), "length-meter", "short", locale=locale) for a in amounts]
    assert read(written, "quantity", "cm") == pytest.approx([float(100 * abs(a)) for a in amounts])


@pytest.mark.parametrize(
    "kind", ["integer", "number", "boolean", "date", "time", "datetime", "money", "quantity"]
)
def test_no_text_raises_an_error(kind):
    rng, parts = (
        random.Random(0),
        [
            *"0123456789.,-/: '\"$€e(½",
            "12",
            "2010-05-24 ",
            "10:30",
            "May",
            "in",
            "pm",
            "9" * 20,
            "&amp;",
        ],
    )
    texts = ["".join(rng.choices(parts, k=rng.randrange(9))) for _ in range(3000)]
    found = read(texts, kind, "cm" if kind == "quantity" else None)
    assert len(found) == len(texts) and any(value is not None for value in found)
