"""`label`: from the user's arguments to the result."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import pyarrow as pa

from hcrf.cluster import Cluster, open_cluster
from hcrf.data import Data, plan
from hcrf.drift.columns import guess_columns
from hcrf.errors import InputError
from hcrf.inference.model import ModelLike, check_decoding, load
from hcrf.labelling import work
from hcrf.labelling.baseline import find_alarms, read_baseline
from hcrf.labelling.files import read_parquet
from hcrf.labelling.folder import Folder, open_folder, refuse_own_output
from hcrf.labelling.manifest import Manifest, Stored
from hcrf.labelling.request import Harvest, Request, require_some
from hcrf.labelling.result import Labelling
from hcrf.labelling.update import Outcome, Update
from hcrf.settings.keywords import reading_from
from hcrf.settings.running import LARGE_TO_LABEL, locations, should_track
from hcrf.storage import Location
from hcrf.tracking import Run, start_run

log = logging.getLogger("hcrf")

Tables = Callable[[], Iterable[pa.Table]]


def label(
    data: Data,
    model: ModelLike,
    out: Location | None = None,
    *,
    independent: bool = False,
    min_confidence: float = 0.0,
    top_k: int = 1,
    wide: bool = False,
    baseline: Location | None = None,
    max_rejects: float = 0.01,
    overwrite: bool = False,
    keep_missing: bool = False,
    workers: int | None = None,
    address: str | None = None,
    track: bool | None = None,
    log_examples: bool = False,
    **options: Any,
) -> Labelling:
    """Label `data` into the folder `out`, doing only what it lacks. Without `out`, write nothing.

    independent: label each row by itself, without evidence from the rest of its source.
    min_confidence: leave fields below it unlabelled.
    top_k: also give each row's best labellings, as `alternatives`.
    wide: also give a column for each label.
    baseline: an earlier output folder to compare each source with, or the folder that holds
        `out` and the earlier nights.
    max_rejects: the share of rows that may be rejected before the result needs attention.
    overwrite: replace rows made by another model or settings, or from files no longer in `data`.
    keep_missing: keep the rows of files that are no longer in `data`.
    log_examples: send an alarm's example values to a shared MLflow server too.
    options: those of `Reading`.
    """
    started = time.monotonic()
    check_decoding(min_confidence, top_k)
    if not 0 <= max_rejects <= 1:
        raise InputError(f"--max-rejects is a share from 0 to 1, such as 0.05, not {max_rejects}.")
    tracked = should_track(track, by_default=baseline is not None)
    reading, loaded = reading_from(options), load(model)
    if out is not None:
        refuse_own_output(locations(data), out)
    compared, before = (None, None) if baseline is None else read_baseline(baseline, out)
    found = plan(
        data,
        reading,
        labelled=False,
        segments=loaded.segments,
        skip=out,
        labels=loaded.field_labels,
    )
    require_some([unit.file for unit in found.units], found.unreadable)
    request = Request(found, loaded, reading, independent, min_confidence, top_k, wide)
    params = {"model": loaded.origin, "model_digest": loaded.digest, "out": out}
    params |= {"baseline": compared, **request.settings}
    with start_run("label", params, enabled=tracked) as run:
        with ExitStack() as stack:
            folder = None if out is None else stack.enter_context(open_folder(out))
            update = folder and Update(request, folder, overwrite, keep_missing)
            size = sum(unit.size for unit in (update or found).units)
            cluster = stack.enter_context(
                open_cluster(workers, address, large=size > LARGE_TO_LABEL)
            )
            cluster.check_visible(locations(data), locations(out))
            if folder and update:
                outcome = update.run(cluster)
                good, bad = _in_folder(folder, outcome.manifest)
            else:
                outcome, good, bad = _in_memory(request, cluster)
        manifest = outcome.manifest
        tables = request.tables()
        headers = {file: e.header for file, e in manifest.files.items() if file in tables}
        result = Labelling(
            out=folder.location if folder else None,
            baseline=compared,
            model=manifest.model["uri"],
            model_digest=loaded.digest,
            rows_labelled=manifest.rows_labelled,
            rows_rejected=manifest.rows_rejected,
            rows_reused=outcome.rows_reused,
            over_budget=_over_budget(outcome, max_rejects),
            unreadable=manifest.unreadable,
            columns=guess_columns(outcome.sample, headers),
            alarms=[] if before is None else find_alarms(before, outcome, request),
            seconds=time.monotonic() - started,
            _table=lambda: _concatenate(good, request.columns(manifest.extra).schema),
            _rejects=partial(_concatenate, bad, work.REJECT_SCHEMA),
        )
        _report(result, bad)
        if run.enabled:
            run.log_data("labelling", found.fingerprints)
            _track(run, result, examples=log_examples or not run.shared)
    return replace(result, run_id=run.id)


def _in_folder(folder: Folder, manifest: Manifest) -> tuple[Tables, Tables]:
    def read(files: list[Stored]) -> Iterator[pa.Table]:
        for stored in files:
            yield from read_parquet(folder / stored.name)

    entries = manifest.files.values()
    parts, rejects = [s for e in entries for s in e.parts], [s for e in entries for s in e.rejects]
    return partial(read, parts), partial(read, rejects)


def _in_memory(request: Request, cluster: Cluster) -> tuple[Outcome, Tables, Tables]:
    units = request.plan.units
    harvest = Harvest(request.plan, [unit.file for unit in units])
    columns = request.columns(request.plan.extra_schema())
    job = request.job(request.profiles(cluster, harvest.entries, {}), columns)
    with closing(cluster.map(work.label_in_memory, units, job)) as replies:
        results = list(replies)
    harvest.gather(units, (receipt for receipt, _, _ in results))
    files, sample = harvest.entries, harvest.sample()
    require_some(files, harvest.unreadable.items())
    manifest = replace(
        request.manifest(columns.extra),
        files=files,
        unreadable=harvest.unreadable,
        sources=request.describe(sample, [entry.sources for entry in files.values()]),
    )
    whole = [result for unit, result in zip(units, results, strict=True) if unit.file in files]
    return (
        Outcome(manifest, sample, files, sample, 0),
        lambda: [table for _, good, _ in whole for table in good],
        lambda: [table for _, _, bad in whole for table in bad],
    )


def _concatenate(tables: Tables, schema: pa.Schema) -> pa.Table:
    return pa.concat_tables(list(tables()) or [pa.Table.from_batches([], schema)])


def _over_budget(outcome: Outcome, share: float) -> bool:
    """Among all the rows, or among this run's: a long history must not hide a bad night."""
    whole = outcome.manifest
    fresh = replace(whole, files={file: whole.files[file] for file in outcome.fresh})
    return any(
        m.rows_rejected > share * (m.rows_labelled + m.rows_rejected) for m in (whole, fresh)
    )


