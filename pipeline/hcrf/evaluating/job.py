"""`evaluate`: a model's scores on labelled data."""

import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import pyarrow as pa

from hcrf import storage
from hcrf.cluster import Cluster, open_cluster
from hcrf.data import Data, plan
from hcrf.data.tables import UnitShare, require_readable
from hcrf.errors import InputError
from hcrf.evaluating.recording import log_evaluation, sum_up
from hcrf.evaluating.scores import Evaluation, unknown_labels
from hcrf.evaluating.tallying import Tally, tally
from hcrf.inference.labeller import Labeller
from hcrf.inference.model import ModelLike, check_decoding, load
from hcrf.schemas import Schema, SchemaLike
from hcrf.settings.keywords import reading_from
from hcrf.settings.running import LARGE_TO_LABEL, locations, should_track
from hcrf.tracking import start_run
from hcrf.tracking.view import short_name
from hcrf_core.model import CoreModel

log = logging.getLogger("hcrf")


def evaluate(
    data: Data,
    model: ModelLike,
    *,
    schema: SchemaLike | None = None,
    independent: bool = False,
    min_confidence: float | None = None,
    report: storage.Location | None = None,
    log_examples: bool = False,
    workers: int | None = None,
    address: str | None = None,
    track: bool | None = None,
    **options: Any,
) -> Evaluation:
    """Score `model` on labelled `data`. A model that segments sees only the raw strings.

    schema: a schema file, or a dict of its shape, with the sources' pins and reading options.
    independent: label each row by itself, without evidence from the rest of its source.
    min_confidence: leave fields below it unlabelled, as `label` does.
    report: an HTML file to write, with scores, plots and mistaken rows. It is logged to MLflow too.
    log_examples: keep those rows in the copy that goes to a shared MLflow server.
    options: those of `Reading`.
    """
    if report is not None:
        if not os.fspath(report).lower().endswith((".html", ".htm")):
            raise InputError(f"--report must name an .html file, not {report}.")
        storage.check_writable(report)
    elif log_examples:
        raise InputError("--log-examples needs --report.")
    check_decoding(min_confidence)
    loaded = load(model)
    schema, digest = loaded.schema(schema), loaded.digest
    loaded = loaded.taught(schema)
    found = plan(
        data,
        reading_from(options),
        labelled=True,
        segments=loaded.segments,
        labels=loaded.field_labels,
        schema=schema,
    )
    require_readable(found)
    params = {
        "model": loaded.origin,
        "model_digest": digest,
        "independent": independent,
        "min_confidence": min_confidence,
    }
    name = f"evaluate {short_name([loaded.origin])} on {short_name(locations(data))}"
    with (
        start_run(name, params, enabled=should_track(track, by_default=False)) as run,
        open_cluster(workers, address, large=found.size > LARGE_TO_LABEL) as cluster,
    ):
        cluster.check_visible(locations(data))
        parts = [UnitShare(unit) for unit in found.units]
        counts = score(
            cluster, loaded.engine, parts, independent, report is not None, min_confidence, schema
        )
        result = summarise(counts, loaded.engine)
        if counts.lost_spans:
            log.warning(
                "%d fields have a span that lies inside a token, so it is not scored: %s.",
                counts.lost_spans,
                "; ".join(counts.lost_span_rows),
            )
        if run.enabled:
            run.log_data("evaluation", found.fingerprints)
        log_evaluation(run, result)
        run.describe(sum_up(result))
        if report is not None:
            from hcrf.evaluating.report import render  # Jinja2 is imported only for a report.

            page = render(result, counts, loaded)
            storage.write_bytes(report, page)
            if run.shared and not log_examples:
                log.info("MLflow's copy of the report has no rows; --log-examples adds them.")
                page = render(result, counts, loaded, examples=False)
            run.log_bytes("report.html", page)
    return replace(result, run_id=run.id)


def score(
    cluster: Cluster,
    model: CoreModel,
    parts: Sequence[Iterable[pa.Table]],
    independent: bool = False,
    mistakes: bool = False,
    min_confidence: float | None = None,
    schema: Schema | None = None,
) -> Tally:
    labeller = Labeller.for_scoring(cluster, model, parts, independent, min_confidence, schema)
    total = Tally()
    with closing(cluster.map(tally, parts, labeller, mistakes)) as tallies:
        for counts in tallies:
            total.add(counts)
    return total


def summarise(counts: Tally, model: CoreModel) -> Evaluation:
    return Evaluation.of(counts, unknown_labels(counts, model.states.token_labels))
