"""Users' own features, from a TOML file."""

import tomllib
from dataclasses import replace
from posixpath import dirname, join
from typing import Any

from hcrf.errors import InputError
from hcrf.settings.training import Settings
from hcrf.storage import is_uri, read_bytes
from hcrf_core.features import feature_sets
from hcrf_core.features.templates import FeatureSet

_TABLES = {"gazetteers": (str, list), "patterns": (str,), "any_of": (list,)}


def choose_features(
    settings: Settings, inherited: FeatureSet | None = None, first: bool = False
) -> FeatureSet:
    """Return the built-in set that the settings name, extended by the user's feature file.

    Without a file, the user's features of an `inherited` set are kept. `first` asks for the
    built-in sets of release 0.1.0.
    """
    ours = feature_sets.SEGMENTS if settings.segment else feature_sets.FIELDS
    if first:
        ours = feature_sets.FIRST_SEGMENTS if settings.segment else feature_sets.FIRST_FIELDS
    base = feature_sets.PAPER if settings.features == "paper" else ours
    if settings.feature_file is None:
        return inherited or base
    path = str(settings.feature_file)
    try:
        features = _extend(base, tomllib.loads(_text(path)), dirname(path))
        features.check()
    except ValueError as error:
        raise InputError(f"{path}: {str(error).rstrip('.')}.") from None
    return features


def _text(path: str) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text.") from None


def _extend(base: FeatureSet, given: dict[str, Any], folder: str) -> FeatureSet:
    for key in given.keys() - {*_TABLES, "conjunctions"}:
        raise ValueError(f"{key!r} is none of conjunctions, {', '.join(_TABLES)}")
    tables = {name: given.get(name, {}) for name in _TABLES}
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise ValueError(f"{name} must be a table, written [{name}]")
        if "conjunctions" in table:
            raise ValueError(f"conjunctions must come before any table; here it is in [{name}]")
        for key, value in table.items():
            _require(isinstance(value, _TABLES[name]), f"{name}.{key}", value)
            if not value:
                raise ValueError(f"{name}.{key} is empty")
    conjunctions = given.get("conjunctions", [])
    _require(isinstance(conjunctions, list), "conjunctions", conjunctions)
    for name, entries in tables["gazetteers"].items():
        if isinstance(entries, str):
            path = entries if is_uri(entries) else join(folder, entries)
            tables["gazetteers"][name] = _text(path).splitlines()
    names = [name for table in tables.values() for name in table]
    nearby = [f"{name}{offset}" for name in names for offset in ("", "[-1]", "[+1]")]
    templates = list(dict.fromkeys([*base.templates, *nearby, *conjunctions]))
    merged = {name: {**getattr(base, name), **table} for name, table in tables.items()}
    return replace(base, templates=templates, **merged)


def _require(right_kind: bool, name: str, value: Any) -> None:
    if not right_kind or not all(isinstance(item, str) for item in value):
        raise ValueError(f"{name} has the wrong form; the docs on features show each")
