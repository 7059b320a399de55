"""The steps of `label`, from the user's arguments to the result."""

import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from hcrf.cluster import open_cluster
from hcrf.data import Data, plan
from hcrf.drift.alarm import Alarm
from hcrf.errors import InputError
from hcrf.inference.model import Model, ModelLike, check_decoding, load
from hcrf.labelling.baseline import find_alarms, read_baseline
from hcrf.labelling.folder import open_folder, refuse_own_output
from hcrf.labelling.in_memory import label_in_memory
from hcrf.labelling.options import LabelOptions
from hcrf.labelling.outcome import Outcome, Tables, require_some
from hcrf.labelling.pinning import pin_alarms, unmatched, warn_of_new_labels
from hcrf.labelling.reporting import track_result, warn_of_problems
from hcrf.labelling.request import Request
from hcrf.labelling.result import Labelling
from hcrf.labelling.source_settings import sources_of
from hcrf.labelling.summary import guess_columns
from hcrf.labelling.update import Update
from hcrf.labelling.work import REJECT_SCHEMA
from hcrf.schemas import Label, Schema, SchemaLike, load_schema
from hcrf.settings.keywords import sort_options
from hcrf.settings.reading import Reading
from hcrf.settings.running import LARGE_TO_LABEL, locations, should_track
from hcrf.storage import Location
from hcrf.tracking import start_run
from hcrf.tracking.view import short_name
from hcrf.wide.failures import add_up
from hcrf.wide.formats import check_types
from hcrf_core.base.threads import one_blas_thread


def label(
    data: Data,
    model: ModelLike | None = None,
    out: Location | None = None,
    *,
    schema: SchemaLike | None = None,
    workers: int | None = None,
    address: str | None = None,
    track: bool | None = None,
    **options: Any,
) -> Labelling:
    """Label `data` into the folder `out`, doing only what it lacks. Without `out`, write nothing.

    `schema` is a schema file, or a dict of its shape. It is laid over the one that the model keeps.
    Without a `model`, one is made from the schema alone.
    The `options` are those of `Reading`, and these:

    independent: label each row by itself, without evidence from the rest of its source.
    min_confidence: leave fields below it unlabelled. By default, a field is left unlabelled if it
        is likelier none of the labels than its best one; 0 gives the best known label instead.
    top_k: also give each row's best labellings, as `alternatives`.
    wide: also give a column for each label. With a schema they have its types, and parts too.
    wide_only: give those columns alone, without `fields`.
    baseline: an earlier output folder to compare each source with, or the folder that holds
        `out` and the earlier nights.
    max_rejects: the share of rows that may be rejected before the result needs attention.
    max_failures: likewise, the share of a source's values in a typed column that may be unreadable.
    overwrite: replace rows made by another model or settings, or from files no longer in `data`.
    keep_missing: keep the rows of files that are no longer in `data`.
    accept_pins: take the pinned columns as they look now, and raise no alarm about the change.
    log_examples: send an alarm's example values to a shared MLflow server too.
    """
    started = time.monotonic()
    chosen, reading = sort_options(options, LabelOptions, Reading)
    check_decoding(chosen.min_confidence, chosen.top_k)
    if chosen.accept_pins and schema is None:
        raise InputError("--accept-pins has no effect without --schema.")
    if out is not None:
        refuse_own_output(locations(data), out)
    tracked = should_track(track, by_default=chosen.baseline is not None)
    name = f"label {short_name(locations(data), parts=2)}"
    with start_run(name, {"out": out}, enabled=tracked) as run:
        run.may_quote_rows |= chosen.log_examples
        run.stage = "loading the model"
        schema = None if schema is None else load_schema(schema)
        loaded = _model_of(schema) if model is None else load(model)
        run.stage = "reading the baseline"
        baseline = read_baseline(chosen.baseline, out)
        compared = baseline.location if baseline else None
        run.stage = "looking for readable input files"
        request = _plan_request(data, loaded, out, reading, chosen, loaded.schema(schema))
        check_types(request.schema)
        request = replace(
            request, has_schema=schema is not None, baseline=baseline.manifest if baseline else None
        )
        warn_of_new_labels(request.schema, request.taught.field_labels)
        params = {"model": loaded.origin, "model_digest": loaded.digest}
        run.log_params(params | {"baseline": compared, **request.settings})
        run.stage = "labelling"
        with one_blas_thread():
            outcome = _label_rows(request, data, out, workers, address)
        alarms = find_alarms(baseline.manifest, outcome.manifest) if baseline else []
        result = _result(request, outcome, compared, alarms, started)
        warn_of_problems(result, outcome)
        if run.enabled:
            run.log_data("labelling", request.plan.fingerprints)
            track_result(run, result)
    return replace(result, run_id=run.id)


