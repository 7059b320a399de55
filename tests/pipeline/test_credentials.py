import pytest

from hcrf.credentials import holds_secret, redact


@pytest.mark.parametrize(
    ("url", "clean"),
    [
        ("https://host/a?token=hush", "https://host/a"),
        ("postgresql://host/runs?sslmode=require&password=hush", "postgresql://host/runs"),
        ("postgresql://me:hu@sh@host/runs", "postgresql://host/runs"),
        ("--out=s3://key:hu/sh@bucket/a", "--out=s3://bucket/a"),
        ("s3://bucket/202?/site=a/me@home.csv", "s3://bucket/202?/site=a/me@home.csv"),
        ("models:/weather@champion", "models:/weather@champion"),
    ],
)
def test_what_is_redacted_counts_as_a_secret(url, clean):
    assert (redact(url), holds_secret(url)) == (clean, url != clean)
