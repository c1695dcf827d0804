import numpy as np
import pytest

from builders.gaze.detection.sampling import even_grid, period_ms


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
    grid, columns = even_grid(time, {"x": x}, 4)
    assert grid.tolist() == list(range(0, 37, 4))
    nan = np.nan
    np.testing.assert_allclose(columns["x"], [0, 40, 80, nan, 160, nan, nan, nan, 320, 360])


@pytest.mark.parametrize("time", [[], [7.0]])
def test_the_grid_of_under_two_samples_is_themselves(time):
    grid, columns = even_grid(time, {"x": np.array(time)}, 4)
    assert grid.tolist() == columns["x"].tolist() == time