def _report(result: Labelling, rejects: Tables) -> None:
    for file, reason in result.unreadable.items():
        log.warning("%s was not labelled: %s", file, reason)
    if not result.rows_read:
        log.warning("The input holds no rows.")
    if result.rows_rejected:
        first = next(iter(rejects()))[:3].to_pylist()
        log.warning(
            "%s of %s rows were rejected%s. The first:\n%s",
            f"{result.rows_rejected:,}",
            f"{result.rows_read:,}",
            ", more than --max-rejects allows" if result.over_budget else "",
            "\n".join("{file}, row {row}: {reason}".format(**reject) for reject in first),
        )


def _track(run: Run, result: Labelling, *, examples: bool) -> None:
    counts = ["rows_read", "rows_labelled", "rows_rejected", "rows_reused", "seconds"]
    run.log_metrics(
        {name: getattr(result, name) for name in counts}
        | {
            "rows_per_second": (result.rows_labelled - result.rows_reused) / result.seconds,
            "unreadable_files": len(result.unreadable),
            "alarms": len(result.alarms),
            "drifted_sources": len({alarm.source for alarm in result.alarms}),
        }
    )
    run.set_tags({"needs_attention": result.needs_attention})
    if result.alarms:
        alarms = [a if examples else replace(a, before=[], after=[]) for a in result.alarms]
        run.log_table("alarms", [asdict(alarm) for alarm in alarms])
