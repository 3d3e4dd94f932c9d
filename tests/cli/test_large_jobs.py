"""Jobs that are large in one way stay small in the others."""

import gzip
import resource

import numpy as np
import pytest
import samples
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

SMALL = {"model": [{"type": "Linear", "units": 8}, "Tanh", "Linear"], "train": {"epochs": 1}}


def test_wide_one_hot_columns_are_held_to_the_budget(runner):
    rows = np.arange(12_000)
    table = samples.write_csv(runner.folder / "t.csv", {"u": [f"u{i % 2000}" for i in rows], "y": np.sin(rows)})
    config = runner.write("c.yaml", SMALL | {"data": {"train": table, "target": "y", "memory": "50MB"}})
    runner.environment["LAMINA_CACHE"] = str(runner.folder)
    check, wide = ["check", "--device=cpu", "--config", config], "--set=data.max_categories=2000"
    assert "streamed in chunks" in runner(*check, wide).stderr
    assert "streamed" not in runner(*check).stderr
    assert "streamed" not in runner(*check, wide, "--set=model.0=Embedding").stderr


def test_wide_one_hot_rows_are_scored_and_swept_in_little_memory(runner):
    rows = np.arange(30_000)
    columns = {"u": [f"u{i % 3000}" for i in rows], "v": np.cos(rows), "y": np.sin(rows % 3000) + np.cos(rows)}
    table = samples.write_csv(runner.folder / "t.csv", columns)
    data = {"train": table, "target": "y", "memory": "50MB", "max_categories": 3000, "validation": 0.2, "test": 0.2}
    runner.environment["LAMINA_CACHE"] = str(runner.folder)
    config = SMALL | {"data": data, "optimizer": {"type": "Adam", "lr": 0.02}}
    run = runner.train(config, preexec_fn=within(280))
    # The intervals are fitted to the excerpt of the validation rows, so they hold only if that is right.
    printed = runner("predict", "--model", run.folder, "--input", table, "--interval", 0.8).stdout
    _, lower, upper = np.loadtxt(printed.splitlines()[1:], delimiter=",", unpack=True)
    inside = (lower <= columns["y"]) & (columns["y"] <= upper)
    assert 0.78 < inside.mean() < 0.95
    assert np.mean(upper - lower) < 4 * run.summary["validation"]["rmse"]
    sweep = "sweep={space: {data.max_categories: [100, 3000]}, ensemble: greedy}"
    assert len(runner.train(config, "data.chunk_rows=500", sweep).trials) == 2
    assert "to stream them all" in runner.error(*runner.training(config, sweep, out="mixed"))


def test_a_gzip_file_of_several_members_is_judged_by_all(runner):
    member = gzip.compress(b"1.5,2.5,3.5\n4.5,5.5,6\n" * 100_000)
    table = runner.write("t.csv.gz", gzip.compress(b"a,b,y\n") + member * 40 + gzip.compress(b"1,2,3\n"))
    config = runner.write("c.yaml", SMALL | {"data": {"train": table, "target": "y", "memory": "50MB"}})
    assert "is gzipped. Unpack it" in runner.error("check", "--device=cpu", "--config", config)


def many_classes(runner, rows, classes):
    labels = np.arange(rows) % classes
    noise = np.random.default_rng(0).normal(size=rows)
    # Equal inputs would tie or not by the rounding at their place in a batch.
    columns = {"a": (labels / classes + noise / 4).round(6), "y": [f"c{label:04}" for label in labels]}
    return SMALL | {
        "data": {"train": samples.write_csv(runner.folder / "t.csv", columns), "target": "y", "validation": 0}
    }, labels


