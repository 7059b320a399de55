"""Reading a schema from a TOML file or a dict, and refusing whatever is wrong in it."""

import difflib
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any, get_args, get_origin, get_type_hints

from hcrf.errors import InputError
from hcrf.schemas.contents import TYPES, Label, Schema, SourceSettings
from hcrf.schemas.lines import Keys, Origin
from hcrf.settings.reading import Reading
from hcrf.storage import Location, read_bytes

SchemaLike = Schema | Mapping[str, Any] | Location

_LABEL_KEYS = get_type_hints(Label)
_PART_KEYS = {"type", "unit"}
_SOURCE_KEYS = get_type_hints(Reading) | {
    f.name: Mapping[str, str] for f in fields(SourceSettings) if f.name != "reading"
}


class _Mistake(Exception):
    """Its arguments are the path of a key and what is wrong there."""


def load_schema(given: SchemaLike) -> Schema:
    """Read a schema from a TOML file's path or URI, or from a dict of the same shape."""
    if isinstance(given, Schema):
        return given
    origin = Origin()
    if not isinstance(given, Mapping):
        try:
            origin = Origin(os.fspath(given), read_bytes(given).decode("utf-8-sig"))
            given = tomllib.loads(origin.text)
        except UnicodeDecodeError:
            raise InputError(f"{given} is not UTF-8 text, as a TOML file must be.") from None
        except tomllib.TOMLDecodeError as error:
            hint = " Put a pattern in single quotes." if "\\" in str(error) else ""
            raise InputError(f"{given} is not valid TOML: {error}.{hint}") from None
    try:
        for key in given:
            _require_known((key,), ("labels", "sources"))
        labels, parts = _labels(_tables(given, "labels"))
        sources = {name: _source(name, t) for name, t in _tables(given, "sources").items()}
    except _Mistake as mistake:
        raise origin.error(*mistake.args) from None
    return Schema(labels, parts, sources, origin)


def _tables(given: Mapping[str, Any], section: str) -> Mapping[str, Mapping[str, Any]]:
    tables = given.get(section, {})
    if not isinstance(tables, Mapping):
        raise _Mistake((section,), f"{section} must be tables, each headed [{section}.NAME].")
    for name, table in tables.items():
        if not isinstance(table, Mapping):
            raise _Mistake((section, name), f"{name!r} must be a table, headed [{section}.{name}].")
        if not name.strip():
            raise _Mistake((section, name), "the name is empty.")
    return tables


def _labels(tables: Mapping[str, Mapping[str, Any]]) -> tuple[dict[str, Label], dict[str, Label]]:
    """The field labels and the parts.

    The table of a part holds only a type and a unit. It is headed `[labels."Size.High"]` or
    `[labels.Size.High]`, or `[labels.High]` if a pattern has a group of that name.
    """
    labels: dict[str, Label] = {}
    parts: dict[str, Label] = {}
    for name, table in tables.items():
        inner = {k: v for k, v in table.items() if isinstance(v, Mapping) and k not in _LABEL_KEYS}
        own = {key: value for key, value in table.items() if key not in inner}
        is_part = "." in name and bool(own) and own.keys() <= _PART_KEYS
        (parts if is_part else labels)[name] = _label(("labels", name), own, _LABEL_KEYS)
        for part, given in inner.items():
            parts[f"{name}.{part}"] = _label(("labels", name, part), given, _PART_KEYS)
    groups = [
        (name, group)
        for name, label in labels.items()
        for pattern in label.parts
        for group in re.compile(pattern).groupindex
    ]
    only_typed = {name for name, table in tables.items() if table and table.keys() <= _PART_KEYS}
    typed = {group: labels[group] for _, group in groups if group in only_typed}
    shared = {f"{name}.{group}": typed[group] for name, group in groups if group in typed}
    return {name: label for name, label in labels.items() if name not in typed}, shared | parts


def _label(keys: Keys, table: Mapping[str, Any], known: Collection[str]) -> Label:
    for key in table:
        _require_known((*keys, key), known)
    label = Label(**{k: _value((*keys, k), v, _LABEL_KEYS[k]) for k, v in table.items()})
    _require_known((*keys, "type"), TYPES, label.type)
    if label.type == "quantity" and not label.unit:
        raise _Mistake((*keys, "type"), 'a quantity needs a unit to convert to, as in unit = "cm".')
    if label.type != "quantity" and label.unit is not None:
        raise _Mistake(
            (*keys, "unit"),
            'unit goes with type = "quantity". For a source whose values show no unit or '
            "currency, set units in its [sources.NAME] table.",
        )
    for pattern in label.parts:
        try:
            named = re.compile(pattern).groupindex
        except re.error as error:
            raise _Mistake((*keys, "parts"), f"'{pattern}' is not a pattern: {error}.") from None
        if not named:
            raise _Mistake((*keys, "parts"), f"'{pattern}' names no part, as (?P<High>...) does.")
    return label


def _source(name: str, table: Mapping[str, Any]) -> SourceSettings:
    values = {}
    for written, value in table.items():
        keys, key = ("sources", name, written), written.replace("-", "_")
        if isinstance(value, Mapping) and not difflib.get_close_matches(key, _SOURCE_KEYS):
            raise _Mistake(
                keys, f'there is no key {key!r}. Quote a name with dots: [sources."{name}.{key}"].'
            )
        _require_known(keys, _SOURCE_KEYS, key)
        values[key] = _value(keys, value, _SOURCE_KEYS[key])
    own = {f.name: values.pop(f.name) for f in fields(SourceSettings) if f.name in values}
    return SourceSettings(reading=values, **own)


def _require_known(keys: Keys, known: Collection[str], word: str | None = None) -> None:
    word = keys[-1] if word is None else word
    if word not in known:
        close = difflib.get_close_matches(str(word), known, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(known)}."
        raise _Mistake(keys, f"there is no {'type' if known is TYPES else 'key'} {word!r}. {hint}")


def _value(keys: Keys, value: Any, annotation: Any) -> Any:
    """The value as the dataclass field with this annotation holds it."""
    if get_origin(annotation) in (tuple, Sequence):
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_text(keys, item) for item in items)
    if get_origin(annotation) is Mapping:
        if not isinstance(value, Mapping):
            raise _Mistake(keys, f'{keys[-1]} must be a table, as in {keys[-1]} = {{ a = "b" }}.')
        return {name: _text((*keys, name), item) for name, item in _flatten(value)}
    kinds = get_args(annotation) or (annotation,)
    if str in kinds:
        return _text(keys, value)
    if type(value) not in kinds:
        wanted = "true or false" if bool in kinds else "a number"
        raise _Mistake(keys, f"{keys[-1]} must be {wanted}, not {value!r}.")
    return value


def _text(keys: Keys, value: Any) -> str:
    """Text, or a whole number as it is written. TOML does not keep how other numbers were."""
    if not isinstance(value, str) and type(value) is not int:
        raise _Mistake(keys, f"{keys[-1]} takes text in quotes, not {value}.")
    return str(value)


def _flatten(table: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads the key `price.amount` as nested tables. Here it is one name."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
