"""Keys that a sweep or a portfolio treats specially, and what `bench` and `compare` make of less usual configs."""

import pytest
import samples

TWO_LOSSES = {
    "model": [
        {"type": "Linear", "units": 4, "name": "hidden"},
        {"type": "Linear", "name": "first"},
        {"type": "Linear", "name": "second", "from": "hidden"},
    ],
    "loss": [{"type": "MSE", "output": "first", "target": "y"}, {"type": "MSE", "output": "second", "target": "c"}],
}


def two_losses(runner):
    config, _ = samples.regression(runner)
    return config | TWO_LOSSES | {"data": config["data"] | {"target": ["y", "c"]}}


@pytest.mark.parametrize(
    "setting",
    ["seed=0", "threshold=f1", "schedule=Plateau", "train.refit=true", "train.monitor=validation.accuracy"],
)
def test_bench_times_a_config_that_needs_validation_rows(runner, setting):
    runner.write("rows.csv", "x,kind\n" + "".join(f"{i / 200},{'pq'[i % 2]}\n" for i in range(200)))
    # The automatic classifier is calibrated, so it needs them without any further key.
    config = runner.write("config.yaml", {"data": {"train": "rows.csv", "target": "kind"}})
    timing = runner.json("bench", "--config", config, "--device=cpu", f"--set={setting}")
    assert timing["models"] == 1
    assert timing["us_per_step"] > 0


def test_the_table_of_trials_has_the_seeds_that_a_portfolio_sets(runner):
    config, _ = samples.regression(runner)
    run = runner.train(config | {"seed": 1, "sweep": {"portfolio": [{"seed": 5}, {"seed": 9}, {}], "seeds": 2}})
    assert [int(row["seed"]) for row in run.trials] == [5, 6, 9, 10, 1, 2]


def test_a_path_in_a_portfolio_is_relative_to_the_config(runner):
    config, _ = samples.regression(runner)
    earlier = runner.train(config, out="project/earlier")
    sweep = {"portfolio": [{"train.init_from": "earlier"}, {"optimizer.lr": 0.1}]}
    run = runner.train(runner.write("project/sweep.yaml", config | {"sweep": sweep}))
    assert [row["status"] for row in run.trials] == ["finished", "finished"]
    assert run.config["sweep"]["portfolio"][0] == {"train.init_from": str(earlier.folder.resolve())}


@pytest.mark.parametrize("choices", [[True, False], [False, True]])
def test_a_swept_refit_is_refused(runner, choices):
    config, _ = samples.regression(runner)
    arguments = runner.training(config | {"sweep": {"space": {"train.refit": choices}}}, out="run")
    assert "'train.refit' cannot be swept. A sweep does not refit." in runner.error(*arguments)


def test_swept_losses_with_different_outputs_are_refused_for_that_reason(runner):
    config = two_losses(runner) | {"sweep": {"space": {"loss.0.type": ["MSE", "Quantile"]}}}
    message = runner.error(*runner.training(config, out="run"))
    assert "'loss.0.type' cannot be swept. With a list of losses, all trials must have the same outputs" in message


def test_only_the_table_of_the_total_loss_has_rows_for_the_folds(runner):
    printed = runner(*runner.training(two_losses(runner) | {"sweep": {"folds": 2}}, out="run")).stdout
    (line,) = (line for line in printed.splitlines() if line.startswith("mean of 2 folds"))
    assert float(line.split()[-1]) > 0


def test_compare_names_the_options_of_a_changed_component(runner):
    config, _ = samples.regression(runner)
    other = config | {"model": ["Linear"], "optimizer": {"type": "SGD", "lr": 0.001}}
    printed = runner("compare", runner.train(config).folder, runner.train(other).folder).stdout
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    model = lines.index("model Linear (units: 16, bias: true) Linear (units: 1, bias: true)")
    assert lines[model + 1].startswith("ReLU")
    assert lines[model + 2] == "Linear (units: 1, bias: true)"
    assert "Adam (lr: 0.01, " in lines[model + 3]
    assert "SGD (lr: 0.001, " in lines[model + 3]
