import copy
import os
import pty

import numpy as np
import pytest
import samples
from sklearn.metrics import log_loss
from support import CONFIGS, Run, read_csv

SMALL = [
    {"type": "Linear", "units": 16, "name": "hidden"},
    "ReLU",
    {"type": "Dropout", "p": 0.1, "name": "drop"},
    "Linear",
]
RATES = {"optimizer.lr": {"log_uniform": [1e-3, 1e-1]}}


def regression(runner, **sweep):
    config, columns = samples.regression(runner)
    return config | {"model": copy.deepcopy(SMALL), "sweep": sweep}, columns


def members(run):
    """The weights of each member of the saved ensemble, by its trial and seed."""
    weights = run.weights
    return {
        (member["trial"], member["seed"]): {
            name.removeprefix(f"members.{m}."): value
            for name, value in weights.items()
            if name.startswith(f"members.{m}.")
        }
        for m, member in enumerate(run.summary["sweep"]["members"])
    }


def alone(runner, config, row, keys, device):
    settings = ["sweep=null", "data.split_seed=0", f"seed={row['seed']}", *(f"{key}={row[key]}" for key in keys)]
    return runner.train(config, *settings, device=device)


def predictions(runner, model, file, column="prediction"):
    output = runner.folder / "predictions.csv"
    runner("predict", "--model", model, "--input", file, "--output", output, "--device", "cpu")
    return np.array([float(row[column]) for row in read_csv(output)])


@pytest.mark.parametrize("prune", ["none", "halving"])
def test_a_trial_ends_as_it_would_alone_even_beside_one_that_diverges(runner, device, prune):
    space = {"model.drop.p": [0.1, 0.4], "train.patience": [1, 50], "optimizer.lr": [0.02, 1e30, 0.1]}
    config, _ = regression(runner, space=space, seeds=2, ensemble=16 if prune == "none" else 4, prune=prune)
    config |= {"optimizer": {"type": "SGD", "momentum": 0.9}, "schedule": "Cosine"}
    config["train"] |= {"precision": "fp64", "epochs": 12}
    run = runner.train(config, device=device)
    assert run.summary["sweep"]["groups"] < 12
    for row in run.trials:
        assert (row["status"] == "failed") == (float(row["optimizer.lr"]) > 1) == ("diverged" in row["error"])
    assert len({row["epochs"] for row in run.trials if not row["error"]}) > 1

    rows = {(int(row["trial"]), int(row["seed"])): row for row in run.trials}
    for key, weights in list(members(run).items())[:: 3 if prune == "none" else 1]:
        single = alone(runner, config, rows[key], space, device)
        assert weights.keys() == single.weights.keys()
        for name, expected in single.weights.items():
            np.testing.assert_allclose(weights[name], expected, rtol=0, atol=1e-9)
        assert float(rows[key]["test.rmse"]) == pytest.approx(single.summary["test"]["rmse"], rel=1e-9)
        assert int(rows[key]["best_epoch"]) == single.summary["best_epoch"]


def test_in_bf16_one_step_agrees_and_no_trial_touches_a_bit_of_another(runner, device):
    # Enough trials to fill a GPU, which then picks other kernels than for a lone run.
    rates = [trial / 2000 for trial in range(140 if device == "cuda" else 8)]
    config, _ = regression(runner, space={"optimizer.lr": rates}, ensemble=len(rates))
    config["model"] = [{"type": "Linear", "units": 128}, "Tanh", {"type": "Linear", "units": 128}, *SMALL[1:]]
    config["optimizer"] = {"type": "SGD"}
    config["train"] = {"precision": "bf16", "epochs": 1, "batch_size": 140}
    run = runner.train(config, device=device)
    swept = members(run)
    for trial in (3, len(rates) - 1):
        single = alone(runner, config, run.trials[trial], ["optimizer.lr"], device)
        assert single.summary["steps"] == 1
        for name, expected in single.weights.items():
            step = np.abs(expected - swept[0, 0][name]).max()
            assert step > 0
            np.testing.assert_allclose(swept[trial, 0][name], expected, rtol=0, atol=0.01 * step)

    config["train"] |= {"epochs": 3, "batch_size": 32}
    calm = members(runner.train(config, device=device))
    wild = members(runner.train(config, "sweep.space.optimizer.lr.1=1e30", device=device))
    assert calm.keys() - wild.keys() == {(1, 0)}
    for key, weights in wild.items():
        assert all(value.tobytes() == calm[key][name].tobytes() for name, value in weights.items())


