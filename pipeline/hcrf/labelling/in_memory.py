"""Labels without an output folder, and keeps the rows in memory."""

from contextlib import closing
from dataclasses import replace

from hcrf.cluster import Cluster
from hcrf.labelling import work
from hcrf.labelling.nights import describe_night
from hcrf.labelling.outcome import FileResults, Outcome, require_some
from hcrf.labelling.request import Request
from hcrf.labelling.survey import survey


def label_in_memory(request: Request, cluster: Cluster) -> Outcome:
    units = request.plan.units
    results = FileResults(request.plan, [unit.file for unit in units])
    columns = request.columns(request.plan.extra_schema())
    job = survey(request, cluster, results.entries, columns, {}, request.earlier_formats({}))
    with closing(cluster.map(work.label_in_memory, units, job)) as stream:
        replies = list(stream)
    results.gather(units, (receipt for receipt, _, _ in replies))
    files, sample = results.entries, results.sampler.sample()
    require_some(files, results.unreadable.items())
    manifest = replace(
        request.manifest(columns.extra),
        files=files,
        unreadable=results.unreadable,
        pins=request.pin_records(results.pins, {}),
        sources=describe_night(request, files, [sample], None),
    )
    kept = [reply for unit, reply in zip(units, replies, strict=True) if unit.file in files]
    return Outcome(
        manifest,
        sample,
        new_files=files,
        rows_reused=0,
        read_labelled=lambda: [table for _, labelled, _ in kept for table in labelled],
        read_rejects=lambda: [table for _, _, rejects in kept for table in rejects],
    )
