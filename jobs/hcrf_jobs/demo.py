import os
import shlex
import shutil
import sys
from typing import Any

import hcrf
from hcrf_jobs.display import print_scores, print_table

_ROWS = 2


def demo() -> None:
    """Label from a schema, then train and label, on a small synthetic crawl, in ./hcrf-demo."""
    result = hcrf.demo()
    training, folder, program = result.training, result.folder, _program()
    _print_typed(result.typed)
    print(f"The schema is {folder / 'schema.toml'}. It pins the column t of south.")
    print(
        f"\nTrained on {training.rows:,} synthetic rows from the sites {', '.join(result.sites)}.\n"
        f"Labelled {result.labelling.rows_labelled:,} from {result.unseen}, which has its own "
        "formats and order:\n"
    )
    for row in result.first_rows(_ROWS):
        cells = [(f["text"], f["label"], f["confidence"], _tokens(f)) for f in row["fields"]]
        print_table(f"Row {row['id']}", ["text", "label", "confidence", "tokens"], cells)
    print_scores("Scores on synthetic data", "source", result.evaluation.sources.items())
    print(f"The labelled rows are Parquet files in {folder / 'labels'}.")
    print(f"To see what the model learnt:  {program} inspect {folder / 'weather.hcrf'}")
    if training.run_id:
        print(f"To open the run in MLflow:     {program} ui")


def _print_typed(typed: "hcrf.Labelling") -> None:
    columns = [
        (os.path.basename(c.file), c.header, c.examples[0], c.label or "(left alone)", c.format)
        for c in typed.columns
    ]
    print_table("From a schema alone", ["file", "header", "example", "label", "format"], columns)
    names = ["source", "City", "Temperature", "Day"]
    rows = {row["source"]: row for row in typed.table.select(names).to_pylist()}
    print_table("One typed table, in °C", names, [list(row.values()) for row in rows.values()])


def _tokens(field: dict[str, Any]) -> str:
    text = field["text"]
    return "  ".join(f"{s['label']}={text[s['start'] : s['end']]}" for s in field["spans"])


def _program() -> str:
    """Return how to call this program, which `make demo` runs from outside the PATH."""
    path = sys.argv[0]
    if os.path.basename(path) != "hcrf" or shutil.which("hcrf") == os.path.abspath(path):
        return "hcrf"
    return shlex.quote(path)
