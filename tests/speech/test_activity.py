import subprocess
import sys

import numpy as np
import pytest

from benchmarks.bench_onset import HELD_OUT, add, cough, errors_ms, timit_scenes
from builders.simulate.voice import RATE, knock, room_noise
from builders.speech import activity
from builders.speech.activity import find_speech
from builders.speech.settings import SpeechSettings
from builders.speech.sound import Sound
from builders.speech.voices import piper
from builders.speech.voices.mastering import master


@pytest.fixture(scope="module")
def phrase(tmp_path_factory):
    bare = SpeechSettings(lead_ms=0, tail_ms=0)
    [raw] = piper.speak(["are you in the garden"], bare, tmp_path_factory.getbasetemp())
    return master(raw, bare).at_rate(RATE)


def room(*parts, noise=0.002):
    samples = noise * room_noise(9 * RATE, np.random.default_rng(0))
    for at_ms, part in parts:
        add(samples, at_ms, part)
    return Sound.from_floats(samples, RATE)


@pytest.mark.parametrize(
    ("rate", "noise"), [(16_000, 0.002), (44_100, 0.002), (8000, 0.002), (16_000, 0)]
)
def test_planted_speech_is_found(phrase, rate, noise):
    onset, end = find_speech(room((2345, phrase.floats), noise=noise).at_rate(rate))
    assert onset == pytest.approx(2345, abs=20)
    assert end == pytest.approx(2345 + phrase.duration_ms, abs=60)


@pytest.mark.parametrize("noise", [knock, cough])
@pytest.mark.parametrize("seed", range(6))
def test_a_knock_or_cough_is_neither_onset_nor_end(phrase, noise, seed):
    bang = 0.4 * noise(np.random.default_rng(seed))
    assert find_speech(room((2000, bang))) is None
    found = find_speech(room((2000, bang), (3000, phrase.floats), (5000, bang)))
    assert found == pytest.approx((3000, 3000 + phrase.duration_ms), abs=60)


def test_a_long_silence_ends_the_question(phrase):
    end = 1000 + phrase.duration_ms
    paused, ended = (
        room((1000, phrase.floats), (end + gap, phrase.floats)) for gap in (1350, 1650)
    )
    assert find_speech(paused)[1] == pytest.approx(end + 1350 + phrase.duration_ms, abs=60)
    assert find_speech(ended)[1] == pytest.approx(end, abs=60)
    assert find_speech(paused, min_silence_ms=1000)[1] == pytest.approx(end, abs=60)
    assert find_speech(ended, start_ms=end + 500)[0] == pytest.approx(end + 1650, abs=20)


def test_speech_may_fill_the_file(phrase):
    onset, end = find_speech(phrase)
    assert 0 <= onset < 100
    assert phrase.duration_ms - 100 < end <= phrase.duration_ms


@pytest.mark.parametrize("samples", [[], [5], [0] * RATE])
def test_next_to_nothing_is_no_speech(samples):
    assert find_speech(Sound(np.array(samples, np.int16), 44_100)) is None


def test_a_sound_that_grows_is_heard_once_and_as_if_whole(phrase):
    samples = np.tile(phrase.at_rate(activity.RATE).floats, 8)[: 160 * activity.FRAME] * 0.97
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, (64, 0)), 576)[::512]
    blank = np.zeros((1, 1, 128), np.float32)
    whole = activity._session().run(None, {"input": frames.copy(), "h": blank, "c": blank})[0]
    before = activity._heard.cache_info().misses
    for count in (32, 64, 160):
        found = activity.speech_probabilities(samples[: count * activity.FRAME])
        np.testing.assert_allclose(found, whole.ravel()[:count], atol=1e-5)
    assert activity._heard.cache_info().misses - before == 160 / activity._FRAMES_AT_ONCE


def test_finding_speech_loads_no_transcriber():
    script = (
        "import sys, builders.speech.listening; print({'torch', 'ctranslate2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_onsets_of_held_out_speakers(shared):
    errors = np.abs(errors_ms(timit_scenes(shared / "data/speech/timit", HELD_OUT))[:, 0])
    assert len(errors) == 40
    assert np.median(errors) < 25
    assert (errors <= 100).mean() >= 0.95