def test_the_sample_sweep_writes_every_file_and_its_configs_repeat_it(runner, device):
    quick = ["sweep.trials=6", "train.epochs=4", "sweep.ensemble=1", "train.precision=fp64"]
    run = runner.train(CONFIGS / "sweep.yaml", *quick, device=device)
    best = min(run.trials, key=lambda row: float(row["validation.log_loss"]))
    assert run.summary["sweep"]["best"]["trial"] == int(best["trial"])
    assert run.summary["validation"]["log_loss"] == pytest.approx(float(best["validation.log_loss"]))
    assert run.summary["test"]["accuracy"] > 0.85
    assert run.summary["us_per_step"] > 0
    assert len(run.epochs) == 4
    report = (run.folder / "report.html").read_text()
    assert all(key in report for key in run.config["sweep"]["space"])
    assert report.count("<svg") >= 7

    winner = runner.train(run.folder / "best.yaml", device=device)
    for name, expected in winner.weights.items():
        np.testing.assert_allclose(run.weights[name], expected, rtol=0, atol=1e-9)
    again = runner.train(run.folder / "config.yaml", device=device)
    assert again.trials == run.trials
    assert again.config == run.config


@pytest.mark.parametrize("effort", ["quick", "normal"])
def test_automatic_choices_follow_the_swept_keys_and_the_saved_config_repeats_them(runner, effort):
    config = {"data": samples.regression(runner)[0]["data"], "sweep": {"space": {"train.epochs": [2, 30]}}}
    config["effort"] = effort
    run = runner.train(config)
    # The optimizer follows the epochs here, and the embedded model's is not that of a listed model.
    assert ("model" in run.config) == (effort == "quick")
    assert runner.train(run.folder / "config.yaml").trials == run.trials
    for row in run.trials:
        single = alone(runner, config, row, ["train.epochs"], "cpu")
        assert float(row["validation.rmse"]) == single.summary["validation"]["rmse"]


def test_components_are_chosen_before_the_keys_within_them_and_invalid_trials_fail_alone(runner):
    deep = [*SMALL[:2], {"type": "Linear", "units": 4}, "Tanh", "Linear"]
    space = {"model.hidden.units": [0, 5], "optimizer.type": ["SGD", "Adam"], "model": [SMALL, deep]}
    run = runner.train(regression(runner, space=space, ensemble=4)[0])
    assert [row["status"] for row in run.trials] == ["failed"] * 4 + ["finished"] * 4
    assert [row["optimizer.type"] for row in run.trials] == ["SGD", "SGD", "Adam", "Adam"] * 2
    assert "units" in run.trials[0]["error"]
    assert run.stderr.index("Some values of 'model.hidden.units'") < run.stderr.index("Sweeping")
    assert "4 of 8 models failed" in run.stderr
    assert {weights["hidden.weight"].shape for weights in members(run).values()} == {(5, 3)}
    assert {len(weights) for weights in members(run).values()} == {4, 6}


def test_a_model_too_large_for_the_device_fails_alone(runner, device):
    huge = [{"type": "Linear", "units": 40_000}] * 60 + ["Linear"]
    run = runner.train(regression(runner, space={"model": [huge, SMALL]})[0], device=device)
    assert [row["status"] for row in run.trials] == ["failed", "finished"]
    assert "bytes" in run.trials[0]["error"]


def test_pretraining_that_diverges_fails_alone_even_in_a_group_of_one(runner):
    config, _ = regression(runner, space={"pretrain.lr": [1e30, 0.01]})
    config["model"][1] = "Sigmoid"
    run = runner.train(config | {"pretrain": {"epochs": 2, "visible": "gaussian"}})
    assert run.summary["sweep"]["groups"] == 2
    assert [row["status"] for row in run.trials] == ["failed", "finished"]


