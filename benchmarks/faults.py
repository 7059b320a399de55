"""Disturb training and labelling at random moments, and compare with undisturbed runs. Linux only.

    python -m benchmarks.faults [--count 50] [--seed 0] [--kinds KIND...] [--jobs JOB...]

`--count` SIGKILLs are shared among a worker, a node and the driver of a three-node Ray cluster,
and the driver of an embedded Ray. Each job also gets Ctrl-C twice, and once a full disk, played by
a limit on the size of files. After a fault of the kinds `delete` and `damage`, which may be a kill
or the job's own end, some of the files that hcrf wrote are deleted, cut short or overwritten.
"""

import argparse
import ctypes
import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import cycle, islice, product
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import hcrf
from hcrf.cluster.ray.worker import ShardActor, run_task
from hcrf.demonstrating.synthetic import crawl
from tests.support import services

SURVIVED = ("worker", "node")  # After the other faults, the command is given again.
KILLS = (*SURVIVED, "driver", "embedded-driver")
LOSSES = ("delete", "damage")
MISHAPS = ("ctrl-c", "ctrl-c", "full-disk", *LOSSES * 4)
EMBEDDED = ("embedded-driver", "ctrl-c")
EXIT_CODES = dict.fromkeys(KILLS + LOSSES, -signal.SIGKILL) | dict.fromkeys(SURVIVED, 0)
EXIT_CODES |= {"ctrl-c": 130, "full-disk": 1}
JOBS = ("train", "label")
NOTES_BY_MESSAGE = {
    "was lost": "work redone",
    "Carrying on": "resumed",
    "by an earlier run": "rows reused",
}
WORKER_TITLES = tuple(f"ray::{each.__name__}" for each in (ShardActor, run_task))
HUNG_SECONDS = 300
PYTHON_SECONDS = 0.5  # Until then Python itself answers Ctrl-C, with a traceback.
ROWS_A_SITE = 1000
COPIES = 4  # The data to label has this many copies of each site's rows.
FILE_LIMIT = 4096  # Bytes that a file may have on the full disk.
PR_SET_CHILD_SUBREAPER = 36


class Failure(Exception):
    pass


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise Failure(otherwise)


def write_data(folder: Path, seed: int) -> None:
    for name in JOBS:
        (folder / name).mkdir()
    for site, rows in crawl(seed, ROWS_A_SITE).items():
        table = pa.Table.from_pylist(rows)
        pq.write_table(table, folder / f"train/{site}.parquet")
        for copy in range(COPIES):
            ids = pa.array([f"{row['id']}-{copy}" for row in rows])
            pq.write_table(table.set_column(0, "id", ids), folder / f"label/{site}{copy}.parquet")
    lines = [json.dumps(row) for row in crawl(seed + 1)["alpha"]]
    (folder / "label/torn.jsonl").write_text("\n".join([*lines[:99], '{"fields": [', *lines[99:]]))


def spoil(folder: Path, kind: str, rng: random.Random) -> list[str]:
    """Delete or damage up to three files under a folder, and say which."""
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.stat().st_size)
    chosen = rng.sample(files, min(len(files), rng.randint(1, 3)))
    for path in chosen:
        content = path.read_bytes()
        at = rng.randrange(len(content))
        if kind == "delete":
            path.unlink()
        else:
            path.write_bytes(content[:at] + rng.choice([b"", b"\xff" * 8 + content[at + 8 :]]))
    return [f"without {path.relative_to(folder)}" for path in chosen]


def is_worker(process: psutil.Process) -> bool:
    """Tell whether a process runs hcrf's work, which it does if it has started a watchdog."""
    with suppress(psutil.NoSuchProcess):
        title = process.name()
        idle = title == "ray::IDLE" and bool(process.children())
        return idle or title.startswith(WORKER_TITLES)
    return False


def workers() -> list[psutil.Process]:
    return services.still_running(filter(is_worker, psutil.Process().children(recursive=True)))


