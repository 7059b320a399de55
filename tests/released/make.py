"""Store what this release writes, so that later releases can be tested against it.

Run `python -m tests.released.make NAME` once, on a released commit. It fills the folder NAME beside
this file, which is then committed and never changed. The rows are synthetic.
"""

import csv
import json
import logging
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.fs as fs
import pyarrow.parquet as pq

import hcrf
from hcrf import storage
from hcrf.demonstrating.synthetic import crawl
from tests.support import services

# An output folder knows its input by address. In an object store that is the same on any machine.
BUCKET = "released"
FEATURES = """\
conjunctions = ["small_number & unit[+1]"]

[gazetteers]
unit = ["mph", "knots", "deg F"]

[patterns]
clock = '\\d{1,2}[:h]\\d\\d'

[any_of]
small_number = ["num_length=1", "num_length=2"]
"""


def texts(row):
    return [field["text"] for field in row["fields"]]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")


def write_input():
    """Rows to train on, and a crawl with a file of each format and one broken line."""
    sites, tonight = crawl(rows=12), crawl(seed=1, rows=24)
    write_lines(Path("labelled.jsonl"), [*sites["alpha"], *sites["bravo"], *sites["delta"]])
    Path("features.toml").write_text(FEATURES)
    folder = Path("crawl")
    folder.mkdir()
    bare = {site: [row | {"fields": texts(row)} for row in rows] for site, rows in tonight.items()}
    write_lines(folder / "echo.jsonl", bare["echo"])
    with (folder / "echo.jsonl").open("a") as file:
        file.write("{broken\n")
    pq.write_table(pa.Table.from_pylist(bare["bravo"]), folder / "bravo.parquet")
    with (folder / "charlie.csv").open("w", encoding="utf-8", newline="") as file:
        header = ["town", "postcode", "temp", "wind", "moisture", "clock"]
        rows = [row["fields"] for row in bare["charlie"] if len(row["fields"]) == len(header)]
        csv.writer(file).writerows([header, *rows])
    return [row["fields"] for row in bare["echo"][:8]]


def write_models(rows):
    table = hcrf.train("labelled.jsonl", "table.hcrf").model
    options = {"segment": True, "feature_file": "features.toml", "max_iterations": 40}
    segmenter = hcrf.train("labelled.jsonl", "segmenter.hcrf", **options).model
    strings = [" ".join(row) for row in rows]
    labels = {
        "rows": rows,
        "strings": strings,
        "table": table.label(rows, top_k=2),
        "table, one source": table.label(rows, one_source=True),
        "segmenter": segmenter.label(strings, top_k=2),
        "segmenter, split rows": segmenter.label(rows),
    }
    Path("labels.json").write_text(json.dumps(labels, ensure_ascii=False), "utf-8")


class Interrupter(logging.Handler):
    """Waits at iteration 5 until a checkpoint is due, and presses Ctrl-C at iteration 10."""

    def emit(self, record):
        if record.getMessage().startswith("Iteration 5,"):
            time.sleep(1.5)
        elif record.getMessage().startswith("Iteration 10,"):
            raise KeyboardInterrupt


def write_checkpoint():
    log, handler = logging.getLogger("hcrf"), Interrupter()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    with suppress(KeyboardInterrupt):
        hcrf.train("labelled.jsonl", "interrupted.hcrf", dev="labelled.jsonl")
    log.removeHandler(handler)


def write_output():
    with services.s3_server(BUCKET) as bucket:
        for file in Path("crawl").iterdir():
            storage.write_bytes(f"{bucket}/crawl/{file.name}", file.read_bytes())
        hcrf.label(f"{bucket}/crawl", "table.hcrf", f"{bucket}/output", wide=True)
        system, root = storage.locate(f"{bucket}/output")
        for info in system.get_file_info(fs.FileSelector(root, recursive=True)):
            if info.is_file:
                content = storage.read_bytes(f"s3://{info.path}")
                storage.write_bytes(info.path.removeprefix(f"{BUCKET}/"), content)


def main(name):
    folder = Path(__file__).with_name(name)
    folder.mkdir()
    os.chdir(folder)
    os.environ["HCRF_TRACK"] = "0"
    write_models(write_input())
    write_checkpoint()
    write_output()


if __name__ == "__main__":
    main(*sys.argv[1:])
