"""`train.monitor` and the schedule Plateau."""

import numpy as np
import pytest
import samples
from sklearn.metrics import roc_auc_score

PLATEAU = "schedule={type: Plateau, patience: 1, factor: 0.5, threshold: 0.01}"


def overfitting(runner):
    config, columns = samples.classification(runner, ("no", "yes"), rows=300)
    samples.write_csv(runner.folder / "held_out.csv", {name: values[:120] for name, values in columns.items()})
    samples.write_csv(runner.folder / "labels.csv", {name: values[120:] for name, values in columns.items()})
    config["data"] |= {"validation": runner.folder / "held_out.csv", "test": None}
    return config | {"optimizer": {"type": "Adam", "lr": 0.2}, "train": {"epochs": 24, "batch_size": 16}}, columns


def test_the_monitored_metric_picks_the_epoch_and_ends_the_run(runner, device):
    config, columns = overfitting(runner)
    run = runner.train(config, "train.monitor=validation.roc_auc", device=device)
    areas, losses = ([epoch["validation"][key] for epoch in run.epochs] for key in ("roc_auc", "loss"))
    assert run.summary["best_epoch"] == 1 + np.argmax(areas)
    assert device == "cuda" or np.argmax(areas) != np.argmin(losses)
    chances = runner.json("predict", "--model", run.folder, "--input", "held_out.csv")["columns"]["p_yes"]
    assert max(areas) == pytest.approx(roc_auc_score(columns["label"][:120], chances), abs=1e-3)

    stopped = runner.train(config, "train.monitor=validation.roc_auc", "train.patience=3", device=device)
    assert len(stopped.epochs) == next(end for end in range(1, 24) if end - 1 - np.argmax(areas[:end]) == 3)


def test_a_monitored_metric_follows_the_threshold(runner):
    run = runner.train(overfitting(runner)[0], "train.monitor=validation.f1", "threshold=0.9", "calibrate=true")
    assert run.summary["validation"]["f1"] == max(epoch["validation"]["f1"] for epoch in run.epochs)


@pytest.mark.parametrize("settings", [[], ["train.monitor=validation.accuracy"], ["train.validate_every=2"]])
def test_plateau_cuts_the_rate_alike_when_resumed_and_in_a_sweep(runner, settings):
    config, _ = overfitting(runner)
    whole = runner.train(config, PLATEAU, *settings)
    rates = [epoch["lr"] for epoch in whole.epochs]
    assert set(np.divide(rates[1:], rates[:-1])) == {1, 0.5}
    runner.train(config, PLATEAU, *settings, "train.epochs=11", out="run")
    resumed = runner.train(config, PLATEAU, *settings, out="run", resume=True)
    assert [(epoch["lr"], epoch["train"]) for epoch in resumed.epochs] == [(e["lr"], e["train"]) for e in whole.epochs]
    swept = runner.train(config, PLATEAU, *settings, "sweep.space={optimizer.lr: [1e-9, 0.2]}")
    assert [epoch["lr"] for epoch in swept.epochs] == rates


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["train.monitor=roc_auc"], "Did you mean 'validation.roc_auc'?"),
        (["train.monitor=test.f1"], "Did you mean 'validation.f1'?"),
        (["train.monitor=validation.f1", "data.validation=0"], "needs validation rows"),
        (["train.monitor=validation.roc_auc", "data.validation=alike.csv"], "leave roc_auc undefined"),
        (["schedule=Plateau", "data.validation=0"], "Plateau watches the validation rows"),
        (["schedule=Plateau", "train.refit=true"], "does not go with train.refit"),
    ],
)
def test_what_cannot_be_watched_is_refused(runner, settings, message):
    runner.write("alike.csv", "a,b,c,label\n0,0,1,no\n1,0,0,no\n")
    error = runner.error(*runner.training(overfitting(runner)[0], *settings, out="run"))
    assert message in error
    assert settings[0] in error
