import pytest

from hcrf.cluster import settings
from hcrf.cluster.kernel_cache import cache_name
from tests import services


@pytest.fixture(scope="package")
def bucket():
    with services.s3_server() as bucket:
        yield bucket


@pytest.fixture(scope="package")
def nodes(bucket, tmp_path_factory):
    """As in the image, submitted code finds the kernels that the installation has compiled."""
    core, cache = services.REPOSITORY / "hcrf_core", tmp_path_factory.mktemp("kernels")
    (core / "__pycache__").mkdir(exist_ok=True)
    (cache / cache_name(core)).symlink_to(core / "__pycache__")
    kernels = {
        "NUMBA_CACHE_DIR": str(cache),
        "NUMBA_CACHE_LOCATOR_CLASSES": "hcrf.cluster.kernel_cache.ByContent",
    }
    with settings.environment(kernels), services.ray_cluster(cpus=(1, 1)) as nodes:
        yield nodes
