import pickle

import lamina
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.datasets import load_wine, make_friedman1
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

SMALL = {"model": [{"type": "Linear", "units": 16}, "ReLU", "Linear"], "train": {"epochs": 30}}

WEIGHTS = "A row of weight 2 is not two rows: those would fall into other batches, and on both sides of the split."
# docs/python.md lists these too.
EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": WEIGHTS,
    "check_sample_weight_equivalence_on_sparse_data": WEIGHTS,
}


def make(kind, config=SMALL, **parameters):
    return kind(device="cpu", n_jobs=1, config=config, **parameters)


@parametrize_with_checks([make(lamina.Classifier), make(lamina.Regressor)], expected_failed_checks=lambda _: EXCEPTIONS)
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


def test_names_are_checked_as_scikit_learn_checks_them():
    check_dataframe_column_names_consistency("Regressor", make(lamina.Regressor))


def test_it_learns_and_keeps_the_order_and_type_of_the_labels(device):
    X, y = load_wine(return_X_y=True, as_frame=True)
    # As text these sort otherwise than the numbers that the library takes them for.
    X, new_X, y, new_y = train_test_split(X, y.map({0: "10", 1: "9", 2: "100"}), random_state=0)
    classifier = lamina.Classifier(device=device, n_jobs=1).fit(X, y)
    assert classifier.classes_.tolist() == ["10", "100", "9"]
    assert classifier.score(new_X, new_y) > 0.9
    assert classifier.model_.predict(new_X)["prediction"].tolist() == classifier.predict(new_X).tolist()


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "category", "uint8", "string"])
def test_the_labels_of_a_series_keep_their_type(dtype):
    y = pd.Series([0, 1] * 15).astype(dtype)
    predicted = make(lamina.Classifier).fit(np.tile([[-1.0], [1.0]], (15, 1)), y).predict([[-1], [1]])
    assert repr(predicted.tolist()) == repr(y[:2].tolist())


def test_labels_that_the_library_would_merge_are_refused():
    with pytest.raises(lamina.InputError, match="label '1(.0)?'"):
        make(lamina.Classifier).fit(np.random.default_rng(0).random((30, 2)), ["1", "1.0", "2"] * 10)


def test_it_gives_the_model_of_the_runner(runner):
    X, y = load_wine(return_X_y=True, as_frame=True)
    X.assign(target=y).to_csv(runner.folder / "wine.csv", index=False)
    config = SMALL | {"train": {"epochs": 3, "precision": "fp64"}, "seed": 0}
    run = runner.train(config | {"data": {"train": "wine.csv", "target": "target"}})
    for form in (X, pl.from_pandas(X)):
        make(lamina.Classifier, config).fit(form, y).model_.save(runner.folder / "own.safetensors")
        assert (runner.folder / "own.safetensors").read_bytes() == run.model_bytes


def test_a_pipeline_is_searched_in_two_processes_and_pickled():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"town": random.choice(list("abcdef"), 200)})
    y = X["town"].map(ord) + random.normal(0, 0.1, 200)
    pipeline = make_pipeline(OneHotEncoder(), lamina.Regressor(device="cpu"))
    configs = [SMALL | {"optimizer": {"type": "Adam", "lr": lr}} for lr in (1e-6, 1e-2)]
    search = GridSearchCV(pipeline, {"regressor__config": configs}, cv=2, n_jobs=2).fit(X, y)
    assert search.best_index_ == 1 and search.best_score_ > 0.9
    assert (pickle.loads(pickle.dumps(search)).predict(X) == search.predict(X)).all()
    assert clone(search.best_estimator_)[-1].config == configs[1]


def test_weights_decide_between_rows_that_disagree():
    X, y = np.tile([[0.0], [0.0], [1.0], [1.0]], (50, 1)), np.tile([0.0, 10.0, 0.0, 10.0], 50)
    regressor = make(lamina.Regressor, SMALL | {"data": {"validation": "none"}})
    regressor.fit(X, y, sample_weight=np.tile([9, 1, 1, 9], 50))
    assert regressor.predict([[0], [1]]) == pytest.approx([1, 9], abs=0.5)


def test_a_validation_set_of_one_s_own_is_the_one_that_is_scored():
    X, y = make_friedman1(200, random_state=0)
    regressor = make(lamina.Regressor).fit(X[:150], y[:150], X_val=X[150:], y_val=y[150:])
    assert regressor.model_.summary["rows"]["train"] == 150
    assert regressor.model_.summary["validation"]["r2"] == pytest.approx(regressor.score(X[150:], y[150:]), abs=1e-5)


def test_one_row_is_predicted_and_warned_of_as_in_a_table():
    X, y = make_friedman1(200, random_state=0)
    X[:, 1] = 7
    regressor = make(lamina.Regressor).fit(X, y)
    assert "x1" not in regressor.model_.inputs
    assert [regressor.predict(row[np.newaxis])[0] for row in X[:20]] == pytest.approx(regressor.predict(X[:20]), 1e-5)
    X[0, 2] = np.nan
    with pytest.warns(lamina.LaminaWarning, match="'x2' is empty"):
        regressor.predict(X[:1])
    X[0, 2] = np.inf
    with pytest.raises(lamina.InputError, match="'x2' holds inf"):
        regressor.predict(X[:1])


def test_wrong_columns_are_named():
    X, y = load_wine(return_X_y=True, as_frame=True)
    classifier = make(lamina.Classifier).fit(X, y)
    with pytest.raises(ValueError, match="now missing:\n- ash"):
        classifier.predict(X.drop(columns="ash"))
    with pytest.raises(lamina.InputError, match="Two columns are named 'hue'"):
        classifier.fit(X.rename(columns={"ash": "hue"}), y)


@pytest.mark.parametrize("kind", [lamina.Classifier, lamina.Regressor])
def test_over_a_million_training_rows_are_scored_in_pieces_to_the_same_figures(kind):
    random = np.random.default_rng(0)
    X = random.normal(size=(1_000_001, 2)).astype(np.float32)
    y = X + random.normal(size=X.shape)
    y, metric = (y.argmax(axis=1), "accuracy") if kind is lamina.Classifier else (y, "r2")
    estimator = make(kind, {"model": ["Linear"], "train": {"epochs": 1}}).fit(X, y, X_val=X, y_val=y)
    summary = estimator.model_.summary
    assert summary["train"][metric] == pytest.approx(summary["validation"][metric], abs=1e-5)
    assert summary["train"]["loss"] == pytest.approx(summary["validation"]["loss"])
    assert summary["baseline"]["train"] == pytest.approx(summary["baseline"]["validation"], abs=1e-9)


def test_missing_labels_are_named():
    labels = pd.Series(["a", None, "b", None] * 10)
    with pytest.raises(lamina.InputError, match="y: 20 of the labels are NaN or missing"):
        make(lamina.Classifier).fit(np.ones((40, 2)), labels)
