"""Each use of Ray's private API still has its effect."""

import os
import socket

import pytest

from hcrf.cluster import environment
from hcrf.cluster.ray import internals


def test_a_new_token_replaces_the_one_that_ray_has_read():
    from ray._raylet import AuthenticationTokenLoader

    for _ in range(2):
        with environment.overridden(environment.private_client()):
            internals.reload_token()
            assert (
                AuthenticationTokenLoader.instance().get_raw_token() == os.environ["RAY_AUTH_TOKEN"]
            )
    internals.reload_token()


def test_a_local_driver_uses_loopback_and_ignores_uv(monkeypatch):
    from ray._private import services, worker
    from ray._private.runtime_env import uv_runtime_env_hook
    from ray.util import get_node_ip_address

    monkeypatch.setattr(services, "node_ip_address_from_perspective", lambda *_: "looked up")
    monkeypatch.setattr(uv_runtime_env_hook, "_get_uv_run_cmdline", lambda: ["uv", "run"])
    monkeypatch.setattr(uv_runtime_env_hook, "hook", lambda _: "copied")
    with internals.local_driver():
        assert get_node_ip_address() == "127.0.0.1"
        assert worker._maybe_modify_runtime_env(None, False) is None


def test_notices_go_to_the_debug_log(caplog):
    from ray._private import worker

    caplog.set_level("DEBUG", "hcrf")
    assert "print_to_stdstream" in worker.listen_error_messages.__code__.co_names
    with internals.notices_logged():
        worker.print_to_stdstream({"lines": ["A worker died."]}, ignore_prefix=False)
    assert caplog.messages == ["Ray reported: A worker died."]


def test_the_job_client_gives_up_on_a_dashboard_that_hangs():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(OSError):
        internals.job_client(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=(0.1, 0.1))
