"""The positive class, thresholds, calibration, intervals, folds and `compare`."""

import json
import shutil

import lamina
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import samples
from sklearn import metrics
from support import ROOT, read_csv

NETWORK = {
    "model": [{"type": "Linear", "units": 16}, "ReLU", "Linear"],
    "optimizer": {"type": "Adam", "lr": 0.02},
    "train": {"epochs": 10, "batch_size": 64},
}
ENSEMBLE = ["sweep.folds=3", "sweep.ensemble=3"]


def payments(seed, rows, classes=("fraud", "legit")):
    """Few distinct inputs, so that many probabilities tie. The first class is rare."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.integers(0, 5, (rows, 2)), columns=["a", "b"])
    is_rare = random.random(rows) < 1 / (1 + np.exp(6 - frame.a - 0.5 * frame.b))
    return frame.assign(label=np.where(is_rare, classes[0], random.choice(classes[1:], rows)))


def prices(seed, rows):
    """The noise grows with a column that does not move the mean."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(0, 1, (rows, 3)), columns=["size", "risk", "other"])
    return frame.assign(price=20 + 10 * frame["size"] + np.exp(2 * frame.risk) * random.normal(size=rows) / 2)


def config_of(runner, make, target, **data):
    files = {part: runner.folder / f"{part}.csv" for part in ("train", "validation", "test")}
    for seed, path in enumerate(files.values()):
        make(seed, 1500).to_csv(path, index=False)
    return NETWORK | {"data": files | {"target": target} | data}


def predict(runner, run, file, *flags):
    return pd.DataFrame(runner.json("predict", "--model", run.folder, "--input", file, *flags)["columns"])


def scores_of(truth, predicted, positive):
    actual, flagged = truth == positive, predicted.prediction == positive
    return {
        "accuracy": metrics.accuracy_score(truth, predicted.prediction),
        "f1": metrics.f1_score(actual, flagged),
        "precision": metrics.precision_score(actual, flagged, zero_division=0),
        "recall": metrics.recall_score(actual, flagged),
        "pr_auc": metrics.average_precision_score(actual, predicted[f"p_{positive}"]),
    }


@pytest.mark.parametrize("classes", [("fraud", "legit"), ("fraud", "legit", "refund")])
@pytest.mark.parametrize("settings", [[], ["threshold=0.2"], ["threshold=f1", "calibrate=true", *ENSEMBLE]])
def test_metrics_predictions_and_the_graph_follow_the_positive_class(runner, classes, settings):
    config = config_of(runner, lambda seed, rows: payments(seed, rows, classes), "label", positive="fraud")
    run = runner.train(config, "train.precision=fp64", *settings)
    rows, predicted = pd.read_csv(runner.folder / "test.csv"), predict(runner, run, "test.csv")
    evaluated = runner.json("evaluate", "--model", run.folder, "--input", "test.csv")
    for name, value in scores_of(rows.label, predicted, "fraud").items():
        assert (run.summary["test"][name], evaluated[name]) == pytest.approx((value, value), abs=1e-9), name
    assert (evaluated["positive"], evaluated["threshold"]) == ("fraud", run.summary["threshold"])
    assert "The positive class is" not in run.stderr
    if not settings:
        return
    assert list(predicted.prediction == "fraud") == list(predicted.p_fraud >= run.summary["threshold"])
    runner("export", "--model", run.folder, "--onnx", "model.onnx")
    inputs = {"features": rows[["a", "b"]].to_numpy(np.float32)}
    probabilities, labels = onnxruntime.InferenceSession(runner.folder / "model.onnx").run(None, inputs)
    assert probabilities[:, 0] == pytest.approx(predicted.p_fraud, abs=1e-5)
    assert list(labels[:, 0]) == list(predicted.prediction)


def test_without_a_positive_class_the_metrics_are_means_over_the_classes(runner):
    config, columns = samples.classification(runner)
    run = runner.train(config, "train.precision=fp64")
    predicted, truth = predict(runner, run, "labels.csv"), columns["label"]
    evaluated = runner.json("evaluate", "--model", run.folder, "--input", "labels.csv")
    assert evaluated["precision"] == pytest.approx(
        metrics.precision_score(truth, predicted.prediction, average="macro")
    )
    assert evaluated["recall"] == pytest.approx(metrics.recall_score(truth, predicted.prediction, average="macro"))
    areas = [metrics.average_precision_score(truth == name, predicted[f"p_{name}"]) for name in set(truth)]
    assert evaluated["pr_auc"] == pytest.approx(np.mean(areas))
    assert "positive" not in evaluated


