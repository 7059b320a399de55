"""`inspect`: what a model has learnt, and why it labels a row as it does."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from hcrf.data import Data, plan
from hcrf.data.tables import require_readable
from hcrf.errors import InputError
from hcrf.inference.model import ModelLike, load
from hcrf.inspecting.columns import ColumnExplanation, explain_columns
from hcrf.inspecting.explanation import Explanation, explain, parse_row
from hcrf.inspecting.weights import NamedWeight, strongest_features, strongest_links
from hcrf.schemas import SchemaLike
from hcrf.settings.keywords import reading_from


@dataclass(frozen=True)
class Inspection:
    """A model's labels, settings and largest weights, and the explanation of a row if asked for."""

    field_labels: dict[str, list[str]]  # Each with the token labels that it may hold.
    token_labels: list[str]
    settings: dict[str, Any]
    rows: int | None  # The number of training rows.
    weights: int
    order_weight: float  # How much field order counts in a row that is labelled by itself.
    features: dict[
        str, dict[str, list[NamedWeight]]
    ]  # By role (field, token, begin, end) and label.
    field_transitions: list[NamedWeight]
    token_transitions: list[NamedWeight]
    row: Explanation | None
    columns: list[ColumnExplanation]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def inspect(
    model: ModelLike,
    row: str | Sequence[str | None] | None = None,
    *,
    data: Data | None = None,
    schema: SchemaLike | None = None,
    top: int = 5,
    **options: Any,
) -> Inspection:
    """Describe `model`, and explain how it labels `row` without evidence from a source.

    row: a list of fields, or that list as JSON. Any other string is a raw string to a model that
        segments, and otherwise a line of CSV.
    data: sources whose columns' labels to explain, with `schema` and the options of `Reading`.
    top: how many features to give for each label, and reasons for each field.
    """
    if top < 1:
        raise InputError(f"--top must be at least 1, not {top}.")
    loaded = load(model)
    columns = []
    if data is not None:
        schema = loaded.schema(schema)
        found = plan(
            data, reading_from(options), labelled=False, labels=loaded.field_labels, schema=schema
        )
        require_readable(found)
        columns = explain_columns(loaded.taught(schema).engine, found, schema)
    elif options or schema is not None:
        raise InputError("--schema and the options for tables have no effect without --data.")
    engine, states = loaded.engine, loaded.engine.states
    inside = {label: states.parts[label] for label in loaded.field_labels}
    links = engine.layout.link_names()
    return Inspection(
        inside,
        loaded.token_labels,
        dict(engine.about.get("settings", {})),
        engine.about.get("rows"),
        engine.layout.size,
        engine.reference.order if engine.reference else 1.0,
        strongest_features(engine, top),
        strongest_links(engine, links, "field_", 2 * top),
        strongest_links(engine, links, "token_", 2 * top),
        None if row is None else explain(loaded, parse_row(row, loaded.segments), links, top),
        columns,
    )
