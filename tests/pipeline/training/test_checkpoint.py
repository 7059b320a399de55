from dataclasses import make_dataclass

import pytest

from hcrf.training import checkpoint


def digest(**given):
    """Return the digest of a job with default options, except for those given by class name."""
    options = {
        "Settings": checkpoint.Settings(),
        "FeatureSet": checkpoint.FeatureSet(["lower"]),
        "Reading": checkpoint.Reading(),
    }
    return checkpoint.job_digest(*(options | given).values(), [["a fingerprint"]], None)


@pytest.mark.parametrize(
    ("name", "arguments"), [("Settings", []), ("FeatureSet", [["lower"]]), ("Reading", [])]
)
def test_a_new_option_changes_the_digest_only_when_it_is_set(monkeypatch, name, arguments):
    before, base = digest(), getattr(checkpoint, name)
    extended = make_dataclass(name, [("added", int, 1)], bases=(base,), frozen=True)
    extended.__post_init__ = lambda self: None
    monkeypatch.setattr(checkpoint, name, extended)
    assert digest(**{name: extended(*arguments)}) == before
    assert digest(**{name: extended(*arguments, added=2)}) != before
