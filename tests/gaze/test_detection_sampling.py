import numpy as np
import pytest

from builders.gaze.detection.sampling import Runs, even_grids, period_ms


@pytest.mark.parametrize("rate_hz", [30, 60, 120, 250, 300, 500, 600, 1000])
def test_the_period_survives_whole_ms_pauses_and_dropped_rows(rate_hz):
    time = np.round(np.arange(20_000) * 1000 / rate_hz)
    time[9000:] += 60_000
    kept = np.random.default_rng(0).random(time.size) > 0.01
    assert period_ms(time[kept]) == pytest.approx(1000 / rate_hz, rel=0.01)


@pytest.mark.parametrize("size", [6001, 12_001, 18_001])
def test_a_repeating_pattern_of_intervals_does_not_mislead(size):
    for first in range(3):
        time = np.round(np.arange(first, first + size) * 1000 / 600)
        assert period_ms(time) == pytest.approx(1000 / 600)


@pytest.mark.parametrize("time", [[], [3], [3, 3]])
def test_one_time_has_no_period(time):
    assert period_ms(time) is None


def test_the_grid_interpolates_jitter_and_leaves_gaps():
    time = np.array([0, 4.5, 8, 12, 16, 32, 36])
    x = 10 * time
    x[3] = np.nan
    _, grid, columns = even_grids(time, {"x": x}, 4, Runs(np.array([0]), np.array([6])))
    assert grid.tolist() == list(range(0, 37, 4))
    nan = np.nan
    np.testing.assert_allclose(columns["x"], [0, 40, 80, nan, 160, nan, nan, nan, 320, 360])


def test_a_trial_takes_nothing_from_the_one_before_or_after():
    time, x = np.array([0, 3.0, 5, 2, 6]), np.array([0, 30.0, 500, 7000, 8000])
    trials = Runs(np.array([0, 2, 3]), np.array([1, 2, 4]))
    trial, grid, columns = even_grids(time, {"x": x}, 4, trials)
    assert trial.tolist() == [0, 0, 1, 2, 2]
    assert grid.tolist() == [0, 4, 5, 2, 6]
    assert columns["x"].tolist() == [0, 30, 500, 7000, 8000]
