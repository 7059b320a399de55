import textwrap
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

import typer

import hcrf
from hcrf_jobs.display import print_json, print_table, safe, show_examples
from hcrf_jobs.options import READING, Json, SchemaOption, takes

if TYPE_CHECKING:
    from hcrf.inspecting.explanation import Explanation
    from hcrf.inspecting.job import Inspection

_ROLES = {
    "field": "a field's label",
    "token": "a token's label",
    "begin": "the first token of a field",
    "end": "the last token of a field",
}


@takes(READING)
def inspect(
    model: Annotated[str, typer.Argument(help="A model file or MLflow URI.", show_default=False)],
    row: Annotated[
        str | None,
        typer.Option(
            help="A row to explain: a line of CSV or a JSON list; or a raw string, if the model "
            "segments."
        ),
    ] = None,
    data: Annotated[
        list[str] | None, typer.Option(help="Sources whose columns' labels to explain. Repeatable.")
    ] = None,
    schema: SchemaOption = None,
    top: Annotated[int, typer.Option(help="Features for each label; reasons for each field.")] = 5,
    json: Json = False,
    **options: Any,
) -> None:
    """Show what a model has learnt, or why it labels a row or a column as it does."""
    result = hcrf.inspect(model, row, data=data or None, schema=schema, top=top, **options)
    if json:
        print_json(result.to_dict())
    elif result.row or data:
        if result.row:
            _print_row(result.row)
        _print_columns(result)
    else:
        _print_model(result)


def _print_model(result: "Inspection") -> None:
    print(f"{result.weights:,} weights, trained on {result.rows or 0:,} rows.")
    settings = safe(", ".join(f"{name}={value}" for name, value in result.settings.items()))
    print(textwrap.fill(f"Settings: {settings}", 100), end="\n\n")
    labels = [(label, ", ".join(inside) or "-") for label, inside in result.field_labels.items()]
    print_table("Labels", ["field label", "token labels"], labels)
    for role, title in _ROLES.items():
        if role in result.features:
            cells = [
                (label, ",  ".join(f"{each.name} ({each.weight:.2f})" for each in features))
                for label, features in result.features[role].items()
            ]
            print_table(f"Strongest features for {title}", ["label", "features (weight)"], cells)
    for kind, links in [("field", result.field_transitions), ("token", result.token_transitions)]:
        if links:
            rows = [(link.name, link.weight) for link in links]
            print_table(f"Strongest {kind} transitions", ["transition", "weight"], rows)


def _print_columns(result: "Inspection") -> None:
    for source, columns in groupby(result.columns, lambda column: column.source):
        rows = []
        for c in columns:
            shares = sorted(c.shares.items(), key=lambda share: -abs(share[1]))
            reasons = ", ".join(f"{name} {x:+.1f}" for name, x in shares if abs(x) >= 0.05)
            against = ("-", "pinned") if c.pinned else (c.runner_up or "(left alone)", reasons)
            label = c.label or "(left alone)"
            rows.append((c.column, show_examples(c.examples[:2]), label, c.probability, *against))
        header = ["column", "examples", "label", "probability", "ahead of", "by, in log odds"]
        print_table(source or "(no source)", header, rows)


def _print_row(row: "Explanation") -> None:
    for field in row.fields:
        print(
            f'"{safe(field.text, 80)}" is {safe(field.label)} (confidence {field.confidence:.3f})'
        )
        if field.spans:
            tokens = " ".join(f"{span['text']}/{span['label']}" for span in field.spans)
            print("  tokens:", safe(tokens, 200))
        if field.runner_up is not None:
            shares = [f"{name.replace('_', ' ')} {x:+.2f}" for name, x in field.shares.items()]
            print(f"  ahead of {safe(field.runner_up)} by {field.gap:.2f}:", ", ".join(shares))
        for reason in field.reasons:
            print(f"  {reason.weight:+7.2f}  {safe(reason.name)}")
        print()
    print(f"The whole row has confidence {row.confidence:.3f}.")
    if other := row.next_best:
        fields = (
            f"{safe(f['text'], 30)}/{safe(f['label'])}" for f in other["fields"] if f["label"]
        )
        print(f"Next best ({other['probability']:.3f}):", " | ".join(fields))
