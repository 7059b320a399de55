from typing import Annotated, Any

import typer

import hcrf
from hcrf_jobs.display import print_json, print_table, safe
from hcrf_jobs.options import READING, RUNNING, TRACKING, Independent, Json, SchemaOption, takes

_SOURCES = 50
_EXAMPLES = 10
_UNMATCHED = "(other boundaries)"


@takes(READING, RUNNING, TRACKING)
def promote(
    name: Annotated[str, typer.Argument(help="A model's name in the registry.")],
    data: Annotated[
        list[str] | None, typer.Argument(help="Labelled test rows, to compare the versions on.")
    ] = None,
    version: Annotated[
        int | None, typer.Option(help="The candidate.", show_default="the latest")
    ] = None,
    alias: Annotated[str, typer.Option(help="The alias to move.")] = "champion",
    margin: Annotated[float, typer.Option(help="How far a source's score may fall.")] = 0.0,
    roll_back: Annotated[
        bool, typer.Option("--roll-back", help="Give the alias back to its previous holder.")
    ] = False,
    schema: SchemaOption = None,
    json: Json = False,
    independent: Independent = False,
    **options: Any,
) -> None:
    """Give an alias to a registered version, if it is no worse than the holder on any source."""
    result = hcrf.promote(
        name,
        data or None,
        version=version,
        alias=alias,
        margin=margin,
        roll_back=roll_back,
        schema=schema,
        independent=independent,
        **options,
    )
    if json:
        print_json(result.to_dict())
    else:
        _print_comparison(result)
        print(safe(result.conclusion))
    raise typer.Exit(3 if result.outcome == "refused" else 0)


def _print_comparison(result: "hcrf.Promotion") -> None:
    sources = sorted(result.sources.items(), key=lambda item: not item[1].worse)
    cells = [
        (
            source,
            v.candidate.rows,
            *(v.holder and v.holder.field_f1, v.candidate.field_f1),
            *(v.holder and v.holder.token_accuracy, v.candidate.token_accuracy),
            *(v.fixed.rows, v.broken.rows),
            ", ".join(v.worse).replace("_f1", " F1").replace("_", " "),
        )
        for source, v in sources[:_SOURCES]
    ]
    if cells:
        header = ["source", "rows", "field F1 was", "is", "token accuracy was", "is"]
        title = f"Version {result.candidate}" + f" against {result.holder}" * bool(result.holder)
        print_table(title, [*header, "fixed", "broken", "worse in"], cells)
    unknown = [
        (source, v.holder and v.holder.unknown_left_alone, v.candidate.unknown_left_alone)
        for source, v in sources[:_SOURCES]
    ]
    if unknown := [row for row in unknown if row[1:] != (None, None)]:
        title = "Fields of a label that the version lacks"
        print_table(title, ["source", "share left alone was", "is"], unknown)
    for kind in ("fixed", "broken"):
        changes = [getattr(verdict, kind) for _, verdict in sources]
        examples = [
            (
                e.place,
                safe(" | ".join(text or "" for text in e.row), 70),
                f"{e.level} {e.gold or _UNMATCHED} as {e.mistaken_for or _UNMATCHED}",
            )
            for e in [e for each in changes for e in each.examples][:_EXAMPLES]
        ]
        if examples:
            title = f"Rows {kind}: {sum(each.rows for each in changes):,}"
            print_table(title, ["place", "row", "mistake"], examples)
