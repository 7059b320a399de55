"""The weights of a run in progress, kept beside the model that it will write."""

import logging
import os
import time
from dataclasses import dataclass

from hcrf import storage
from hcrf.errors import HcrfError
from hcrf_core.base import archive
from hcrf_core.base.arrays import Floats

log = logging.getLogger("hcrf")

_PAUSE = 20  # Wait this many times as long as a write took, and at least a second.


@dataclass(frozen=True)
class Saved:
    iteration: int = 0
    run_id: str | None = None
    weights: Floats | None = None


class Checkpoint:
    """`job` is a digest of all that decides the result; another job's checkpoint is not used."""

    def __init__(self, out: storage.Location, job: str) -> None:
        self._path, self._job = f"{os.fspath(out)}.checkpoint", job
        self._due = 0.0
        self.saved = self._read()

    def _read(self) -> Saved:
        if not storage.exists(self._path):
            return Saved()
        try:
            facts, arrays = archive.load("checkpoint", storage.read_bytes(self._path))
        except archive.FormatError as error:
            log.warning("%s %s; starting afresh.", self._path, error)
            return Saved()
        if facts["job"] != self._job:
            log.info("%s is for other data or settings; starting afresh.", self._path)
            return Saved()
        return Saved(facts["iteration"], facts["run_id"], arrays["weights"])

    def offer(self, iteration: int, run_id: str | None, weights: Floats) -> None:
        """Save, if it is time or the run's id is news. A failure to save does not end the run."""
        run_id, now = run_id or self.saved.run_id, time.monotonic()
        if now < self._due and run_id == self.saved.run_id:
            return
        self.saved = Saved(iteration, run_id, weights)
        facts = {"job": self._job, "iteration": iteration, "run_id": run_id}
        try:
            storage.write_bytes(self._path, archive.dump("checkpoint", facts, {"weights": weights}))
            self._due = now + max(1.0, _PAUSE * (time.monotonic() - now))
        except HcrfError as error:
            log.warning("%s", error)
            self._due = now + 60

    def remove(self) -> None:
        storage.remove(self._path)
