"""The first pass over the input, which finds each source's profile and its columns' formats."""

from collections.abc import Collection, Iterable
from contextlib import closing
from dataclasses import replace

import numpy as np
import pyarrow as pa

from hcrf.cluster import Cluster
from hcrf.data.tables import GoodRows, column, keep, number
from hcrf.inference.labeller import Profiles, build_profiles, sample_sources
from hcrf.labelling.columns import OutputColumns
from hcrf.labelling.request import Request
from hcrf.labelling.work import Job
from hcrf.wide.formats import Formats, add_evidence, is_settled, reader_of, with_earlier
from hcrf_core.sources.profile import SAMPLE_ROWS


def survey(
    request: Request,
    cluster: Cluster,
    files: Collection[str],
    columns: OutputColumns,
    known: Profiles,
    earlier: Formats,
) -> Job:
    """Prepare to label `files`. Known profiles and earlier formats are kept while they fit."""
    typed, alone = bool(columns.typed and request.schema.has_types), request.options.independent
    useful = files if typed else set() if alone else request.plan.with_named_sources() & {*files}
    parts = [GoodRows(unit) for unit in request.plan.units if unit.file in useful]
    samples, engine, schema = sample_sources(cluster, parts), request.taught.engine, request.schema
    profiles = {} if alone else build_profiles(cluster, engine, samples, known, schema)
    job = Job(engine, profiles, request.options, columns, schema, {})
    if not typed:
        return job
    found = _gather(cluster, [[rows] for rows in samples.values()], job, None)
    # Where a sample leaves a question open, one value in the rest of the column may answer it.
    unsettled = {
        place.source
        for place, evidence in with_earlier(schema, found, earlier).items()
        if not is_settled(reader_of(schema, place).decide(evidence))
        and len(samples.get(place.source or None, ())) >= SAMPLE_ROWS
    }
    if unsettled:
        found |= _gather(cluster, parts, job, unsettled)
    return replace(job, formats=with_earlier(schema, found, earlier))


def _gather(cluster: Cluster, parts: list, job: Job, sources: set[str] | None) -> Formats:
    total: Formats = {}
    with closing(cluster.map(_evidence, parts, job, sources)) as results:
        for found in results:
            add_evidence(total, found)
    return total


def _evidence(part: Iterable[pa.Table], job: Job, sources: set[str] | None) -> Formats:
    assert job.columns.typed is not None
    total: Formats = {}
    labeller = job.labeller()
    for rows in part:
        names, source_of = number(column(rows, "source"))
        rows = keep(
            rows, np.array([sources is None or name in sources for name in [*names, ""]])[source_of]
        )
        if len(rows):
            fields = column(labeller.label(rows), "fields")
            add_evidence(
                total, job.columns.typed.build(fields, column(rows, "source"), {}).evidence
            )
    return total
