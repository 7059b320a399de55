from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

import hcrf
from hcrf_jobs.display import print_json, print_table, safe
from hcrf_jobs.options import READING, Data, Json, SchemaOption, takes

if TYPE_CHECKING:
    from hcrf.checking.scan import Finding

_SOURCES, _LABELS = 30, 500


@takes(READING)
def check(
    data: Data,
    test: Annotated[
        list[str] | None, typer.Option(help="Rows kept for testing, to compare with. Repeatable.")
    ] = None,
    segment: Annotated[
        bool, typer.Option("--segment", help="Check it for a model that cuts raw strings.")
    ] = False,
    schema: SchemaOption = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Count labelled rows, look for faults in them, and estimate the memory to train on them."""
    result = hcrf.check(data, test or None, segment=segment, schema=schema, **options)
    if json:
        print_json(result.to_dict())
    else:
        _print(result)
    raise typer.Exit(3 if result.needs_attention else 0)


def _print(result: "hcrf.Check") -> None:
    from hcrf.checking.job import PROBLEMS

    print(
        f"{result.rows:,} rows ({result.labelled_rows:,} with labels, {result.repeated_rows:,} "
        f"repeats), {result.fields:,} fields ({result.unlabelled_fields:,} unlabelled), "
        f"{result.tokens:,} tokens, {result.spans:,} spans.\n"
    )
    for title, header, counts, most in [
        ("Sources", ["source", "rows"], result.sources, _SOURCES),
        ("Field labels", ["label", "fields"], result.field_labels, _LABELS),
        ("Token labels", ["label", "spans"], result.token_labels, _LABELS),
    ]:
        if counts:
            more = f" (the largest {most} of {len(counts):,})" if len(counts) > most else ""
            print_table(title + more, header, islice(counts.items(), most))
    if result.conflicting_values.count:
        _print_finding("Values under several labels, which may be right", result.conflicting_values)
    for name, finding in result.problems.items():
        _print_finding(f"Needs attention. {PROBLEMS[name]}", finding)
    if result.training_bytes:
        print(f"Training will need about {result.training_bytes / 1e9:.1f} GB of memory.")
    if not result.needs_attention:
        print("Nothing needs attention.")


def _print_finding(title: str, finding: "Finding") -> None:
    lines = [safe(example) for example in finding.examples]
    more = ["..."] if finding.count > len(lines) else []
    print(f"{title}: {finding.count:,}", *lines, *more, sep="\n  ", end="\n\n")
