"""Finds the earlier night that `--baseline` names, and the new rows to compare with it."""

import logging
from dataclasses import dataclass

from hcrf.drift.alarm import Alarm
from hcrf.drift.detectors import compare_columns, compare_sizes
from hcrf.drift.sample import from_files, merge
from hcrf.errors import InputError
from hcrf.labelling.folder import Folder, real_path
from hcrf.labelling.manifest import NAME, DamagedError, Manifest
from hcrf.labelling.outcome import Outcome
from hcrf.labelling.request import Request
from hcrf.storage import Location

log = logging.getLogger("hcrf")


@dataclass(frozen=True)
class Baseline:
    location: str
    manifest: Manifest


def read_baseline(baseline: Location | None, out: Location | None) -> Baseline | None:
    """Read `baseline`. If it holds `out`, read the last finished night there that sorts earlier."""
    if baseline is None:
        return None
    folder = Folder(baseline)
    if out is not None and real_path(baseline) == real_path(out):
        candidates = [folder]
    elif manifest := folder.find_manifest():
        return Baseline(folder.location, manifest)
    elif out is not None and real_path(baseline) == real_path(out).parent:
        earlier = [name for name in folder.sizes("") if name < real_path(out).name]
        candidates = [Folder(folder / night) for night in sorted(earlier, reverse=True)]
    else:
        raise InputError(
            f"--baseline {baseline} holds no finished output of hcrf label: it has no {NAME}. "
            "Name an earlier night, or the folder that holds --out and the earlier nights."
        )
    for night in candidates:
        try:
            if manifest := night.find_manifest():
                return Baseline(night.location, manifest)
        except DamagedError as error:
            log.warning("%s It cannot serve as the baseline.", error)
    log.info("%s holds no earlier night, so there is nothing to compare with.", baseline)
    return None


def find_alarms(baseline: Baseline, outcome: Outcome, request: Request) -> list[Alarm]:
    """Compare only the files that the baseline lacks, since the others would dilute a change."""
    before, after, fingerprints = baseline.manifest, outcome.manifest, request.fingerprints()
    known = {file: entry.fingerprint for file, entry in before.files.items()}
    new = {f for f in after.files if f in fingerprints and fingerprints[f] != known.get(f)}
    tonight = after.sources
    if len(new) < len(after.files):
        samples = (outcome.sample, outcome.new_sample)
        tonight = request.describe(merge(from_files(sample, new) for sample in samples), [])
    comparable = before.model["sha256"] == after.model["sha256"]
    if not comparable:
        log.info("The baseline has another model, so its labels are not compared.")
    alarms = [
        *compare_sizes(before.sources, after.sources),
        *compare_columns(before.sources, tonight, labels=comparable),
    ]
    return sorted(alarms, key=lambda alarm: alarm.source or "")
