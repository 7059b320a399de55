"""Go from training to labelling against real services, and check what the MLflow server is told.

    python -m benchmarks.services

It starts PostgreSQL, SeaweedFS and an MLflow server that wants a password, all on loopback, and
ends them afterwards. `initdb`, `postgres`, `pg_dump` and `weed` must be on the PATH, and hcrf must
have its `server` extra.
"""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import pyarrow.fs
import pyarrow.parquet as pq

from hcrf import storage
from hcrf.cluster.environment import overridden
from hcrf.demonstrating.synthetic import crawl
from hcrf.tracking.store import SILENT
from tests.support.services import REPOSITORY, free_port, kill, wait_until

HOST, BUCKET = "127.0.0.1", "s3://hcrf"
PRIVATE = "Quizzaciously"  # This word is in the crawl and the test rows, and in no training row.


def guarded_application() -> Any:
    """Return MLflow's application behind HTTP basic authentication, as a proxy would put it."""
    from werkzeug import Request, Response

    from hcrf.tracking.process.webapp import application

    mlflow = application()

    @Request.application
    def guarded(request: Request) -> Any:
        given = request.authorization and request.authorization.password
        return mlflow if given == os.environ["PASSWORD"] else Response(status=401)

    return guarded


def listens(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex((HOST, port)) == 0


@contextmanager
def running(command: list[Any], port: int, **options: Any) -> Iterator[None]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen(list(map(str, command)), **quiet, **options)
    try:
        wait_until(lambda: listens(port) or process.poll() is not None, 120)
        check(f"{Path(command[0]).name} is running", process.poll() is None)
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            kill([*process.children(recursive=True), process])
        process.wait()


@contextmanager
def postgresql(password: str) -> Iterator[str]:
    port, user = free_port(), "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as name:
        data, file = Path(name, "data"), Path(name, "password")
        file.write_text(password)
        if user:
            shutil.chown(name, user)
        create = ["initdb", data, "--username=mlflow", "--auth=scram-sha-256", f"--pwfile={file}"]
        subprocess.run([*create, "-E", "UTF8"], user=user, check=True, capture_output=True)
        with running(["postgres", "-D", data, "-h", HOST, "-p", port, "-k", ""], port, user=user):
            yield f"postgresql://mlflow:{password}@{HOST}:{port}/postgres"


@contextmanager
def seaweedfs(password: str) -> Iterator[None]:
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{grpc}": free_port() for part in parts for grpc in ("", ".grpc")}
    endpoint = f"http://{HOST}:{ports['s3.port']}"
    variables = {name: None for name in os.environ if name.startswith("AWS_")} | {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "hcrf",
        "AWS_SECRET_ACCESS_KEY": password,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with tempfile.TemporaryDirectory() as folder, overridden(variables):
        command = ["weed", "server", f"-dir={folder}", "-master.telemetry=false", "-s3"]
        command += [f"-{name}={HOST}" for name in ("ip", "ip.bind", "s3.ip.bind")]
        command += ["-s3.port.iceberg=0", "-volume.max=0", "-master.volumeSizeLimitMB=64"]
        with running([*command, *(f"-{k}={v}" for k, v in ports.items())], ports["s3.port"]):
            store = pyarrow.fs.S3FileSystem(endpoint_override=endpoint, allow_bucket_creation=True)
            store.create_dir("hcrf")
            yield


@contextmanager
def mlflow(database: str, password: str) -> Iterator[None]:
    port = free_port()
    server = os.environ | SILENT | {"PASSWORD": password, "MLFLOW_BACKEND_STORE_URI": database}
    server["MLFLOW_ARTIFACTS_DESTINATION"] = f"{BUCKET}/mlflow"
    command = [sys.executable, "-m", "gunicorn", "-b", f"{HOST}:{port}", "--threads", 4]
    command += ["--preload", "benchmarks.services:guarded_application()"]
    client = {
        "MLFLOW_TRACKING_URI": f"http://{HOST}:{port}",
        "MLFLOW_TRACKING_USERNAME": "hcrf",
        "MLFLOW_TRACKING_PASSWORD": password,
        "HCRF_TRACK": None,
    }
    with running(command, port, env=server, cwd=REPOSITORY), overridden(client):
        yield


def check(claim: str, holds: object, detail: str = "") -> None:
    if not holds:
        raise SystemExit(f"FAILED: {claim}.\n{detail}")
    print(f"ok: {claim}", flush=True)


def hcrf(line: str, code: int = 0) -> str:
    command = [sys.executable, "-m", "hcrf_jobs", *line.replace("~", BUCKET).split()]
    done = subprocess.run(command, capture_output=True, text=True)
    output = done.stdout + done.stderr
    clean = "Traceback" not in output and (code == 2 or "Not logged" not in output)
    check(f"hcrf {line} exits with {code}", done.returncode == code and clean, output)
    return output


def upload(name: str, rows: list[Any], change: Callable[[Any], Any] = lambda field: field) -> None:
    lines = (json.dumps(row | {"fields": list(map(change, row["fields"]))}) for row in rows)
    storage.write_bytes(f"{BUCKET}/{name}.jsonl", "\n".join(lines).encode())


def told(database: str) -> bytes:
    """Return all that the server holds, in its database and in its files."""
    dump = subprocess.run(["pg_dump", database], check=True, capture_output=True).stdout
    store, root = storage.locate(f"{BUCKET}/mlflow")
    found = store.get_file_info(pyarrow.fs.FileSelector(root, recursive=True))
    return dump + b"".join(store.open_input_file(f.path).read() for f in found if f.is_file)


def main() -> None:
    passwords = [secrets.token_hex(12) for _ in range(3)]
    sites = crawl(rows=60)
    new = sites.pop("echo")
    with ExitStack() as stack:
        database = stack.enter_context(postgresql(passwords[0]))
        stack.enter_context(seaweedfs(passwords[1]))
        stack.enter_context(mlflow(database, passwords[2]))
        os.chdir(stack.enter_context(tempfile.TemporaryDirectory()))
        for site, rows in sites.items():
            upload(f"labelled/{site}", rows)
        upload("test/echo", new, lambda field: {"text": PRIVATE, "label": field["label"]})
        upload("crawl/1/echo", new)
        upload("crawl/2/echo", new, lambda field: f"{PRIVATE} {field['text']}")

        hcrf("train ~/labelled --out ~/models/weather.hcrf --register weather")
        hcrf("promote weather")
        model = "--model models:/weather@champion"
        hcrf(f"label ~/crawl/1 {model} --out ~/labels/1 --baseline ~/labels")
        second = f"label ~/crawl/2 {model} --out ~/labels/2 --baseline ~/labels"
        check("the user is shown the changed values", PRIVATE in hcrf(second, 3))
        hcrf(f"evaluate ~/test {model} --report report.html")
        check("the user's report quotes the rows", PRIVATE in Path("report.html").read_text())
        store, path = storage.locate(f"{BUCKET}/labels/1")
        check("every row is written", len(pq.read_table(path, filesystem=store)) == len(new))

        content = told(database)
        check("the server has the alarm", b"1 source drifted" in content)
        check("the server has no crawled text", PRIVATE.encode() not in content)
        check("the server has no password", not any(x.encode() in content for x in passwords))
        hcrf(f"{second} --log-examples", 3)
        check("--log-examples sends the values", PRIVATE.encode() in told(database))

        with overridden({"MLFLOW_TRACKING_PASSWORD": "wrong"}):
            started = time.monotonic()
            output = hcrf("promote weather", 2)
        claim = f"a wrong password is named, after {time.monotonic() - started:.0f} s"
        check(claim, "password" in output.lower(), output)


if __name__ == "__main__":
    main()
