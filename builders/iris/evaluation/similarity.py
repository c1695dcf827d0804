"""Cosine similarity of sentences, by an ONNX model that runs on this computer."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl

from builders.core.errors import InputError
from builders.core.progress import log
from builders.core.screen import Floats

_MAX_TOKENS = 256


class Encoder:
    """Token vectors averaged, as sentence-transformers does for the default model."""

    def __init__(self, model: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        tokenizer, weights = _file(model, "tokenizer.json"), _file(model, "onnx/model.onnx")
        options = onnxruntime.SessionOptions()
        # One thread and one sentence at a time, so that nothing else can change a score.
        options.intra_op_num_threads = 1
        try:
            self._tokenizer = Tokenizer.from_file(tokenizer)
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        except Exception as error:  # Neither library has a narrower base class.
            raise InputError(f"--encoder {model} cannot be loaded: {error}") from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._vectors: dict[str, Floats] = {}

    def similarity(self, first: str | None, second: str | None) -> float | None:
        if not (first and second):
            return None
        return round(float(self._vector(first) @ self._vector(second)), 6)

    def among(self, texts: Sequence[str]) -> float | None:
        """The mean over all pairs."""
        pairs = [self.similarity(*pair) for pair in combinations(texts, 2)]
        return float(np.mean(np.array(pairs, float))) if pairs else None

    def _vector(self, text: str) -> Floats:
        if text not in self._vectors:
            tokens = self._tokenizer.encode(text)
            given = {
                "input_ids": tokens.ids,
                "attention_mask": tokens.attention_mask,
                "token_type_ids": tokens.type_ids,
            }
            feed = {i.name: np.array([given[i.name]], np.int64) for i in self._session.get_inputs()}
            mean = np.atleast_2d(self._session.run(None, feed)[0][0]).mean(axis=0, dtype=np.float64)
            self._vectors[text] = mean / np.linalg.norm(mean)
        return self._vectors[text]


def between_evaluators(answers: pl.DataFrame, encoder: Encoder) -> pl.DataFrame:
    """The paper's upper bound: for each question, how alike its evaluators' answers are."""
    votes = answers.group_by("trial_id", maintain_order=True).agg(
        pl.col("answer").repeat_by("votes").explode().drop_nulls()
    )
    alike = pl.Series(
        [encoder.among(texts) for texts in votes["answer"].to_list()], dtype=pl.Float64
    )
    return votes.select("trial_id", similarity=alike)


def _file(model: str, name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if Path(model).is_dir():
        return str(Path(model) / name)
    try:
        if isinstance(cached := try_to_load_from_cache(model, name), str):
            return cached
        log.info("Downloading %s of %s. This is needed only once.", name, model)
        return hf_hub_download(model, name)
    except Exception as error:  # The client's transports share no narrower base class.
        raise InputError(
            f"--encoder {model} is no folder, and its {name} could not be downloaded "
            f"({type(error).__name__}). Check the name and the connection."
        ) from error
