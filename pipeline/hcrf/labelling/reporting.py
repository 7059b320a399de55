"""Reports the result of `label` in the log and in MLflow."""

import logging
from dataclasses import asdict, replace

from hcrf.labelling.outcome import Outcome
from hcrf.labelling.result import Labelling
from hcrf.tracking import Run

log = logging.getLogger("hcrf")


def warn_of_problems(result: Labelling, outcome: Outcome) -> None:
    for file, reason in result.unreadable.items():
        log.warning("%s was not labelled: %s", file, reason)
    if not result.rows_read:
        log.warning("The input holds no rows.")
    if result.rows_rejected:
        first = next(iter(outcome.read_rejects()))[:3].to_pylist()
        log.warning(
            "%s of %s rows were rejected%s. The first:\n%s",
            f"{result.rows_rejected:,}",
            f"{result.rows_read:,}",
            ", more than --max-rejects allows" if result.over_budget else "",
            "\n".join("{file}, row {row}: {reason}".format(**reject) for reject in first),
        )


def track_result(run: Run, result: Labelling, *, examples: bool) -> None:
    """Log the counts and the alarms. Without `examples`, no crawled values are logged."""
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
