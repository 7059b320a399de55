"""The weights of a run in progress, kept beside the model that it will write."""

import hashlib
import json
import logging
import os
import time
from dataclasses import asdict, dataclass
from typing import Any

from hcrf import storage
from hcrf.errors import HcrfError
from hcrf.inference.model import Model
from hcrf.schemas import Schema
from hcrf.settings.reading import Reading
from hcrf.settings.training import Settings
from hcrf_core.base import archive
from hcrf_core.base.arrays import Floats
from hcrf_core.features.templates import FeatureSet

log = logging.getLogger("hcrf")

_PAUSE = 20  # Wait this many times as long as a write took, and at least a second.

# The options that release 0.1.0 put in a job's digest, in its order. Never add to these lists.
_RELEASED_SETTINGS = (
    "segment", "structure", "link", "full_product", "exact_lengths", "features", "feature_file",
    "min_count", "max_features", "min_weight", "prior", "penalty", "count_power", "max_iterations",
    "tolerance", "calibrate", "pool", "adapt_rule", "adapt_threshold", "relearn",
)  # fmt: skip
_RELEASED_FEATURES = ("templates", "gazetteers", "patterns", "any_of")
_RELEASED_READING = (
    "id_column", "source_column", "text_column", "exclude", "rename", "header", "separator",
    "encoding", "sheet",
)  # fmt: skip


def job_digest(
    settings: Settings,
    features: FeatureSet,
    reading: Reading,
    inputs: list[list[str]],
    init: Model | None,
    schema: Schema | None = None,
) -> str:
    """Hash all that decides a job's result. `inputs` has the fingerprints of each set of files.

    An option added after release 0.1.0 counts only when it differs from its default, so that the
    checkpoints of earlier releases still match.
    """
    job: list[Any] = [
        _significant(settings.resolved(), Settings().resolved(), _RELEASED_SETTINGS)
        | {"init": init and init.origin},
        _significant(asdict(features), asdict(FeatureSet(())), _RELEASED_FEATURES),
        _significant(asdict(reading), asdict(Reading()), _RELEASED_READING),
        inputs,
        init and init.digest,
    ]
    if schema and (schema.labels or schema.sources):
        job.append([schema.stored(), {name: s.reading for name, s in schema.sources.items()}])
    return hashlib.sha256(json.dumps(job, default=str).encode()).hexdigest()


def _significant(
    values: dict[str, Any], defaults: dict[str, Any], released: tuple[str, ...]
) -> dict[str, Any]:
    changed = sorted(name for name in values if values[name] != defaults[name])
    return {name: values[name] for name in (*released, *changed)}


@dataclass(frozen=True)
class SavedState:
    iteration: int = 0
    run_id: str | None = None
    weights: Floats | None = None
    is_old: bool = False  # Whether release 0.1.0 began the run.


class Checkpoint:
    """The checkpoint of one job. A file that was saved under another `job_digest` is ignored.

    old_job: the digest that release 0.1.0 gave the same command.
    """

    def __init__(self, out: storage.Location, job: str, old_job: str = "") -> None:
        self._path, self._jobs = f"{os.fspath(out)}.checkpoint", (job, old_job)
        self._due = 0.0
        self.saved = self._read()

    def _read(self) -> SavedState:
        if not storage.exists(self._path):
            return SavedState()
        try:
            facts, arrays = archive.load("checkpoint", storage.read_bytes(self._path))
        except archive.FormatError as error:
            log.warning("%s %s; starting afresh.", self._path, error)
            return SavedState()
        if facts["job"] != self._jobs[facts.get("old", True)]:
            log.info("%s is for other data or settings; starting afresh.", self._path)
            return SavedState()
        return SavedState(
            facts["iteration"], facts["run_id"], arrays["weights"], facts.get("old", True)
        )

    def offer(self, iteration: int, run_id: str | None, weights: Floats) -> None:
        """Save if a save is due or the run's id has changed. A failure to save is only logged."""
        run_id, now = run_id or self.saved.run_id, time.monotonic()
        if now < self._due and run_id == self.saved.run_id:
            return
        self.saved = SavedState(iteration, run_id, weights, self.saved.is_old)
        facts = {
            "job": self._jobs[self.saved.is_old],
            "iteration": iteration,
            "run_id": run_id,
            "old": self.saved.is_old,
        }
        try:
            storage.write_bytes(self._path, archive.dump("checkpoint", facts, {"weights": weights}))
            self._due = now + max(1.0, _PAUSE * (time.monotonic() - now))
        except HcrfError as error:
            log.warning("%s", error)
            self._due = now + 60

    def remove(self) -> None:
        storage.remove(self._path)
