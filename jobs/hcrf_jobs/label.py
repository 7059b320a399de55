from itertools import groupby
from typing import Annotated, Any

import typer

import hcrf
from hcrf.drift.alarm import Alarm
from hcrf_jobs.display import print_json, print_table, safe, show_examples
from hcrf_jobs.options import (
    READING,
    RUNNING,
    TRACKING,
    Data,
    Independent,
    Json,
    MinConfidence,
    SchemaOption,
    takes,
)

_TABLES, _COLUMNS = 20, 100
_ALARMS = 200


def _flag(name: str, help: str) -> Any:
    return typer.Option(name, help=help)


@takes(READING, RUNNING, TRACKING)
def label(
    data: Data,
    out: Annotated[str, typer.Option(help="The folder, or object-store URI, to write to.")],
    model: Annotated[
        str | None,
        typer.Option(help="A model file or MLflow URI. Without one, the schema alone is used."),
    ] = None,
    schema: SchemaOption = None,
    independent: Independent = False,
    min_confidence: MinConfidence = None,
    top_k: Annotated[int, typer.Option(help="Also give each row's K best labellings.")] = 1,
    wide: Annotated[bool, _flag("--wide", "Also write a column for each label.")] = False,
    wide_only: Annotated[
        bool, _flag("--wide-only", "Write those columns alone, without `fields`.")
    ] = False,
    baseline: Annotated[
        str | None,
        typer.Option(
            help="An earlier output, or the folder of nights that holds --out. "
            "Exit 3 if a source has changed since."
        ),
    ] = None,
    max_rejects: Annotated[
        float, typer.Option(help="Exit 3 if more than this share of the rows is rejected.")
    ] = 0.01,
    max_failures: Annotated[
        float, typer.Option(help="Exit 3 if more than this share of a typed column is unreadable.")
    ] = 0.05,
    overwrite: Annotated[
        bool, _flag("--overwrite", "Replace output made with another model, settings or files.")
    ] = False,
    keep_missing: Annotated[
        bool, _flag("--keep-missing", "Keep the rows of files that are no longer in DATA.")
    ] = False,
    accept_pins: Annotated[
        bool, _flag("--accept-pins", "Take pinned columns that have changed as they look now.")
    ] = False,
    log_examples: Annotated[
        bool, _flag("--log-examples", "Send alarms' example values to a shared MLflow server.")
    ] = False,
    json: Json = False,
    **options: Any,
) -> None:
    """Label rows, and write them as Parquet. A rerun does only what is missing."""
    result = hcrf.label(
        data,
        model,
        out,
        schema=schema,
        independent=independent,
        min_confidence=min_confidence,
        top_k=top_k,
        wide=wide,
        wide_only=wide_only,
        max_failures=max_failures,
        baseline=baseline,
        max_rejects=max_rejects,
        overwrite=overwrite,
        keep_missing=keep_missing,
        accept_pins=accept_pins,
        log_examples=log_examples,
        **options,
    )
    if json:
        print_json(result.to_dict())
    else:
        _print_columns(result)
        pins = [alarm for alarm in result.alarms if "pin" in alarm.kinds]
        if result.baseline is not None:
            _print_drift(result.baseline, result.alarms[len(pins) :])
        if pins:
            _print_alarms("Pins that do not fit", pins)
            print("Mend those pins or, where a column has changed as it should, add --accept-pins.")
        _print_counts(result)
    if result.needs_attention:
        raise typer.Exit(3)


def _print_columns(result: "hcrf.Labelling") -> None:
    files = [(file, list(group)) for file, group in groupby(result.columns, lambda c: c.file)]
    for file, guesses in files[:_TABLES]:
        header = ["column", "header", "label", "share", "confidence", "examples"]
        header += ["type", "format"] * any(c.type for c in guesses)
        rows = [
            (
                *(c.position, c.header or "", c.label or "(left alone)", c.share, c.confidence),
                *(show_examples(c.examples), c.type or "", c.format or ""),
            )[: len(header)]
            for c in guesses[:_COLUMNS]
        ]
        print_table(file, header, rows)
    if len(files) > _TABLES:
        print(f"... and {len(files) - _TABLES:,} more tables, which --json lists.")


def _print_drift(baseline: str, alarms: list[Alarm]) -> None:
    if not alarms:
        print(f"No source has drifted from {safe(baseline)}")
        return
    _print_alarms(f"Drift from {baseline}", alarms)
    sources = dict.fromkeys(alarm.source or "(none)" for alarm in alarms)
    print("Sources that drifted:", safe(", ".join(sources)))


def _print_alarms(title: str, alarms: list[Alarm]) -> None:
    rows = [
        (
            a.source or "(none)",
            a.place or "",
            a.change,
            show_examples(a.before),
            show_examples(a.after),
        )
        for a in alarms[:_ALARMS]
    ]
    print_table(title, ["source", "where", "change", "before", "after"], rows)
    if len(alarms) > _ALARMS:
        print(f"... and {len(alarms) - _ALARMS:,} more, which --json lists.")


def _print_counts(result: "hcrf.Labelling") -> None:
    reused = f" ({result.rows_reused:,} by an earlier run)" if result.rows_reused else ""
    unreadable = f", {len(result.unreadable):,} file(s) unreadable" if result.unreadable else ""
    reasons = ", ".join(f"{reason}: {count:,}" for reason, count in result.skipped.items())
    skipped = f", {result.rows_skipped:,} skipped ({reasons})" if reasons else ""
    print(
        f"{result.rows_labelled:,} rows labelled{reused}, {result.rows_rejected:,} rejected"
        f"{skipped}{unreadable}. The output is in {safe(result.out)}"
    )