def test_a_sweep_in_which_nothing_finishes_fails_and_keeps_its_table(runner):
    config, _ = regression(runner, space={"optimizer.lr": [1e30, 1e31]})
    config["optimizer"] = "SGD"
    assert "No trial finished" in runner.error(*runner.training(config, out="run"), code=1)
    assert [row["status"] for row in Run(runner.folder / "run").trials] == ["failed"] * 2


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ("{space: {optimizer.lrr: [0.1, 0.2]}}", "Did you mean 'lr'"),
        ("{space: {optimizer.lr: [0.1], model.hiden.units: [4]}}", "Did you mean 'hidden'"),
        ("{space: {model.9.units: [4]}}", "no item '9'"),
        ("{space: {trian.epochs: [4]}}", "Did you mean 'train'"),
        ("{space: {data.test: [0.1, 0.2]}}", "test rows"),
        ("{space: {data.split_seed: [1, 2]}}", "test rows"),
        ("{space: {data.skip_rows: [0], data.missing: [[], ['7']]}}", "test rows"),
        ("{space: {optimizer.lr: 0.1}}", "list of choices"),
        ("{space: {optimizer.lr: []}}", "at least one"),
        ("{space: {optimizer.lr: {loguniform: [1, 2]}}}", "Did you mean 'log_uniform'"),
        ("{space: {optimizer.lr: {log_uniform: [0, 2]}}}", "above 0"),
        ("{space: {optimizer.lr: {uniform: [2, 1]}}}", "lower end"),
        ("{space: {train.epochs: {int_uniform: [1, 2.5]}}}", "whole number"),
        ("{space: {model.hidden.units: {uniform: [4, 64]}}}", "whole number"),
        ("{method: grid, space: {optimizer.lr: {uniform: [1, 2]}}}", "A grid cannot"),
        ("{method: grid, trials: 3, space: {optimizer.lr: [1]}}", "leave out 'trials'"),
        ("{trials: 3}", "sweep.seeds"),
        ("{seeds: 2, metric: test.rmse}", "test rows must not"),
        ("{seeds: 2, metric: validation.accuracy}", "no metric"),
        ("{seeds: 2, ensemble: 3}", "only 2"),
        ("{sedes: 2}", "Did you mean 'seeds'"),
    ],
)
def test_a_mistake_is_refused_with_its_place_before_any_training(runner, sweep, message):
    config, columns = regression(runner)
    del config["sweep"]
    columns["y"][:30] = 7
    samples.write_csv(config["data"]["train"], columns)
    file = runner.write("sweep.yaml", runner.write("base.yaml", config).read_text() + f"sweep: {sweep}\n")
    error = runner.error("--config", file, "--device", "cpu")
    assert message in error
    assert f"sweep.yaml:{len(file.read_text().splitlines())}:" in error
    assert not (runner.folder / "runs").exists()