def test_many_classes_have_the_metrics_of_scikit_learn(runner):
    config, labels = many_classes(runner, 22_000, 200)
    config["data"] |= {"validation": config["data"]["train"]}
    run = runner.train(config | {"sweep": {"space": {"optimizer.lr": [0.01, 0.03]}, "ensemble": 2}})
    printed = runner("predict", "--model", run.folder, "--input", "t.csv", "--device=cpu").stdout
    scores = np.loadtxt(printed.splitlines()[1:], delimiter=",", usecols=range(1, 201))
    scores /= scores.sum(axis=1, keepdims=True)
    expected = {
        "accuracy": accuracy_score(labels, scores.argmax(1)),
        "log_loss": log_loss(labels, scores),
        "roc_auc": roc_auc_score(labels, scores, multi_class="ovr"),
    }
    assert {name: run.summary["train"][name] for name in expected} == pytest.approx(expected, abs=1e-5)
    baseline = run.summary["baseline"]["train"]
    assert (baseline["roc_auc"], baseline["log_loss"]) == pytest.approx((0.5, np.log(200)))
    assert np.sum(run.summary["train"]["confusion"]) == len(labels)
    assert (run.folder / "summary.json").stat().st_size < 2 * 3 * 200**2

    alone = runner.train(run.folder / "best.yaml").summary["train"]
    best = min(run.trials, key=lambda trial: float(trial["validation.loss"]))
    assert alone["loss"] == pytest.approx(alone["log_loss"]) == float(best["validation.loss"])


def within(megabytes):
    return lambda: resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))


def test_many_classes_fit_where_their_probabilities_would_not(runner):
    config, _ = many_classes(runner, 15_000, 2_000)
    assert runner.train(config, preexec_fn=within(400)).summary["train"]["roc_auc"] > 0.4


def test_the_largest_confusion_matrices_take_little_memory(runner):
    config, labels = many_classes(runner, 5_000, 1_000)
    run = runner.train(config, preexec_fn=within(250))
    assert np.sum(run.summary["train"]["confusion"], axis=1).tolist() == np.bincount(labels).tolist()


def test_many_classes_are_blended_over_folds_in_pieces(runner):
    config, labels = many_classes(runner, 22_000, 200)
    del config["data"]["validation"]
    run = runner.train(
        config | {"calibrate": True, "sweep": {"folds": 3, "ensemble": 3, "space": {"optimizer.lr": [0.03]}}}
    )
    table = np.loadtxt(run.folder / "out_of_fold.csv", delimiter=",", skiprows=1, usecols=[0, *range(3, 203)])
    rows, scores = table[:, 0].astype(int), table[:, 1:]
    assert rows.tolist() == list(range(len(labels)))
    expected = {"log_loss": log_loss(labels, scores), "roc_auc": roc_auc_score(labels, scores, multi_class="ovr")}
    assert {name: run.summary["validation"][name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert expected["roc_auc"] == pytest.approx(run.summary["folds"]["mean"]["roc_auc"], abs=0.02)
    assert run.summary["validation"]["loss"] == pytest.approx(run.summary["folds"]["mean"]["loss"], abs=1e-4)


def test_predictions_out_of_fold_are_written_in_pieces(runner):
    config, _ = many_classes(runner, 6_000, 1_200)
    del config["data"]["validation"]
    run = runner.train(config | {"sweep": {"folds": 4, "space": {"optimizer.lr": [0.03]}}}, preexec_fn=within(400))
    written = run.folder / "out_of_fold.csv"
    assert written.read_bytes().count(b"\n") == 6_001
    written.unlink()


def test_a_sweep_calibrates_many_classes_as_a_single_run_but_in_little_memory(runner):
    config, _ = many_classes(runner, 30_000, 1_200)
    config["data"]["validation"] = 0.5
    config["calibrate"] = True
    sweep = {"space": {"optimizer.lr": [0.03]}, "ensemble": "greedy"}
    run = runner.train(config | {"sweep": sweep}, preexec_fn=within(250))
    alone = runner.train(run.folder / "best.yaml", preexec_fn=within(250)).summary["validation"]
    assert run.summary["validation"]["log_loss"] == pytest.approx(alone["log_loss"], abs=1e-7)
    assert alone["log_loss"] < alone["loss"] - 1e-4
