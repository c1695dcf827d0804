"""Reports written by hand for these tests. All values are synthetic."""

import pytest

from builders.core.errors import InputError
from builders.recordings.read import read_recordings
from builders.recordings.recording import FIXATIONS

FIX = "CURRENT_FIX_START;CURRENT_FIX_END;CURRENT_FIX_DURATION;CURRENT_FIX_X;CURRENT_FIX_Y"
REPORT = f"""\
RECORDING_SESSION_LABEL;TRIAL_INDEX;EYE_USED;{FIX};NEXT_SAC_ANGLE;item;rt
007;1;LEFT;4;100;98;1,5;-3270;10;01;.
007;1;LEFT;120;200;82;2,5;3;.;01;.
8;1;RIGHT;4;50;48;1;1;.;03;5
007;2;.;.;.;.;.;.;.;02;9
007;3;LEFT;300;400;102;.;.;.;01;7
"""


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "report.xls").write_text(text, "utf-16")
        return read_recordings(tmp_path / "report.xls", **options)

    return read


def test_sessions_trials_and_variables(read):
    first, second = read(REPORT)
    assert (first.label, second.label) == ("007", "8")
    assert first.fixations.drop("trial").schema == FIXATIONS
    assert first.fixations.rows() == [
        ("left", 4, 100, 98, 1.5, -3270, None, 0),
        ("left", 120, 200, 82, 2.5, 3, None, 0),
        ("left", 300, 400, 102, None, None, None, 2),
    ]
    assert first.trials.select("trial", "item", "rt").rows() == [
        (0, "01", None),
        (1, "02", "9"),
        (2, "01", "7"),
    ]
    assert "NEXT_SAC_ANGLE" not in first.trials.columns
    assert second.fixations.select("eye", "trial").rows() == [("right", 0)]


@pytest.mark.parametrize(("key", "trials"), [((), [0, 0, 1, 3]), (["Item"], [0, 1, 2, 4])])
def test_trials_without_a_trial_column(read, key, trials):
    rows = ["4;9;6;1;1;a", "20;29;10;1;1;b", "4;9;6;1;1;b", ".;.;.;.;.;b", "50;59;10;1;1;b"]
    (found,) = read("\n".join([f"{FIX};item", *rows]), trial_key=key)
    assert found.label == "report"
    assert found.fixations["trial"].to_list() == trials
    assert found.trials.height == trials[-1] + 1


def test_a_variable_named_trial_is_kept(read):
    (found,) = read(f"{FIX};trial\n4;9;6;1;1;17\n")
    assert found.trials.to_dicts() == [{"trial": 0, "trial_": "17"}]


def test_short_names_count_only_if_the_durations_agree(read):
    header = "x;y;start;end;CURRENT_FIX_DURATION\n"
    assert read(header + "1;2;10;20;12\n")[0].fixations["x", "end_ms"].rows() == [(1, 20)]
    with pytest.raises(InputError, match="CURRENT_FIX_X"):
        read(header + "1;2;10;5000;12\n")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("CURRENT_FIX_Y", "other", "needs:\n  - 'CURRENT_FIX_Y'.$"),
        ("120;200;82", "120;200;.", "line 3: CURRENT_FIX_DURATION has no value"),
        ("2,5;3", "2,5;high", "line 3: CURRENT_FIX_Y is 'high'"),
        ("RIGHT", "third", "line 4: EYE_USED is 'third'"),
    ],
)
def test_mistakes_are_named(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(REPORT.replace(old, new))


def test_unknown_trial_key(read):
    with pytest.raises(InputError, match=r"'items'\. Did you mean 'item'"):
        read(REPORT, trial_key=["items"])