class Driver:
    """One `hcrf` command, in a process group of its own."""

    def __init__(self, arguments: list[object], *, full_disk: bool = False) -> None:
        def prepare() -> None:
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # Background jobs ignore it.
            if full_disk:
                resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_LIMIT, FILE_LIMIT))

        self.started = time.monotonic()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "hcrf_jobs", *map(str, arguments), "--no-track"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=prepare,
        )

    @property
    def age(self) -> float:
        return time.monotonic() - self.started

    def wait_until(self, condition: Callable[[], object]) -> float:
        """Wait until the condition holds or the command ends, and return its running time."""
        while self.process.poll() is None and not condition():
            expect(self.age < HUNG_SECONDS, "it hung")
            time.sleep(0.1)
        return self.age

    def finish(self) -> tuple[int, str]:
        try:
            output = self.process.communicate(timeout=HUNG_SECONDS)[0]
        except subprocess.TimeoutExpired:
            raise Failure("it hung") from None
        expect("Traceback" not in output, output)
        return self.process.returncode, output


class Trials:
    """Runs one job undisturbed, and then as often as asked with a fault."""

    def __init__(self, job: str, folder: Path, nodes: services.RayNodes) -> None:
        self.job, self.folder, self.nodes = job, folder, nodes
        self.calm, self.out = folder / f"calm-{job}", folder / "trial/out"
        driver = Driver(self.command(self.calm, "worker"))
        self.starting_seconds = driver.wait_until(workers)
        self.working_seconds = driver.wait_until(lambda: self.written(self.calm))
        self.working_seconds -= self.starting_seconds
        code, self.calm_output = driver.finish()
        expect(code == 0, self.calm_output)
        self.check_no_strays()

    def command(self, out: Path, kind: str) -> list[object]:
        arguments = [self.job, self.folder / self.job, "--out", out, "--workers", 2]
        arguments += ["--model", self.folder / "calm-train"] if self.job == "label" else []
        if kind == "full-disk":  # The limit would hit Ray's logs first.
            return [*arguments, "--workers", 1]
        return arguments if kind in EMBEDDED else [*arguments, "--address", self.nodes.address]

    def written(self, out: Path) -> bool:
        return (out / "_manifest.json" if self.job == "label" else out).exists()

    def run(self, kind: str, rng: random.Random) -> str:
        """Inject one fault and describe the result. A fault that comes too late is retried."""
        command, struck, spoilt = self.command(self.out, kind), False, []
        if kind in LOSSES and self.job == "label" and rng.random() < 0.5:
            shutil.rmtree(self.out.parent, ignore_errors=True)
            shutil.copytree(self.calm, self.out)
            struck, moment = True, self.starting_seconds + self.working_seconds
        while not struck:
            shutil.rmtree(self.out.parent, ignore_errors=True)
            self.out.parent.mkdir()
            driver = Driver(command, full_disk=kind == "full-disk")
            struck = kind == "full-disk" or self.inject(driver, kind, rng)
            moment = driver.age
            code, output = driver.finish()
            if kind == "node" and struck:
                self.nodes.add_node()
            self.check_no_strays()
            expect(code == (EXIT_CODES[kind] if struck else 0), f"exit code {code}: {output}")
        if kind in LOSSES:
            spoilt = spoil(self.out.parent, kind, rng)
        if kind not in SURVIVED:
            code, output = Driver(command).finish()
            if spoilt and code == 2 and "--overwrite" in output:
                code, output = Driver([*command, "--overwrite"]).finish()
            expect(code == 0, f"the second attempt ended with {code}: {output}")
            self.check_no_strays()
        result = self.compare_labels() if self.job == "label" else self.compare_model(output)
        expect(kind not in SURVIVED or result.startswith("same"), result)
        notes = [note for message, note in NOTES_BY_MESSAGE.items() if message in output]
        when = "" if kind == "full-disk" else f"at {moment:4.1f} s: "
        return when + ", ".join([result, *notes, *spoilt])

    def inject(self, driver: Driver, kind: str, rng: random.Random) -> bool:
        """Inject the fault once workers exist or, for one driver in four, during start-up."""
        if kind not in SURVIVED and rng.random() < 0.25:
            moment = rng.uniform(PYTHON_SECONDS, self.starting_seconds * (1 + (kind in EMBEDDED)))
            driver.wait_until(lambda: driver.age > moment or self.written(self.out))
        else:
            start, delay = driver.wait_until(workers), rng.random() * self.working_seconds
            end = driver.wait_until(lambda: driver.age > start + delay or self.written(self.out))
            if self.written(self.out):  # The job ended before the fault.
                self.working_seconds = end - start
        busy = workers()
        over = self.written(self.out) or driver.process.poll() is not None
        if over or (kind in SURVIVED and not busy):
            return False
        if kind == "worker":
            services.kill([rng.choice(busy)])
        elif kind == "node":
            self.nodes.kill_node(rng.choice(self.nodes.nodes))
        elif kind == "ctrl-c":
            os.killpg(driver.process.pid, signal.SIGINT)
        else:
            driver.process.kill()
        return True

    def leftover_processes(self) -> list[psutil.Process]:
        """Find the processes left behind. Orphans become this process's children."""
        everything = set(psutil.Process().children(recursive=True))
        return services.still_running(everything - set(self.nodes.all_processes())) + workers()

    def check_no_strays(self) -> None:
        deadline = time.monotonic() + 30
        while leftover_processes := self.leftover_processes():
            expect(time.monotonic() < deadline, f"left running: {leftover_processes}")
            time.sleep(0.1)

    def compare_model(self, output: str) -> str:
        expect(not Path(f"{self.out}.checkpoint").exists(), "the checkpoint is left")
        if self.out.read_bytes() == self.calm.read_bytes():
            return "same model"
        loss, calm = (
            float(re.findall(r"at loss ([\d.]+)", s)[0]) for s in (output, self.calm_output)
        )
        expect(abs(loss / calm - 1) <= 1e-3, f"the loss is {loss}, not {calm}")
        expect(labels_by(self.out) == labels_by(self.calm), "the resumed model's labels differ")
        return f"same labels, loss {loss / calm - 1:+.3%}"

    def compare_labels(self) -> str:
        for part in (".", "_rejects"):
            found, calm = pq.read_table(self.out / part), pq.read_table(self.calm / part)
            expect(found.equals(calm), f"{part} differs: {len(found)} rows for {len(calm)}")
        found, calm = ({p.relative_to(d) for p in d.rglob("*")} for d in (self.out, self.calm))
        expect(found == calm, f"the folders differ in {found ^ calm}")
        return "same rows"