def test_every_table_names_a_positive_class_that_is_the_majority(runner):
    trained = runner(*runner.training(config_of(runner, payments, "label"), out="run"))
    for result in (trained, runner("evaluate", "--model", "run", "--input", "test.csv")):
        assert "about the positive class, 'legit'" in result.stdout
        assert "Warning: The positive class is 'legit'" in result.stderr
        assert "data.positive: fraud" in result.stderr
    assert "data.positive: fraud" in (runner.folder / "run/report.html").read_text()


@pytest.mark.parametrize(("labels", "given"), [((0, 1), "0"), (("no", "yes"), "no"), ((False, True), "false")])
def test_the_positive_class_may_be_a_number_or_a_boolean(runner, labels, given):
    config = config_of(runner, lambda seed, rows: payments(seed, rows, labels), "label")
    run = runner.train(config, f"data.positive={given}", "train.epochs=1")
    assert run.summary["positive"].lower() == given
    assert run.summary["baseline"]["test"]["pr_auc"] < 0.2


def test_a_finished_run_takes_a_threshold_that_is_the_best_on_validation(runner):
    config = config_of(runner, payments, "label")
    run = runner.train(config, out="run")
    weights = run.weights
    runner("--out", "run", "--resume", "--set", "threshold=f1", "--set", "data.positive=fraud")
    assert all(np.array_equal(weights[name], values) for name, values in run.weights.items())
    actual = pd.read_csv(runner.folder / "validation.csv").label == "fraud"
    chances = predict(runner, run, "validation.csv").p_fraud
    best = max(metrics.f1_score(actual, chances >= threshold) for threshold in set(chances))
    assert run.summary["validation"]["f1"] == pytest.approx(best)
    assert best > metrics.f1_score(actual, chances >= 0.5)


def test_a_sweep_scores_each_threshold(runner):
    config = config_of(runner, payments, "label", positive="fraud")
    sweep = {"metric": "validation.recall", "space": {"threshold": [0.6, 0.05]}}
    run = runner.train(config | {"sweep": sweep})
    high, low = (float(trial["validation.recall"]) for trial in run.trials)
    assert low > high + 0.3
    assert (run.summary["threshold"], run.summary["validation"]["recall"]) == pytest.approx((0.05, low))


@pytest.mark.parametrize("loss", ["CrossEntropy", "BinaryCrossEntropy"])
def test_class_weights_get_a_notice_and_calibration_undoes_them(runner, loss):
    config = config_of(runner, payments, "label", positive="fraud")
    config["loss"] = {"type": loss, "class_weights": "balanced"}
    rows = pd.read_csv(runner.folder / "test.csv")
    chances = 1 / (1 + np.exp(6 - rows.a - 0.5 * rows.b))
    shifted, calibrated = runner.train(config), runner.train(config, "calibrate=true")
    assert "Class weights shift the probabilities" in shifted.stderr
    assert "Class weights shift" not in calibrated.stderr
    assert np.abs(predict(runner, shifted, "test.csv").p_fraud - chances).mean() > 0.15
    predicted = predict(runner, calibrated, "test.csv").p_fraud
    assert np.abs(predicted - chances).mean() < 0.03
    runner("export", "--model", calibrated.folder, "--onnx", "model.onnx")
    inputs = {"features": rows[["a", "b"]].to_numpy(np.float32)}
    (probabilities,) = onnxruntime.InferenceSession(runner.folder / "model.onnx").run(None, inputs)
    assert probabilities[:, 0] == pytest.approx(predicted, abs=1e-5)


@pytest.mark.parametrize("sweep", [[], ENSEMBLE])
@pytest.mark.parametrize(
    ("make", "target", "settings"), [(payments, "label", ["threshold=f1", "calibrate=true"]), (prices, "price", [])]
)
def test_test_rows_influence_nothing_that_is_stored(runner, make, target, settings, sweep):
    config = config_of(runner, make, target)
    first = runner.train(config, *settings, *sweep)
    other = make(7, 300)
    other.assign(**{target: other[target].to_numpy()[::-1]}).to_csv(runner.folder / "test.csv", index=False)
    second = runner.train(config, *settings, *sweep)
    assert first.summary["test"]["loss"] != second.summary["test"]["loss"]
    assert first.model_bytes == second.model_bytes


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["data.positive=fruad"], "'fruad', which is not a class. Did you mean 'fraud'?"),
        (["data.positive=[fraud]"], "names one class"),
        (["threshold=30"], "above 0 and below 1"),
        (["threshold=recall"], "f1, balanced_accuracy or accuracy"),
        (["threshold=f1", "data.validation=0"], "needs validation rows with and without the class 'legit'"),
        (["threshold=0.3", "data.target=a"], "needs data.positive"),
        (["threshold=0.3", "data.target=a", "data.task=regression"], "needs one target of classes"),
        (["data.positive=1", "data.target=a", "data.task=regression"], "needs one target of classes"),
    ],
)
def test_wrong_decisions_are_refused(runner, settings, message):
    error = runner.error(*runner.training(config_of(runner, payments, "label"), *settings, out="run"))
    assert message in error
    assert settings[0] in error


