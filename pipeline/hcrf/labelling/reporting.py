"""Reports the result of `label` in the log and in MLflow."""

import logging
from dataclasses import asdict, replace

from hcrf.data.tables import listing
from hcrf.labelling.outcome import Outcome
from hcrf.labelling.result import Labelling
from hcrf.tracking import Run
from hcrf.tracking.view import counted

log = logging.getLogger("hcrf")

_SOURCES_NAMED, _COLUMNS_NAMED = 5, 20


def warn_of_problems(result: Labelling, outcome: Outcome) -> None:
    for file, reason in result.unreadable.items():
        log.warning("%s was not labelled: %s", file, reason)
    for file, reason in result.damaged.items():
        log.warning("%s was labelled only in part: %s", file, reason)
    failed = sorted((v for v in result.values if v.failed), key=lambda v: -v.failed / v.values)
    for v in failed[:_COLUMNS_NAMED]:
        shown = "".join(f", such as {text!r}" for text in v.examples[:1])
        counts = f"{v.failed:,} of {v.values:,} values of {v.column} are null{shown}"
        log.warning("%s: %s. %s", v.source or "(no source)", counts, v.advice)
    if result.unmatched:
        log.warning("%s", listing(result.unmatched))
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


def track_result(run: Run, result: Labelling) -> None:
    """Log the counts and the alarms. Crawled values are logged only if the run may quote rows."""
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
    run.describe(_summary(result), needs_attention=result.needs_attention)
    if result.alarms:
        examples = run.may_quote_rows
        alarms = [a if examples else replace(a, before=[], after=[]) for a in result.alarms]
        run.log_table("alarms", [asdict(alarm) for alarm in alarms])


def _summary(result: Labelling) -> str:
    """Sum the night up, with its problems first. Of the crawl, only sources' names appear."""
    sentences = []
    if drifted := list(dict.fromkeys(alarm.source or "(none)" for alarm in result.alarms)):
        kinds = dict.fromkeys(kind for alarm in result.alarms for kind in alarm.kinds)
        shown = ", ".join(drifted[:_SOURCES_NAMED]) + ", …" * (len(drifted) > _SOURCES_NAMED)
        sentences.append(
            f"{counted(len(drifted), 'source')} drifted ({', '.join(kinds)}): {shown}."
        )
    if result.unreadable:
        sentences.append(f"{counted(len(result.unreadable), 'file')} could not be read.")
    if result.failing:
        sentences.append(
            f"Too many values failed in {counted(len(result.failing), 'typed column')}."
        )
    if result.damaged:
        sentences.append(f"{counted(len(result.damaged), 'file')} could be read only in part.")
    if result.rows_rejected:
        too_many = ", more than allowed" if result.over_budget else ""
        sentences.append(f"Rejected {counted(result.rows_rejected, 'row')}{too_many}.")
    reused = f", {result.rows_reused:,} of them earlier" if result.rows_reused else ""
    sentences.append(f"Labelled {counted(result.rows_labelled, 'row')}{reused}.")
    if result.baseline and not drifted:
        sentences.append("No source drifted.")
    return " ".join(sentences)
