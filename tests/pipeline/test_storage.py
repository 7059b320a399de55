import pytest

from hcrf import storage
from hcrf.errors import HcrfError, InputError
from tests.support import services


@pytest.fixture(scope="module")
def bucket():
    with services.s3_server() as bucket:
        yield bucket


@pytest.mark.parametrize("key", ["models/m.hcrf", "modèles ö/rate (%41)?#.gz"])
def test_an_object_is_written_read_and_removed(bucket, key):
    location = f"{bucket}/{key}"
    storage.check_writable(location)
    assert not storage.exists(location)
    for content in (b"old", b"", b"new"):
        storage.write_bytes(location, content)
        assert storage.read_bytes(location) == content
    storage.remove(location)
    storage.remove(location)
    with pytest.raises(InputError, match="no such file"):
        storage.read_bytes(location)


def test_the_client_is_kept_until_the_settings_change(bucket, monkeypatch):
    first, _ = storage.locate(f"{bucket}/a")
    assert storage.locate(f"{bucket}/b")[0] is first
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    assert storage.locate(f"{bucket}/a")[0].region == "eu-west-1"


def test_failures_name_the_location_and_a_remedy(bucket):
    with pytest.raises(HcrfError, match=r"s3://absent/m cannot be written.*Check the bucket"):
        storage.write_bytes("s3://absent/m", b"")
    with pytest.raises(InputError, match="s3://absent/m cannot be written"):
        storage.check_writable("s3://absent/m")


def test_keys_in_an_address_are_refused_and_not_repeated(bucket):
    with pytest.raises(InputError, match="AWS_ACCESS_KEY_ID") as raised:
        storage.read_bytes("s3://key:hush@hcrf/m")
    assert "hush" not in str(raised.value)
