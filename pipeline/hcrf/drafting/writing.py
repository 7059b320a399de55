"""The text of a drafted schema. Crawled text appears only in quoted strings, comments included."""

from dataclasses import dataclass

import tomlkit

_SHOWN = 8  # A comment names at most this many columns.
_HEAD = """\
# A draft of a schema. Each table is a group of columns that look alike.
# Rename the labels, delete those that you do not want, and move any example that is out of place.
# A description helps, and a type gives a typed column with --wide: integer, number, boolean, date,
# time, datetime, money, or quantity with a unit. Then: hcrf label DATA --schema THIS_FILE --out DIR
"""


@dataclass(frozen=True)
class DraftColumn:
    source: str | None
    name: str | None
    position: int  # From 1. It means something only if the column has no name.


@dataclass(frozen=True)
class ColumnGroup:
    label: str
    columns: list[DraftColumn]
    names: list[str]
    examples: list[str]
    many: bool  # Whether some source has several of its columns in one row.


def as_toml(groups: list[ColumnGroup], sources: int) -> str:
    """Where there are three sources or more, a group that only one has is commented out."""
    blocks = [_HEAD]
    for group in groups:
        count = len({column.source for column in group.columns})
        places = [
            f"{_quoted(c.source or '')} {_quoted(c.name) if c.name else c.position}"
            for c in group.columns[:_SHOWN]
        ]
        more = ", ..." * (len(group.columns) > _SHOWN)
        keys = {"description": "", "names": group.names, "examples": group.examples}
        table = {k: v for k, v in (keys | {"many": group.many}).items() if v or k == "description"}
        lines = tomlkit.dumps({"labels": {group.label: table}}).removesuffix("\n").split("\n")
        prefix = "# " if count == 1 and sources > 2 else ""
        comment = f"# In {count} of {sources} sources: {', '.join(places)}{more}\n"
        blocks.append(comment + "".join(f"{prefix}{line}\n" for line in lines))
    return "\n".join(blocks)


def _quoted(text: str) -> str:
    return tomlkit.string(text).as_string()
