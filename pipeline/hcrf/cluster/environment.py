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

from hcrf.credentials import holds_secret

ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"
)

# By default Ray listens on every interface, asks a public server for its address, reports usage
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

S3_SETTINGS = [
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_MAX_ATTEMPTS",
]

# A socket's path may have 103 bytes, and Ray adds about 70 to the name of its temporary folder.
LONGEST_TEMPORARY_ROOT = 20

Overrides = Mapping[str, str | None]  # None removes a variable.


def is_loopback(address: str) -> bool:
    return urlsplit(address).hostname in ("localhost", "127.0.0.1", "::1")


def s3_settings() -> dict[str, str]:
    """Return the S3 endpoint and region, but no keys: Ray stores and logs what it is sent."""
    found = {name: os.environ.get(name, "") for name in S3_SETTINGS}
    return {name: value for name, value in found.items() if value and not holds_secret(value)}


def make_private_home() -> Path:
    """Create the folder that an embedded Ray uses as its HOME and for its temporary files."""
    short = len(os.fsencode(tempfile.gettempdir())) <= LONGEST_TEMPORARY_ROOT
    home = Path(tempfile.mkdtemp(prefix="hcrf", dir=None if short else "/tmp"))
    # Ray probes the clouds' metadata addresses unless this file exists.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    for name in (".aws", ".cache", ".config"):  # These hold S3 keys and compiled kernels.
        if os.path.exists(original := os.path.expanduser(f"~/{name}")):
            (home / name).symlink_to(original)
    return home


def private_client() -> Overrides:
    """Return the variables for a client of an embedded Ray, including a new token."""
    return {
        **SILENT,
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_AUTH_TOKEN_PATH": None,
        "RAY_ADDRESS": None,
        "RAY_API_SERVER_ADDRESS": None,
    }


def private_server(home: Path) -> Overrides:
    """Return the further variables that an embedded Ray's own processes need."""
    return {
        **ONE_THREAD,
        "HOME": str(home),
        "RAY_TMPDIR": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
    }


@contextmanager
def overridden(changes: Overrides) -> Iterator[None]:
    """Change environment variables during the block, and restore them afterwards."""
    before = {name: os.environ.get(name) for name in changes}
    try:
        _apply(changes)
        yield
    finally:
        _apply(before)


def _apply(changes: Overrides) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
