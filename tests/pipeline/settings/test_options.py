import pytest

from hcrf import InputError, Reading
from hcrf.settings.running import should_track


@pytest.mark.parametrize("exclude", ["notes", ["notes"], {"notes"}])
def test_one_column_may_be_excluded_by_its_name_alone(exclude):
    assert Reading(exclude=exclude).columns == ["notes"]


@pytest.mark.parametrize(
    "option",
    [{"exclude": 3}, {"exclude": [3]}, {"rename": "a=b"}, {"header": "no"}, {"id_column": ["id"]}],
)
def test_a_reading_option_of_the_wrong_type_is_named(option):
    with pytest.raises(InputError, match=f"The option {next(iter(option))} must be"):
        Reading(**option)


def test_the_tracking_switch_takes_the_usual_words(monkeypatch):
    for word, on in {"0": False, "False": False, "off": False, "1": True, "yes": True}.items():
        monkeypatch.setenv("HCRF_TRACK", word)
        assert should_track(None, by_default=not on) is on
        assert should_track(not on, by_default=on) is not on
    monkeypatch.setenv("HCRF_TRACK", "never")
    with pytest.raises(InputError, match="HCRF_TRACK must be"):
        should_track(None, by_default=True)