def _model_of(schema: Schema | None) -> Model:
    """Train on a schema. Its types and sources are left out, so they do not change the model."""
    if schema is None:
        raise InputError("Give --model, --schema or both.")
    from hcrf.training.job import train

    labels = {
        name: replace(label, type=Label.type, unit=Label.unit)
        for name, label in schema.labels.items()
    }
    return train(schema=Schema(labels), calibrate=False, workers=1, track=False).model


def _plan_request(
    data: Data,
    model: Model,
    out: Location | None,
    reading: Reading,
    options: LabelOptions,
    schema: Schema,
) -> Request:
    """Find the input files and cut them into units of work."""
    found = plan(
        data,
        reading,
        labelled=False,
        segments=model.segments,
        skip=out,
        labels=model.field_labels,
        schema=schema,
    )
    require_some([unit.file for unit in found.units], found.unreadable)
    return Request(found, model, reading, options, schema)


def _label_rows(
    request: Request, data: Data, out: Location | None, workers: int | None, address: str | None
) -> Outcome:
    """Label what the folder lacks. The amount of that work decides whether Ray is started."""
    with ExitStack() as stack:
        update = None
        if out is not None:
            folder = open_folder(out, request.options.overwrite)
            update = Update(request, stack.enter_context(folder))
        size = sum(unit.size for unit in (update or request.plan).units)
        cluster = stack.enter_context(open_cluster(workers, address, large=size > LARGE_TO_LABEL))
        cluster.check_visible(locations(data), locations(out))
        return update.run(cluster) if update else label_in_memory(request, cluster)


def _result(
    request: Request, outcome: Outcome, baseline: str | None, alarms: list[Alarm], started: float
) -> Labelling:
    manifest, tables = outcome.manifest, request.tables()
    headers = {file: entry.header for file, entry in manifest.files.items() if file in tables}
    sources = {source for entry in manifest.files.values() for source in sources_of(entry)}
    values = add_up(counts for entry in manifest.files.values() for counts in entry.values)
    judged = [manifest.files[file] for file in outcome.new_files or manifest.files]
    return Labelling(
        out=outcome.out,
        baseline=baseline,
        model=manifest.model["uri"],
        model_digest=request.model.digest,
        rows_labelled=manifest.rows_labelled,
        rows_rejected=manifest.rows_rejected,
        rows_reused=outcome.rows_reused,
        skipped=manifest.skipped,
        over_budget=_over_budget(outcome, request.options.max_rejects),
        unreadable=manifest.unreadable,
        damaged={
            f: e.damage for f, e in manifest.files.items() if e.damage and f in request.plan.listed
        },
        columns=guess_columns(outcome.sample, headers, values),
        values=values,
        failing=[
            each
            for each in add_up(v for e in judged for v in e.values)
            if each.over(request.options.max_failures)
        ],
        alarms=[*pin_alarms(request.schema, manifest.pins), *alarms],
        unmatched=list(unmatched(request.schema, sources, manifest.pins)),
        seconds=time.monotonic() - started,
        _table=lambda: _concatenate(
            outcome.read_labelled, request.columns(manifest.extra, manifest.added_labels).schema
        ),
        _rejects=partial(_concatenate, outcome.read_rejects, REJECT_SCHEMA),
    )


def _concatenate(tables: Tables, schema: pa.Schema) -> pa.Table:
    return pa.concat_tables(list(tables()) or [pa.Table.from_batches([], schema)])


def _over_budget(outcome: Outcome, share: float) -> bool:
    """Check this run's files as well as the whole output, so that history hides no bad night."""
    whole = outcome.manifest
    new = replace(whole, files={file: whole.files[file] for file in outcome.new_files})
    return any(m.rows_rejected > share * (m.rows_labelled + m.rows_rejected) for m in (whole, new))