def test_each_fold_has_its_own_preprocessing_and_predicts_only_rows_it_never_saw(runner, device):
    config, columns = regression(runner, trials=3, space=RATES, folds=4, ensemble=4)
    config["train"]["precision"] = "fp64"
    run = runner.train(config, device=device)
    held_out = read_csv(run.folder / "out_of_fold.csv")
    rows, folds, predicted = (np.array([float(row[key]) for row in held_out]) for key in ("row", "fold", "prediction"))
    rows = rows.astype(int)
    assert len(set(rows)) == len(rows) == 160
    errors = predicted - columns["y"][rows]
    assert run.summary["validation"]["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))

    best = run.summary["sweep"]["best"]
    scores = np.array([float(row["validation.rmse"]) for row in run.trials]).reshape(3, 4)
    assert (best["trial"], best["score"]) == (scores.mean(1).argmin(), pytest.approx(scores.mean(1).min()))
    for fold in range(4):
        assert np.sqrt(np.mean(errors[folds == fold] ** 2)) == pytest.approx(scores[best["trial"], fold])
        # A plain run on files that hold this fold's rows must give the same predictions.
        train, validation = (
            samples.write_csv(runner.folder / name, {key: values[chosen] for key, values in columns.items()})
            for name, chosen in (("train.csv", rows[folds != fold]), ("validation.csv", rows[folds == fold]))
        )
        files = [f"data.train={train}", f"data.validation={validation}", "data.test=null"]
        single = runner.train(run.folder / "best.yaml", *files, device=device)
        np.testing.assert_allclose(predictions(runner, single.folder, validation), predicted[folds == fold], rtol=1e-9)


def test_an_ensemble_of_unlike_models_predicts_their_mean_and_exports(runner):
    import onnxruntime

    config, columns = samples.classification(runner)
    config["data"]["test"] = file = samples.classification(runner, name="test.csv", rows=50)[0]["data"]["train"]
    space = {"model.0.units": [4, 9], "data.normalize": ["Standard", "Quantile"], "data.ignore": [["a"], []]}
    config["sweep"] = {"space": space, "ensemble": 8}
    run = runner.train(config)
    singles = [alone(runner, config, row, space, "cpu").folder for row in run.trials]
    mean = np.mean([predictions(runner, folder, file, "p_dog") for folder in singles], axis=0)
    np.testing.assert_allclose(predictions(runner, run.folder, file, "p_dog"), mean, atol=1e-6)

    test = read_csv(file)
    shares = np.stack([predictions(runner, run.folder, file, f"p_{name}") for name in ("cat", "dog", "eel")], axis=1)
    expected = log_loss([row["label"] for row in test], shares.astype(np.float32))
    assert run.summary["test"]["log_loss"] == pytest.approx(expected, rel=1e-5)
    evaluated = runner.json("evaluate", "--model", run.folder, "--input", file, "--device", "cpu")
    assert evaluated["loss"] == pytest.approx(run.summary["test"]["loss"])

    runner("export", "--model", run.folder, "--onnx", "model.onnx")
    session = onnxruntime.InferenceSession(runner.folder / "model.onnx")
    inputs = np.array([[row[name] for name in "abc"] for row in test], dtype=np.float32)
    outputs = session.run(None, {session.get_inputs()[0].name: inputs})
    np.testing.assert_allclose(next(o for o in outputs if o.shape == shares.shape), shares, atol=1e-5)


def test_the_test_rows_have_no_part_in_any_choice(runner):
    config, columns = regression(runner, method="tpe", trials=27, space=RATES, prune="halving", ensemble=2)
    runs = []
    for sign in (1, -1):
        config["data"]["test"] = samples.write_csv(runner.folder / "test.csv", columns | {"y": sign * columns["y"]})
        runs.append(runner.train(config))
    assert runs[0].model_bytes == runs[1].model_bytes
    assert [row["optimizer.lr"] for row in runs[0].trials] == [row["optimizer.lr"] for row in runs[1].trials]
    assert runs[0].summary["test"] != runs[1].summary["test"]


@pytest.mark.parametrize(("metric", "sign"), [("validation.mae", 1), ("validation.r2", -1)])
def test_halving_keeps_the_best_third_twice(runner, metric, sign):
    config, _ = regression(runner, trials=27, space=RATES, metric=metric)
    config["train"]["epochs"] = 18
    survivors = set(range(27))
    halved = runner.train(config, "sweep.prune=halving")
    for epochs in (2, 6):
        # The rate is constant, so a shorter sweep shows how each trial stood at that epoch.
        short = runner.train(config, f"train.epochs={epochs}").trials
        ranked = sorted(survivors, key=lambda trial: sign * float(short[trial][metric]))
        survivors = set(ranked[: len(ranked) // 3])
        for trial in set(ranked) - survivors:
            assert halved.trials[trial] == short[trial] | {"status": "pruned"}
    assert {int(row["trial"]) for row in halved.trials if row["status"] == "finished"} == survivors
    assert halved.summary["sweep"]["best"]["trial"] in survivors


def test_no_result_depends_on_the_threads(runner):
    space = RATES | {"model.hidden.units": {"int_uniform": [2, 6]}}
    config, _ = regression(runner, method="tpe", trials=27, space=space, prune="halving", ensemble=3)
    one, five = (runner.train(config, env={"LAMINA_THREADS": threads}) for threads in ("1", "5"))
    assert one.trials == five.trials
    assert one.model_bytes == five.model_bytes


def test_seeds_alone_are_a_sweep_even_without_validation_rows(runner):
    config, _ = regression(runner, seeds=3)
    run = runner.train(config, "seed=5", "data.validation=0")
    assert [(row["trial"], row["seed"]) for row in run.trials] == [("0", "5"), ("0", "6"), ("0", "7")]
    mean = np.mean([float(row["test.rmse"]) for row in run.trials])
    assert run.summary["sweep"]["best"]["metrics"]["test.rmse"] == pytest.approx(mean)
    assert run.summary["train"]["rmse"] == pytest.approx(min(float(row["train.rmse"]) for row in run.trials))
    config["sweep"] = {"space": RATES}
    assert "needs validation rows" in runner.error(*runner.training(config, "data.validation=0", out="refused"))


def test_check_and_bench_take_a_sweep(runner, device):
    config, _ = regression(runner, space={"optimizer.lr": [1e-3, 2e-3, 3e-3], "model.hidden.units": [4, 8]})
    arguments = ["--config", runner.write("sweep.yaml", config), "--device", device]
    assert "6 trials by grid search" in runner("check", *arguments).stdout
    timing = runner.json("bench", *arguments)
    assert (timing["models"], timing["groups"]) == (6, 2)


def test_a_terminal_shows_the_leaderboard(runner):
    config, _ = regression(runner, trials=10_000, space=RATES)
    config["train"]["epochs"] = 300
    screen, terminal = pty.openpty()
    with runner.start(*runner.training(config, out="run"), stderr=terminal, env={"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        try:
            while b"trial  validation.rmse  optimizer.lr" not in shown or b"\x1b[A" not in shown:
                shown += os.read(screen, 4096)
        finally:
            process.kill()
            os.close(screen)
    assert b"of 10,000 models done" in shown
