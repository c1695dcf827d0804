import json
import sys

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from builders import InputError, foil_disagreement
from builders.foil_disagreement.evaluation import holdouts, inputs, lineup, scores
from builders.foil_disagreement.evaluation.classifiers import Fitting
from builders.release.drawing import figure
from builders.release.evaluation import save_evaluation
from builders.release.folder import Release
from tests.studies import contents, copy_of
from tests.tampering import rehash, rewrite

CLASSIFIERS = ("LR", "RF", "XGBoost")
NO_SPLIT = pl.lit(None, pl.String).alias("split")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Synthetic: those who disagree linger on the foil word. Three of the four people are kept."""
    root = tmp_path_factory.mktemp("planted")
    study = foil_disagreement.example(root / "study", participants=4, trials=48)
    return foil_disagreement.build(study, root / "release")


def with_features(release, to, *columns):
    for path in (copy_of(release, to) / "data/features").iterdir():
        pl.read_parquet(path).with_columns(*columns).write_parquet(path)
    rehash(to)
    return to


def balanced(rows):
    return {row["Model"]: row["Balanced accuracy"].value for row in rows}


def test_the_planted_effect_is_found_and_is_lost_with_shuffled_ratings(release, tmp_path):
    before = contents(release)
    real = foil_disagreement.evaluate(str(release), quick=True, jobs=1)
    unsplit = with_features(release, tmp_path / "unsplit", NO_SPLIT)
    control = foil_disagreement.evaluate(unsplit, quick=True, shuffle=True, jobs=1)
    # Over 132 trials, guessing has a standard error of 0.044. Both limits are three of those.
    for model in CLASSIFIERS:
        assert balanced(real["across_users"])[model] > 0.63
        assert balanced(control["across_users"])[model] == pytest.approx(0.5, abs=0.13)
    assert balanced(real["across_users"])["Majority"] == 0.5
    assert len(real["within_users"]) == 4
    assert len(real["people"]) == 3
    # Its six columns of scores would break each pseudonym over two lines of a terminal.
    assert "people" not in [table.name for table in real.tables if table.printed]
    assert (real.folder.name, control.folder.name) == ("quick", "quick-shuffled")
    assert set(contents(real.folder)) == {
        ".written.json",
        "results.json",
        "results.md",
        "accuracy.png",
        "predictions.csv",
    }
    notes = json.loads((control.folder / "results.json").read_text())["notes"]
    assert "synthetic" in notes[0] and "shuffled" in notes[1]
    assert contents(release) == before


def test_nothing_but_gaze_gives_the_rating_away_and_no_split_means_one_table(release, tmp_path):
    gaze = pl.col("^(screen|picture|caption)_.*$", "transitions").exclude("^.*_to_.*$")
    answer = pl.col("rating") == "disagree"
    blind = with_features(
        release,
        tmp_path / "blind",
        gaze * 0,
        answer.alias("is_foil"),
        answer.cast(pl.Int64).alias("foil_word_visits"),
        NO_SPLIT,
    )
    found = foil_disagreement.evaluate(blind, quick=True, jobs=1)
    assert set(balanced(found["across_users"]).values()) == {0.5}
    assert [table.name for table in found.tables if "within" in table.name] == []
    assert any("no train and test splits" in note for note in found.notes)


def test_tuning_and_testing_never_share_a_person_with_training():
    people = np.repeat(np.arange(12), 10)
    trials = pl.DataFrame({"participant_id": people.astype(str), "fold": people % 4})
    found = holdouts.across_users(trials, np.arange(120) % 2 == 0, 5)
    assert sorted(np.concatenate([h.test for h in found])) == list(range(120))
    for holdout in found:
        trained = people[holdout.train]
        assert not set(trained) & set(people[holdout.test])
        assert len(holdout.inner) == 5
        assert not any(set(trained[a]) & set(trained[b]) for a, b in holdout.inner)
        validating = set(trained[holdout.validation])
        assert len(validating) == 2
        assert not validating & set(np.delete(trained, holdout.validation))


def test_within_a_user_the_split_is_followed_and_one_rating_is_not_enough():
    split = ["train"] * 6 + ["validation", "test"]
    trials = pl.DataFrame({"participant_id": ["a"] * 8 + ["b"] * 8, "split": split * 2})
    ratings = np.array([True] * 8 + [True, False] * 4)
    (only,) = holdouts.within_users(trials, ratings, 5, 0)
    assert (list(only.train), list(only.test), len(only.inner)) == (list(range(8, 14)), [15], 3)
    mixed = inputs.shuffled(trials, ratings, 0)
    assert mixed[:8].all() and mixed[8:14].sum() == 3 and list(mixed[14:]) == [True, False]


def test_measures_equal_scikit_learns():
    truth, said = np.random.default_rng(1).random((2, 50)) < [[0.3], [0.6]]
    rows = pl.DataFrame({"disagrees": truth, "predicted": said}).with_columns(
        model=pl.lit("LR"), participant_id=pl.lit("a"), gaze_robustness=1.0
    )
    found = scores.score_people(rows).row(0, named=True)
    for name in ("F1", "Accuracy", "Precision", "Recall", "Balanced accuracy"):
        expected = getattr(metrics, f"{name.lower().replace(' ', '_')}_score")(truth, said)
        assert found[name] == pytest.approx(expected)
    assert np.isnan(scores.score_people(rows.with_columns(predicted=False))["Precision"][0])


def test_correlation_with_robustness_leaves_out_people_with_no_score():
    people = pl.DataFrame(
        {
            "model": "RF",
            "gaze_robustness": [0.91, 0.92, 0.93, 0.94, 0.5],
            "Balanced accuracy": [0.5, 0.7, 0.6, 0.8, np.nan],
        }
    )
    scored = {"across": people, "within": people[:3]}
    (row,) = scores.against_robustness(scored).rows
    rf = row["Across users"]
    assert row["Within each user"].value is None
    assert (rf.value, rf.low) == pytest.approx((0.8, np.tanh(np.arctanh(0.8) - 1.96)), abs=1e-3)


def test_a_plot_with_no_balanced_accuracy_says_why():
    rows = pl.DataFrame({"disagrees": [True], "predicted": [True], "gaze_robustness": [0.9]})
    people = scores.score_people(rows.with_columns(model=pl.lit("LR"), participant_id=pl.lit("a")))
    styles = {"LR": {"color": "black"}}
    with figure(4, 2) as drawn:
        left, right = drawn.subplots(1, 2)
        scores._means(left, scores.summary("within", people, 0), styles)
        scores._people(right, people, styles)
    assert [text.get_text() for text in left.texts] == ["n/a"]
    assert "both ratings" in right.get_xlabel()


def test_an_import_with_no_meaning_for_true_is_refused_with_the_mend(tmp_path):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/A01_77_False_True.csv").write_text(
        "timestamp,x,y,l_x,l_y,r_x,r_y,pupil_l,pupil_r,event_type,fixation_x,fixation_y,"
        "event_duration,fixation_id,merged,event_id,aoi_type,aoi,aoi_id\n"
        + "".join(
            f"{ms},1280,720,0.5,0.5,0.5,0.5,3,3,Fixation,1280,720,4,1,True,1,image,,3\n"
            for ms in (0, 4)
        )
    )
    unrated = foil_disagreement.import_(tmp_path / "source", tmp_path / "unrated")
    for table in ("judgements", "features"):  # As the first imports were by default.
        no_rating = pl.lit(None, pl.String).alias("rating")
        rewrite(unrated, table, lambda rows, c=no_rating: rows.with_columns(c), "unassigned")
    for use in (foil_disagreement.evaluate, foil_disagreement.load_sequences):
        with pytest.raises(InputError, match="--true-means"):
            use(unrated)
    rated = foil_disagreement.import_(tmp_path / "source", tmp_path / "rated", "agree")
    loaded = foil_disagreement.load_sequences(rated, copies=1)
    assert (list(loaded.disagrees), list(loaded.split)) == ([True], ["unassigned"])
    with pytest.raises(InputError, match="too few trials"):
        foil_disagreement.evaluate(rated)


def test_another_dataset_and_a_folder_in_the_release_are_refused(release, example):
    with pytest.raises(InputError, match="not of FOIL-disagreement"):
        foil_disagreement.evaluate(example[1])
    with pytest.raises(InputError, match="within a release"):
        foil_disagreement.evaluate(release, Release(release).root / "results")


def test_a_quick_run_does_not_replace_the_full_search(release, tmp_path):
    save_evaluation(Release(release), tmp_path, [], {}, options={"quick": False, "shuffle": False})
    with pytest.raises(InputError, match="results of the full search"):
        foil_disagreement.evaluate(release, tmp_path, quick=True)
    with pytest.raises(InputError, match="full results for RF, XGBoost"):
        foil_disagreement.evaluate(release, tmp_path, models="lr")


def test_models_are_named_in_any_case_and_an_unknown_one_is_refused(release, monkeypatch):
    assert lineup.chosen_models(None) == (list(CLASSIFIERS), [])
    assert lineup.chosen_models(["xgboost, LR", "lr"]) == (["LR", "XGBoost"], [])
    with pytest.raises(InputError, match="Did you mean 'vtnet'"):
        foil_disagreement.evaluate(release, models="vnet")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="'models' extra"):
        foil_disagreement.evaluate(release, models="vtnet")


@pytest.fixture(scope="module")
def truth(release):
    """The predictions of a model that is always right across users."""
    rows = Release(release)["judgements"].sort("trial_id")
    return rows.select(
        "trial_id", "fold", "split", probability=(pl.col("rating") == "disagree") * 0.9
    )


def test_own_predictions_are_scored_last_on_the_same_trials(release, truth, tmp_path):
    wrong = truth.with_columns(probability=1 - pl.col("probability")).reverse()
    wrong.write_csv(tmp_path / "wrong.csv", separator=";", decimal_comma=True)
    within = truth.filter(split="test").with_columns(experiment=pl.lit("within"))
    given = {"right": truth.to_dicts(), "wrong": tmp_path / "wrong.csv", "own": within.to_pandas()}
    found = foil_disagreement.evaluate(release, quick=True, jobs=1, models="lr", predictions=given)
    assert found.folder.name == "lr-predictions-quick"
    assert list(balanced(found["across_users"]).items())[2:] == [("right", 1), ("wrong", 0)]
    assert list(balanced(found["within_users"]).items())[2:] == [("own", 1)]
    last = found["across_differences"][-1]
    assert (last["Model"], last["Minus"], last["Accuracy"].high) == ("wrong", "right", -1)
    assert found["across_manova"][2]["df"] == "2, 6"  # Three models, and three folds.

    saved = pl.read_csv(found.folder / "predictions.csv").filter(model="LR")
    again = foil_disagreement.evaluate(
        release, tmp_path / "again", quick=True, jobs=1, models="lr", predictions=saved
    )
    for table in ("across_users", "within_users"):
        assert again[table][2] == {**found[table][1], "Model": "Model"}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows[2:], "no prediction for 2 of"),
        (lambda rows: rows.filter(split="test"), "add the column experiment"),
        (lambda rows: pl.concat([rows[:1], rows]), r"row 1 .* already has a row.* average them"),
        (
            lambda rows: rows.with_columns(trial_id=pl.int_range(pl.len())),
            "'0' is not a kept trial",
        ),
        (lambda rows: rows.with_columns(probability=pl.lit("Agree")), "which is a label"),
        (lambda rows: rows.with_columns(probability=-2.5), "not a logit"),
        (lambda rows: rows.with_columns(probability=float("nan")), "probability has no value"),
        (lambda rows: rows.rename({"probability": "prediction"}), "call the column probability"),
        (lambda rows: rows.rename({"probability": "score"}), "also needs 'probability'"),
        (lambda rows: rows.with_columns(fold=pl.col("fold") + 1), "the release has this trial in"),
        (lambda rows: rows.with_columns(experiment=pl.lit("test")), "Give across or within"),
        (lambda rows: rows.clear(), "has no rows"),
        (lambda rows: rows.to_dict(as_series=False), "has no rows"),
        (lambda rows: rows.with_columns(pl.concat_list("probability")), r"is \[.*one number"),
        (lambda rows: rows.with_columns(rating=pl.lit("Agree")), "this person chose disagree"),
        (lambda rows: {"rf": rows}, "cannot be named 'rf'"),
    ],
)
def test_faulty_predictions_are_refused_before_any_work(release, truth, tmp_path, spoil, message):
    with pytest.raises(InputError, match=message):
        foil_disagreement.evaluate(release, tmp_path / "out", predictions=spoil(truth))
    assert not (tmp_path / "out").exists()


def test_a_second_run_fits_only_what_the_first_did_not(release, tmp_path, monkeypatch):
    fitted, fit = [], Fitting.predict
    monkeypatch.setattr(Fitting, "predict", lambda self: fitted.append(self.model) or fit(self))
    options = {"quick": True, "jobs": 1, "out": tmp_path}
    first = foil_disagreement.evaluate(release, models="lr", **options)
    count = len(fitted)
    assert foil_disagreement.evaluate(release, models="lr", **options).tables == first.tables
    assert len(fitted) == count > 0
    foil_disagreement.evaluate(release, models="lr", shuffle=True, **options)
    assert len(fitted) == 2 * count
