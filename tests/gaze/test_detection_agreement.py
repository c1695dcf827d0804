import numpy as np
import pytest
from scipy.signal import savgol_filter

from benchmarks import agreement
from builders.core.screen import Screen
from builders.gaze.detection.detect import detect_events, detect_fixations
from builders.recordings.read import read_recordings


def test_kappa_of_a_worked_example():
    # 70% agree where chance gives 50%.
    ours = np.repeat([True, True, False, False], [20, 5, 10, 15])
    theirs = np.repeat([True, False, True, False], [20, 5, 10, 15])
    assert agreement.kappa([agreement.confusion(ours, theirs)]) == pytest.approx(0.4)


def test_foil_measures_speed_as_scipy_does():
    time = np.arange(250) * 4.0
    x = 500 + 100 * np.tanh((time - 500) / 15)
    screen = Screen(1000, 1000, 300, 300, 600)
    events = detect_events(time, x, np.full(250, 500), screen, "foil")
    degrees = np.degrees(np.arctan((x - 500) * 0.3 / 600))
    speed = savgol_filter(degrees, 11, 2, deriv=1, delta=0.004)
    (saccade,) = events.saccades.rows(named=True)
    assert [saccade["start_ms"], saccade["end_ms"]] == time[speed >= 20][[0, -1]].tolist()
    assert saccade["peak_deg_s"] == pytest.approx(speed.max(), rel=0.002)


@pytest.mark.parametrize("rate_hz", [120, 300])
def test_tobii_agrees_with_tobii(shared, rate_hz):
    path = shared / f"data/tobii/cemgr-ivt-oracle/prolab_{rate_hz}hz_ivt.tsv"
    assert agreement.with_tobii(path) >= 0.97


@pytest.mark.parametrize(("name", "least"), [("lund2013", 0.86), ("hooge2018", 0.87)])
def test_adaptive_agrees_with_human_coders(shared, name, least):
    recordings = agreement.read_coded(shared / "data/coded-events" / name)
    assert agreement.with_coders(recordings, "adaptive") >= least


@pytest.mark.parametrize("name", ["cili/monoRemote500", "pyemread/1950138", "syelink/left_eye"])
def test_adaptive_finds_about_what_an_eyelink_finds(shared, name):
    (recording,) = read_recordings(shared / f"data/eyelink/{name}.asc")
    samples = recording.samples
    eye = max(("left", "right"), key=lambda eye: samples[f"{eye}_x"].count())
    width, height = recording.screen_px
    screen = Screen(width, height, width_mm=0.3 * width, distance_mm=600)
    time = samples["time_ms"].to_numpy()
    ours = detect_fixations(time, samples[f"{eye}_x"], samples[f"{eye}_y"], screen)
    theirs = recording.fixations.filter(eye=eye)
    assert ours.height == pytest.approx(theirs.height, rel=0.1)
    assert np.mean(agreement.covered(time, ours) == agreement.covered(time, theirs)) > 0.9