def labels_by(model: Path) -> list[list[str]]:
    sites = crawl(seed=-1).values()
    rows = [[field["text"] for field in row["fields"]] for site in sites for row in site]
    fields = (field for row in hcrf.load(model).label(rows) for field in row["fields"])
    return [[field["label"], *(span["label"] for span in field["spans"])] for field in fields]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=EXIT_CODES, default=EXIT_CODES)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    options = parser.parse_args()
    kills, mishaps = ([k for k in each if k in options.kinds] for each in (KILLS, MISHAPS))
    faults = [*product(mishaps, options.jobs)]
    faults += islice(cycle(product(kills, options.jobs)), options.count)

    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    failures = 0
    with tempfile.TemporaryDirectory() as name, services.ray_cluster((0, 1, 1)) as nodes:
        folder = Path(name)
        write_data(folder, options.seed)
        warm = hcrf.train(folder / "train/alpha.parquet", track=False).model  # Compile first.
        hcrf.evaluate(folder / "train/alpha.parquet", warm, track=False)
        trials = {
            job: Trials(job, folder, nodes) for job in JOBS if job in ("train", *options.jobs)
        }
        for job, each in trials.items():
            start, work = each.starting_seconds, each.working_seconds
            print(f"Undisturbed, {job} starts in {start:.1f} s and works {work:.1f} s.", flush=True)
        for number, (kind, job) in enumerate(faults, 1):
            try:
                result = trials[job].run(kind, random.Random(f"{options.seed} {number}"))
            except Failure as failure:
                result, failures = f"FAILED: {failure}", failures + 1
                services.kill(trials[job].leftover_processes())
            print(f"{number:3} {job} {kind:15} {result}", flush=True)
    print(f"{len(faults) - failures} of {len(faults)} faults did no harm.")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
