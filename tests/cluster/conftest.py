import pytest

from tests import services


@pytest.fixture(scope="package")
def bucket():
    with services.s3_server() as bucket:
        yield bucket


@pytest.fixture(scope="package")
def nodes(bucket):
    with services.ray_cluster(cpus=(1, 1)) as nodes:
        yield nodes
