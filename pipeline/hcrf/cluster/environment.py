"""The environment variables that Ray's processes are given."""

import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"
)

# Left alone, Ray listens on every interface, asks a public server for its address, reports usage
# and, under `uv run`, builds a second environment.
SILENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_DATA_USAGE_DISABLED": "1",
    "RAY_PROMETHEUS_HOST": "disabled",
    "RAY_GRAFANA_HOST": "DISABLED",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}

S3_SETTINGS = ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_DEFAULT_REGION"]

# Ray's socket names add about 70 bytes to the folder's, and the system allows 103.
LONGEST_TEMPORARY_ROOT = 20

Changes = Mapping[str, str | None]  # None removes a variable.


def holds_secret(address: str) -> bool:
    """Whether a URL carries credentials, before its host or in its query."""
    if "://" not in address:
        return False
    authority = address.partition("://")[2].partition("/")[0]
    return "@" in authority or "password=" in address.partition("?")[2]


def is_loopback(address: str) -> bool:
    return urlsplit(address).hostname in ("localhost", "127.0.0.1", "::1")


def s3_settings() -> dict[str, str]:
    """Where this process finds S3. Keys stay behind, since Ray stores and logs what it is sent."""
    found = {name: os.environ.get(name, "") for name in S3_SETTINGS}
    return {name: value for name, value in found.items() if value and not holds_secret(value)}


def make_private_home() -> Path:
    """A new folder to be the HOME and the temporary folder of a private Ray."""
    short = len(os.fsencode(tempfile.gettempdir())) <= LONGEST_TEMPORARY_ROOT
    home = Path(tempfile.mkdtemp(prefix="hcrf", dir=None if short else "/tmp"))
    # Ray probes the clouds' metadata addresses unless this file exists.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    for name in (".aws", ".cache", ".config"):  # Object-store credentials and compiled kernels.
        if os.path.exists(original := os.path.expanduser(f"~/{name}")):
            (home / name).symlink_to(original)
    return home


def private_client() -> Changes:
    """What a client of a private Ray needs: loopback only, and a fresh token."""
    return {
        **SILENT,
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_AUTH_TOKEN_PATH": None,
        "RAY_ADDRESS": None,
        "RAY_API_SERVER_ADDRESS": None,
    }


def private_server(home: Path) -> Changes:
    """What the processes of a private Ray need besides."""
    return {
        **ONE_THREAD,
        "HOME": str(home),
        "RAY_TMPDIR": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
    }


@contextmanager
def overridden(changes: Changes) -> Iterator[None]:
    """Change some variables for a while."""
    before = {name: os.environ.get(name) for name in changes}
    try:
        _apply(changes)
        yield
    finally:
        _apply(before)


def _apply(changes: Changes) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
