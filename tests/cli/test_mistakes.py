"""The slips of a first day. Each must get a message that says what to do."""

import pytest

DATA = "data: {train: houses.csv, target: price}\n"
QUICK = DATA + "train: {epochs: 1}\n"


def write_houses(runner, **columns):
    columns = {"area": lambda i: 30 + i % 17, "rooms": lambda i: i % 5, "price": lambda i: 1000 + 37 * i} | columns
    rows = [",".join(str(cell(i)) for cell in columns.values()) for i in range(60)]
    runner.write("houses.csv", "\n".join([",".join(columns), *rows]))


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        ("data:\ntrain: houses.csv\ntarget: price\n", "It belongs under 'data', as data.target."),
        (DATA + "epochs: 3\n", "It belongs under 'train', as train.epochs."),
        (DATA + "train: {lr: 0.1}\n", "It belongs under 'optimizer', as optimizer.lr."),
        (DATA + "train: {folds: 5}\n", "It belongs under 'sweep', as sweep.folds."),
        (DATA + "train: {seed: 1}\n", "It belongs at the top level."),
        ("data:\n  train:houses.csv\n  target:price\n", "Put a space after each colon."),
        ("data: {train:houses.csv, target:price}\n", "Put a space after each colon."),
        ("data:\n  train: houses.csv\n   target: price\n", "Indent the keys of one section alike"),
        ("data: {train: houses.csv, target: price\n", "A bracket before this place is not closed"),
        ("data: houses.csv\n", "Write it as {train: ...}."),
        ("data: {train: houses.csv, target: price, test: 20%}\n", "such as 0.2 for 20%"),
        ("data:\n  train: houses.csv\n  target: price\n  ignore: area, rooms\n", "goes in square brackets"),
        ("data: {train: houses.csv, target: price, time: [area, rooms]}\n", "data.time takes one column"),
        ("data: {train: houses.csv, target: price, time: area, test: {from: 2024-01-01}}\n", "data.time holds numbers"),
        (DATA + "model:\n  -ReLU\n  -Linear\n", "a dash and a space"),
        (DATA + "model: [Dense]\n", "Did you mean 'Linear'?"),
        (DATA + "model: [Swish, Linear]\n", "name its library under 'plugins'"),
        (DATA + "optimizer: {type: Adam, learning_rate: 0.1}\n", "Did you mean 'lr'?"),
        (DATA + "plugins: [swish/swish.so]\n", "run make in its folder"),
        (DATA + "plugins: [swish/swish.cpp]\n", "Name the .so file"),
        (DATA + "plugins: [swish]\n", "Name the .so file"),
        (DATA + "sweep: {space: {model.hidden.units: [8, 16]}}\n", "List the layers under 'model'"),
        (DATA + "sweep: {space: {optimizer: {lr: [0.1, 0.01]}}}\n", "as 'optimizer.lr'"),
    ],
)
def test_slips_in_a_config(runner, config, advice):
    write_houses(runner)
    runner.write("swish/swish.cpp", "")
    assert advice in runner.error("check", "--config", runner.write("houses.yaml", config))


def test_slips_on_the_command_line(runner):
    write_houses(runner)
    config = runner.write("config.yaml", QUICK)
    assert "need no command" in runner.error("train", "--config", config)
    assert "'--set train.batch_size=VALUE'" in runner.error("--config", config, "--batch-size", 8)
    assert "which Lamina did not write" in runner.error("--config", config, "--out", ".")
    model = runner.train(config, out="runs/houses").folder
    assert "holds no model" in runner.error("predict", "--model", "runs", "--input", "houses.csv")
    assert "a config, not a model" in runner.error("predict", "--model", config, "--input", "houses.csv")
    for command in ("predict", "evaluate"):
        error = runner.error(command, "--model", model, "--input", "houses.csv", "--output", "absent/rows.csv")
        assert "There is no folder 'absent'" in error
    assert "There is no folder 'absent'" in runner.error("export", "--model", model, "--onnx", "absent/houses.onnx")


def test_a_path_may_start_at_home(runner):
    write_houses(runner)
    config = runner.write("elsewhere/houses.yaml", QUICK.replace("houses.csv", "~/houses.csv"))
    run = runner.train(config, env={"HOME": str(runner.folder)})
    assert run.config["data"]["train"] == str(runner.folder.resolve() / "houses.csv")


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize(
    ("name", "cell", "warning"),
    [
        ("start", lambda i: f"{7 + i % 12}:{i:02}", "times without a date"),
        ("start", lambda i: ["9:05 AM", "1:30:15 pm", ""][i % 3], "times without a date"),
        ("SaleDate", lambda i: 45000 + i, "serial numbers of dates"),
        ("start", lambda i: 45000 + i * 3607 / 86400, "serial numbers of dates"),
        ("wage", lambda i: 45000 + i * 3.07, None),
        ("created_at", lambda i: 1_700_000_000_000 + 86_400_000 * (i % 9), "milliseconds since 1970"),
        ("zip_code", lambda i: f"9{1234 + i % 3}", "postal codes"),
        ("plot", lambda i: f"{100 + i} m2", "'m2' after each number"),
        ("screen", lambda i: ["4:3", "16:9"][i % 2], None),
        ("updates", lambda i: 45000 + i, None),
        ("day", lambda i: i % 7, None),
    ],
)
def test_a_column_that_is_not_what_it_seems_gets_a_warning(runner, streams, name, cell, warning):
    write_houses(runner, **{name: cell})
    config = runner.write("houses.yaml", QUICK)
    run = runner.train(config, f"data.chunk_rows={32 * streams}", env={"LAMINA_CACHE": str(runner.folder / "cache")})
    warnings = [line for line in run.stderr.splitlines() if line.startswith("Warning")]
    assert [name in line and warning in line for line in warnings] == ([True] if warning else [])
    assert "as an id" not in run.stderr


def test_prices_taken_for_classes_get_a_warning(runner):
    write_houses(runner)
    config = runner.write("houses.yaml", QUICK + "loss: CrossEntropy\n")
    assert "choose a regression loss" in runner("check", "--config", config).stderr
    assert "regression loss" not in runner("check", "--config", config, "--set", "data.task=classification").stderr
