import pickle
import re

import numpy as np
import polars as pl
import pytest
from pocketsphinx import Decoder

from builders.speech import sphinx_aligner
from builders.speech.alignment import Clip
from builders.speech.settings import SpeechSettings
from builders.speech.stage import speak_and_align
from builders.speech.text import spoken_words


def labelled_clips(folder, every):
    utterances = pl.read_csv(folder / "words.tsv", separator="\t").partition_by("utt")[::every]
    clips = [Clip(folder / f"{u['utt'][0]}.flac", u["word"].to_list()) for u in utterances]
    return clips, pl.concat(utterances)["start_s"].to_numpy() * 1000


@pytest.mark.parametrize(
    ("corpus", "mean_ms", "within_50_ms"), [("timit", 26, 0.87), ("flite", 15, 0.97)]
)
def test_onset_error(shared, corpus, mean_ms, within_50_ms):
    clips, onsets = labelled_clips(shared / "data/speech" / corpus, every=3)
    found = [word.start_ms for each in sphinx_aligner.align(clips) for word in each.times]
    errors = np.abs(found - onsets)
    assert errors.mean() <= mean_ms
    assert (errors <= 50).mean() >= within_50_ms


def test_the_order_of_clips_changes_nothing(shared):
    clips, _ = labelled_clips(shared / "data/speech/timit", every=10)
    assert list(sphinx_aligner.align(clips)) == list(sphinx_aligner.align(clips[::-1]))[::-1]


class DataOnly(pickle.Unpickler):
    def find_class(self, module, name):
        raise pickle.UnpicklingError(f"{module}.{name} is not plain data")


def test_refcoco_expressions_with_digits_and_unknown_words_align(shared, tmp_path):
    with (shared / "data/stimuli/refcoco-rebuilt/refcoco/refs(unc).p").open("rb") as file:
        refs = DataOnly(file, encoding="latin1").load()
    sentences = sorted({sentence["sent"] for ref in refs for sentence in ref["sentences"]})
    known = Decoder(lm=None).lookup_word
    digits = [text for text in sentences if re.search(r"\d", text)]
    unknown = [text for text in sentences if not all(map(known, text.split()))]
    chosen = {f"s{i}": text for i, text in enumerate(digits[::30] + unknown[::200])}
    spoken = speak_and_align(chosen, tmp_path, SpeechSettings(), tmp_path)
    assert spoken.clips["speech_flag"].null_count() == len(chosen) >= 15
    assert spoken.words["word"].to_list() == spoken_words(" ; ".join(chosen.values()))
    assert (spoken.words["start_ms"] < spoken.words["end_ms"]).all()
