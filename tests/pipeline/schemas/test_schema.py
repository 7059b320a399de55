import json

import pytest

from hcrf import InputError
from hcrf.schemas import Label, Schema, SourceSettings, load_schema

FILE = r"""
[labels.Artist]
description = "who made the work"
names = ["maker", "artist_name"]
examples = [
    "Edward Hopper",
    "Cox, Jacob",
]

[labels.Keyword]
many = true

[labels.Size]
parts = ['(?P<High>[\d.]+) x (?P<Wide>[\d.]+) (?P<Unit>cm|in)']

[sources.mls-2020]
pin = { weight = "Mass" }

[sources."mls*"]
encoding = "cp1252"
id-column = "key"
exclude = "notes"
pin = { weight = "Weight", status = "", 3 = "Club", price.amount = "Price" }
units = { Size.High = "in" }
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "schema.toml").write_bytes(text.encode("utf-8-sig"))
        return load_schema(tmp_path / "schema.toml")

    return load


def test_labels_are_read_in_order(load):
    schema = load(FILE)
    assert list(schema.labels) == ["Artist", "Keyword", "Size"]
    assert schema.labels["Artist"].examples == ("Edward Hopper", "Cox, Jacob")
    assert schema.labels["Keyword"] == Label(many=True)
    assert load("") == Schema()


def test_an_exact_name_wins_over_a_glob(load):
    schema = load(FILE)
    assert schema.for_source("mls-2020") == SourceSettings(
        reading={"encoding": "cp1252", "id_column": "key", "exclude": ("notes",)},
        pin={"weight": "Mass", "status": "", "3": "Club", "price.amount": "Price"},
        units={"Size.High": "in"},
    )
    assert schema.for_source("nba") == SourceSettings()


@pytest.mark.parametrize("heading", ['"Size.High"', "Size.High", "High"])
def test_a_part_has_a_type_and_survives_storing(load, heading):
    schema = load(f'{FILE}\n[labels.{heading}]\ntype = "quantity"\nunit = "cm"')
    assert list(schema.labels) == ["Artist", "Keyword", "Size"]
    assert schema.column("Size.High") == Label(type="quantity", unit="cm")
    stored = load_schema(json.loads(json.dumps(schema.stored())))
    assert stored == Schema(schema.labels, schema.parts)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("examples =", "exmples =", "line 5: there is no key 'exmples'. Did you mean 'examples'"),
        ("many = true", 'many = "yes"', "line 11: many must be true or false"),
        ("many = true", 'type = "float"', "line 11: there is no type 'float'"),
        ("many = true", 'type = "quantity"', "line 11: a quantity needs a unit"),
        ("many = true", 'unit = "cm"', "line 11: unit goes with"),
        ("(?P<Unit>cm|in)", "(cm", "line 14: .* is not a pattern"),
        ("[labels.Keyword]", "[label.Keyword]", "line 10: there is no key 'label'"),
        ("encoding", "encodng", "line 20: there is no key 'encodng'"),
        ("mls-2020", "mls.com", "line 16: .* Quote a name with dots"),
        ('"in" }', "true }", "line 24: Size.High takes text"),
        ("many = true", "many =", "not valid TOML.*line 11"),
    ],
)
def test_a_mistake_names_its_line(load, old, new, message, newline):
    with pytest.raises(InputError, match=message):
        load(FILE.replace(old, new).replace("\n", newline))


def test_a_mistake_in_a_dict_names_its_key():
    with pytest.raises(InputError, match=r"at labels\.Made\.typ: "):
        load_schema({"labels": {"Made": {"typ": "date"}}})