@pytest.mark.parametrize("settings", [[], ENSEMBLE, ["train.refit=true"], ["data.chunk_rows=512"], ["loss=Quantile"]])
def test_intervals_cover_and_are_wider_where_the_noise_is(runner, settings):
    run = runner.train(config_of(runner, prices, "price"), *settings)
    rows = pd.read_csv(runner.folder / "test.csv")
    for share in (0.5, 0.8, 0.95):
        bounds = predict(runner, run, "test.csv", "--interval", share)
        # Both the held-out rows and these are samples.
        deviation = np.sqrt(2 * share * (1 - share) / len(rows))
        assert rows.price.between(bounds.lower, bounds.upper).mean() == pytest.approx(share, abs=3 * deviation)
    width = bounds.upper - bounds.lower
    assert width[rows.risk > 0.8].mean() > 3 * width[rows.risk < 0.2].mean()
    assert rows.price.between(bounds.lower, bounds.upper)[rows.risk > 0.8].mean() > 0.88


def test_each_of_several_targets_has_its_own_interval(runner):
    def make(seed, rows):
        frame = prices(seed, rows)
        return frame.assign(count=np.random.default_rng(seed).poisson(0.5, rows) * 1000)

    run = runner.train(config_of(runner, make, ["price", "count"]))
    rows, bounds = pd.read_csv(runner.folder / "test.csv"), predict(runner, run, "test.csv", "--interval", 0.8)
    assert list(bounds)[2:] == ["lower_price", "upper_price", "lower_count", "upper_count"]
    assert rows.price.between(bounds.lower_price, bounds.upper_price).mean() == pytest.approx(0.8, abs=0.04)
    assert bounds.lower_count.min() == 0
    assert bounds.upper_count.min() > 500


def test_an_interval_that_cannot_be_known_is_refused(runner):
    def error(run, file, share):
        return runner.error("predict", "--model", run.folder, "--input", file, "--interval", share)

    config, _ = samples.regression(runner)
    assert "20 held-out rows can show a share of at most 0.9047" in error(runner.train(config), "values.csv", 0.95)
    assert "without validation rows" in error(runner.train(config, "data.validation=0"), "values.csv", 0.8)
    assert "is for a regression" in error(runner.train(samples.classification(runner)[0]), "labels.csv", 0.8)


def test_the_coverage_of_quantiles_is_printed(runner):
    config = config_of(runner, prices, "price") | {"loss": {"type": "Quantile", "quantiles": [0.1, 0.5, 0.9]}}
    trained = runner(*runner.training(config, out="run"))
    bounds = pd.DataFrame(runner.json("predict", "--model", "run", "--input", "test.csv")["columns"])
    share = pd.read_csv(runner.folder / "test.csv").price.between(bounds["prediction_q0.1"], bounds["prediction_q0.9"])
    for result in (trained, runner("evaluate", "--model", "run", "--input", "test.csv")):
        assert f"Coverage: {share.mean():.1%} of the" in result.stdout
        assert "between q0.1 and q0.9, and 80% should" in result.stdout


def test_folds_give_their_mean_their_spread_and_the_truth(runner):
    config, columns = samples.classification(runner)
    printed = runner(*runner.training(config, "sweep.folds=4", "sweep.seeds=2", out="run")).stdout
    scores = pd.read_csv(runner.folder / "run/trials.csv").groupby("fold")["validation.accuracy"].mean()
    folds = json.loads((runner.folder / "run/summary.json").read_text())["folds"]
    assert (folds["mean"]["accuracy"], folds["spread"]["accuracy"]) == pytest.approx((scores.mean(), scores.std()))
    (line,) = (line for line in printed.splitlines() if line.startswith("mean of 4 folds"))
    assert f"{scores.mean():.4f}" in line
    held_out = read_csv(runner.folder / "run/out_of_fold.csv")
    assert [row["actual"] for row in held_out] == [columns["label"][int(row["row"])] for row in held_out]


def test_the_folds_are_scored_as_the_saved_model_decides(runner):
    config = config_of(runner, payments, "label", positive="fraud")
    config["loss"] = {"type": "CrossEntropy", "class_weights": "balanced"}
    run = runner.train(config, "calibrate=true", *ENSEMBLE)
    held_out = pd.read_csv(run.folder / "out_of_fold.csv")
    recalls = (held_out.prediction == "fraud")[held_out.actual == "fraud"].groupby(held_out.fold).mean()
    assert run.summary["folds"]["mean"]["recall"] == pytest.approx(recalls.mean())
    assert recalls.mean() < min(float(trial["validation.recall"]) for trial in run.trials) - 0.2


