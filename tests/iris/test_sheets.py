import polars as pl
import pytest

import builders
from builders.iris.answers import reference_answers
from builders.iris.settings import TEMPLATE, Settings
from builders.iris.sheets import Sheets
from builders.pipeline.study import Study

TRIALS = pl.DataFrame(
    {
        "trial_id": ["t0", "t1", "t2"],
        "reason": ["aborted", None, None],
        "named_stimulus": ["mugs", "mugs", "doors"],
        "label": "P01",
        "participant_id": "p1",
    }
)
CANDIDATES = "trial_id,model,answer\nt1,big,The mug is red.\nt1,small,Red mug\nt1,tiny,No\n"


def resolve(root, **files):
    for name, text in files.items():
        (root / f"{name}.csv").write_text(text, encoding="utf-8")
    settings = Settings.model_validate(TEMPLATE | {"answers": {n: f"{n}.csv" for n in files}})
    sheets = Sheets(Study(root / "study.toml", settings), TRIALS)
    answers, references = reference_answers(sheets, sheets.checks(), pl.Series(["t1", "t2"]))
    return answers, references.drop("trial_id").rows()


def test_the_shortest_chosen_answer_wins_and_one_nobody_chose_does_not(tmp_path):
    votes = "Round 1\n\nEvaluator;Participant;Stimulus ID;Choice;Answer\n" + "\n".join(
        f"{name};p01;MUGS;{choice};"
        for name, choice in zip("abcd", ["big", "BIG", "small", ""], strict=True)
    )
    answers, references = resolve(tmp_path, candidates=CANDIDATES, evaluations=votes)
    assert references == [
        ("Red mug", "model", "chosen", 3, 0.3333),
        (None, None, "unresolved", 0, None),
    ]
    assert answers.select("model", "votes", "is_reference").rows() == [
        ("big", 2, False),
        ("small", 1, True),
        ("tiny", 0, False),
    ]


@pytest.mark.parametrize(
    ("final", "expected"),
    [
        ("", ("Red", "person", "chosen")),
        ("Red", ("Red", "person", "confirmed")),
        ("Red mug", ("Red mug", "model", "overruled")),
        ("Dark   red", ("Dark red", "person", "overruled")),
    ],
)
def test_the_final_check_overrules_and_words_keep_their_origin(tmp_path, final, expected):
    _, references = resolve(
        tmp_path,
        candidates=CANDIDATES,
        evaluations="trial_id,evaluator,choice,answer\nt1,a,big,\nt1,b,other,Red\n",
        checks=f"trial_id,answer\nt1,{final}\n",
    )
    assert references[0][:3] == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("choice,answer\nt1,huge,", "line 2: choice is 'huge'"),
        ("choice,answer\nt1,big,Blue", "line 2: there is both"),
        ("choice,answer\nt1,big,\nt1,small,", "line 3: this evaluator has judged"),
        ("choice,answer\nt9,big,", "line 2: 't9' fits no trial"),
        ("choice,answr\nt1,none,Red", "'answr' looks like 'answer'"),
    ],
)
def test_a_mistake_in_a_sheet_is_named(tmp_path, rows, message):
    with pytest.raises(builders.InputError, match=message):
        resolve(tmp_path, candidates=CANDIDATES, evaluations=f"trial_id,{rows}\n")
