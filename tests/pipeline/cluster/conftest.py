import pytest

from hcrf.cluster import environment
from hcrf.cluster.kernel_cache import ByContent
from tests.support import services


@pytest.fixture(scope="package")
def bucket():
    with services.s3_server() as bucket:
        yield bucket


@pytest.fixture(scope="package")
def nodes(bucket, tmp_path_factory):
    """As in the image, submitted code finds the kernels that the installation has compiled."""
    core, cache = services.REPOSITORY / "hcrf_core", tmp_path_factory.mktemp("kernels")
    for package in core.glob("*/__init__.py"):
        link = cache / ByContent.get_suitable_cache_subpath(package)
        link.parent.mkdir(exist_ok=True)
        package.with_name("__pycache__").mkdir(exist_ok=True)
        link.symlink_to(package.with_name("__pycache__"))
    kernels = {
        "NUMBA_CACHE_DIR": str(cache),
        "NUMBA_CACHE_LOCATOR_CLASSES": "hcrf.cluster.kernel_cache.ByContent",
    }
    with environment.overridden(kernels), services.ray_cluster(cpus=(1, 1)) as nodes:
        yield nodes