def test_tuning_on_few_rows_gets_a_warning_and_streaming_keeps_a_rare_class(runner):
    rows = payments(0, 40_000)
    rows = rows[(rows.label == "legit") | (np.arange(len(rows)) % 40 == 0)]
    rows.to_csv(runner.folder / "rare.csv", index=False)
    config = NETWORK | {"data": {"train": "rare.csv", "target": "label", "positive": "fraud"}, "threshold": "f1"}
    assert "The threshold is tuned on " in runner.train(config, "train.epochs=1").stderr
    streamed = runner.train(config, "train.epochs=1", "data.validation=0.5", "data.chunk_rows=4096")
    assert "The threshold is tuned on " not in streamed.stderr


def test_rare_categories_are_told_from_unseen_ones(runner):
    towns = ["Ash", "Elm"] * 40 + [f"hamlet {i // 2}" for i in range(20)]
    samples.write_csv(runner.folder / "towns.csv", {"town": towns, "x": np.sin(range(100)), "y": np.cos(range(100))})
    run = runner.train(NETWORK | {"data": {"train": "towns.csv", "target": "y", "max_categories": 2}})
    known = runner("predict", "--model", run.folder, "--input", "towns.csv").stderr
    assert "rare category 'hamlet 0'" in known
    assert "(20 such rows in all)" in known
    assert "unseen" not in known
    assert "Warning" not in known
    new = runner("predict", "--model", run.folder, "--input", runner.write("new.csv", "town,x\nOak,0\nhamlet 3,0\n"))
    assert "unseen category 'Oak', which counts as none of the model's (1 such row in all)" in new.stderr


def test_compare_shows_metrics_and_the_keys_that_differ(runner):
    config, _ = samples.regression(runner)
    runs = [runner.train(config), runner.train(config, "model.0.units=8"), runner.train(config, "optimizer.lr=0.1")]
    result = runner("compare", *(run.folder for run in runs), "--json")
    compared = json.loads(result.stdout)
    assert compared["differences"] == {"model.0.units": [16, 8, 16], "optimizer.lr": [0.01, 0.01, 0.1]}
    assert [run["metrics"]["rmse"] for run in compared["runs"]] == [run.summary["test"]["rmse"] for run in runs]
    assert not result.stderr

    shutil.copytree(ROOT / "tests/compatibility/1.0.0/sweep/finished", runner.folder / "old")
    assert "sweep" in runner("compare", runs[0].folder, "old").stdout
    assert (
        "differ in data.split_seed" in runner("compare", runs[0].folder, runner.train(config, "seed=1").folder).stderr
    )
    samples.regression(runner, rows=100)
    assert "differ in their number of rows" in runner("compare", runs[0].folder, runner.train(config).folder).stderr
    assert "holds no summary.json" in runner.error("compare", runs[0].folder, ".")


def test_python_decides_and_bounds_as_the_runner_does(runner):
    rows = payments(0, 1500)
    config = NETWORK | {"data": {"positive": "fraud"}, "threshold": 0.1}
    classifier = lamina.Classifier(config=config, device="cpu", n_jobs=1).fit(
        rows[["a", "b"]].to_numpy(float), rows.label
    )
    assert (classifier.model_.positive, classifier.model_.threshold) == ("fraud", 0.1)
    for some in (rows[["a", "b"]].to_numpy(float), np.array([[3.0, 3.0]])):
        flagged = classifier.predict_proba(some)[:, 0] >= 0.1
        assert flagged.any()
        assert list(classifier.predict(some) == "fraud") == list(flagged)

    run = runner.train(config_of(runner, prices, "price"))
    bounds = lamina.load(run.folder, device="cpu").predict(pd.read_csv(runner.folder / "test.csv"), interval=0.8)
    pd.testing.assert_frame_equal(bounds, predict(runner, run, "test.csv", "--interval", 0.8, "--device", "cpu"))
    with pytest.raises(lamina.InputError, match="above 0 and below 1"):
        lamina.load(run.folder).predict(runner.folder / "test.csv", interval=80)


@pytest.mark.parametrize("settings", [["data.chunk_rows=256"], ["data.chunk_rows=256", "sweep.seeds=2"], ENSEMBLE])
def test_sparse_rows_get_intervals_and_explanations(runner, settings):
    rows = prices(0, 1500)
    lines = (f"{row.price} 1:{row[1]} 2:{row.risk} {3 + row.Index % 40}:1\n" for row in rows.itertuples())
    runner.write("prices.svm", "".join(lines))
    run = runner.train(NETWORK | {"data": {"train": "prices.svm", "validation": 0.4}}, *settings)
    bounds = predict(runner, run, "prices.svm", "--interval", 0.8)
    assert rows.price.between(bounds.lower, bounds.upper).mean() == pytest.approx(0.82, abs=0.06)
    assert next(iter(runner.json("explain", "--model", run.folder, "--input", "prices.svm")["importance"])) == "1"
