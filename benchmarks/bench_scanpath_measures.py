"""2,000 predictions scored, beside the tests' plain statements timed on a sample and scaled up."""

import random
import runpy
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Comparison, best_seconds
from builders.refcoco_gaze.evaluation.maps import map_scores
from builders.refcoco_gaze.evaluation.multimatch import duration_similarity
from builders.refcoco_gaze.evaluation.scanpaths import Pairs

_STATEMENTS = Path(__file__).parents[1] / "tests/refcoco_gaze/test_evaluation_measures.py"
_STIMULI, _SAMPLED, _EACH, _PACKS = 200, 5, 10, 7


def run(scratch: Path) -> Iterator[Comparison]:
    plain, rng = runpy.run_path(str(_STATEMENTS)), random.Random(0)
    people, predictions = (
        {
            str(id_): [plain["random_path"](rng, _PACKS, 3, is_human) for _ in range(_EACH)]
            for id_ in range(_STIMULI)
        }
        for is_human in (True, False)
    )
    judge, predicted = plain["judge_of"](people), plain["as_scanpaths"](predictions, False)
    pairs, sample = Pairs.of(predicted, judge.human), list(people)[:_SAMPLED]
    sampled = [(a, b, id_) for id_ in sample for a in predictions[id_] for b in people[id_]]
    work = {
        "SS and FED, in all four forms": (
            lambda: judge.by_cluster(pairs),
            lambda: [plain["plain_strings"](a, b, judge.centres[id_]) for a, b, id_ in sampled],
        ),
        "Semantic SS and FED": (
            lambda: judge.by_object(pairs),
            lambda: [plain["plain_semantic"](a, b) for a, b, _ in sampled],
        ),
        "MultiMatch duration": (
            lambda: duration_similarity(pairs),
            lambda: [plain["plain_multimatch"](a, b) for a, b, _ in sampled],
        ),
        "CC_pack and NSS_pack": (
            lambda: map_scores(pairs),
            lambda: [plain["plain_maps"](predictions[id_], people[id_]) for id_ in sample],
        ),
    }
    peer, total = f"plain statements, timed on {_SAMPLED * _EACH} predictions", 0.0
    for what, (ours, theirs) in work.items():
        slow = best_seconds(theirs, 1) * _STIMULI / _SAMPLED
        total += slow
        yield Comparison(what, best_seconds(ours), peer, slow)
    ours = best_seconds(lambda: judge.score(predicted))
    yield Comparison("All measures of 2,000 predictions", ours, peer, total)
