"""`demo`: the whole job, on a small synthetic crawl."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hcrf import storage
from hcrf.cluster.environment import overridden
from hcrf.demonstrating.synthetic import crawl
from hcrf.demonstrating.tables import SCHEMA, tables
from hcrf.evaluating.job import evaluate
from hcrf.evaluating.scores import Evaluation
from hcrf.inference.spans import merged_spans
from hcrf.labelling.job import label
from hcrf.labelling.result import Labelling
from hcrf.training.job import Training, train
from hcrf.training.recording import log_test_scores

log = logging.getLogger("hcrf")

UNSEEN = "echo"


@dataclass(frozen=True)
class Demo:
    folder: Path
    typed: Labelling  # The tables that were labelled from a schema alone.
    sites: list[str]  # The sites that the model was trained on.
    unseen: str
    training: Training
    labelling: Labelling
    evaluation: Evaluation  # The scores on the unseen site.

    def first_rows(self, count: int) -> list[dict[str, Any]]:
        """Return some labelled rows, with neighbouring tokens of one label joined into a span."""
        return [
            row | {"fields": [field | {"spans": merged_spans(field)} for field in row["fields"]]}
            for row in self.labelling.table[:count].to_pylist()
        ]


def demo(folder: str | Path = "hcrf-demo") -> Demo:
    """Label synthetic tables from a schema. Then train on two Ray workers, and label a new site.

    The folder gets the tables in `sites/`, `schema.toml` and the output `table/`. For the second
    part it gets `labelled/` to train on, `crawl/` to label, `test/` with the answers for
    `crawl/`, the model `weather.hcrf` and the output `labels/`. A second call replaces them all.
    """
    folder, sites = Path(folder), crawl()
    typed, answers = _label_from_schema(folder), sites.pop(UNSEEN)
    log.info("Writing a synthetic crawl of %d weather sites to %s.", len(sites) + 1, folder)
    labelled = [_write(folder / "labelled", site, rows) for site, rows in sites.items()]
    bare = [row | {"fields": [field["text"] for field in row["fields"]]} for row in answers]
    crawled, test = _write(folder / "crawl", UNSEEN, bare), _write(folder / "test", UNSEEN, answers)

    log.info("Training on two Ray workers.")
    model = folder / "weather.hcrf"
    with overridden({"RAY_ADDRESS": None}):  # A remote cluster would not see these files.
        training = train(labelled, model, workers=2)
    log.info("Labelling the site %s, which the model has not seen.", UNSEEN)
    labelling = label(crawled, model, folder / "labels", overwrite=True)
    evaluation = evaluate(test, model)
    log_test_scores(training.run_id, evaluation)
    return Demo(folder, typed, list(sites), UNSEEN, training, labelling, evaluation)


def _label_from_schema(folder: Path) -> Labelling:
    log.info("Labelling three synthetic tables from a schema, with no labelled rows.")
    schema = folder / "schema.toml"
    storage.write_bytes(schema, SCHEMA.encode())
    files = {folder / "sites" / f"{site}.csv": text for site, text in tables().items()}
    for file, text in files.items():
        storage.write_bytes(file, text.encode())
    return label(list(files), out=folder / "table", schema=schema, wide=True, overwrite=True)


def _write(folder: Path, site: str, rows: list[dict[str, Any]]) -> Path:
    path, content = folder / f"{site}.parquet", pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows), content)
    storage.write_bytes(path, content.getvalue().to_pybytes())
    return path
