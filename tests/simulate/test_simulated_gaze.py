import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.simulate.gaze import Look, saccade_ms, simulate_samples

LOOKS = [Look(0, 200, 100, 500), Look(250, 300, 800, 300), Look(700, 200, -20, 310.5)]


@given(seed=st.integers(0, 2**32), rate=st.sampled_from([60, 120, 500, 1000]))
def test_samples_scatter_around_each_look(seed, rate):
    samples = simulate_samples(LOOKS, 1000, rate, seed)
    assert len(samples.time_ms) == rate
    for look in LOOKS:
        since = samples.time_ms.round(6) - look.start_ms
        inside = (since >= 0) & (since < look.duration_ms)
        assert samples.x[inside].mean() == pytest.approx(look.x)
        assert samples.y[inside].mean() == pytest.approx(look.y)
        assert 0.05 < samples.x[inside].std() < 6


def test_a_saccade_speeds_up_and_slows_down():
    x = simulate_samples(LOOKS, 1000, 1000, 0, noise_px=0, drift_px=0).x
    steps = np.diff(x[199:251])
    assert (x[199], x[250]) == (100, 800)
    assert (np.diff(steps[:26]) > 0).all() and (np.diff(steps[25:]) < 0).all()


def test_blinks_lose_their_samples_and_no_others():
    samples = simulate_samples(LOOKS, 1000, 500, 0, blinks=[(580, 100)])
    for values in (samples.x, samples.y, samples.pupil):
        assert samples.time_ms[np.isnan(values)].tolist() == list(range(580, 680, 2))


def test_saccades_follow_the_main_sequence():
    assert (saccade_ms(0), saccade_ms(350), saccade_ms(400, px_per_degree=20)) == (21, 43, 65)


@pytest.mark.parametrize(
    ("looks", "cause"),
    [
        ([Look(0, 200, 1, 1), Look(199, 50, 1, 1)], "before the previous"),
        ([Look(900, 101, 1, 1)], "outside its trial"),
        ([Look(-1, 100, 1, 1)], "outside its trial"),
        ([Look(10, 0.2, 1, 1)], "no sample"),
    ],
)
def test_impossible_looks_are_refused(looks, cause):
    with pytest.raises(ValueError, match=cause):
        simulate_samples(looks, 1000, 1000, 0)
