"""Branches, shared parameters, a hidden layer's outputs and reconstruction. test_parity.py has PyTorch's results."""

import csv
import io

import lamina
import numpy as np
import onnxruntime
import pytest
import samples
import yaml
from safetensors.numpy import save_file
from support import CONFIGS, DIGITS
from test_export import assert_onnx_predicts_alike, messy_table

TOWERS = yaml.safe_load("""
- {type: Columns, names: [a, b]}
- {type: Linear, units: 6, name: first}
- {type: Tanh, name: left}
- {type: Columns, names: [c, a]}
- {type: Linear, share: first, name: second}
- {type: Tanh, name: right}
- {type: Multiply, from: [left, right], name: both}
- {type: Concat, from: [left, both, input], name: all}
- {type: Linear, name: out}
""")


def table_of(text):
    header, *rows = csv.reader(io.StringIO(text))
    return header, np.array(rows, float)


def layer_outputs(runner, run, name, table="values.csv"):
    return table_of(runner("predict", "--model", run.folder, "--input", table, "--layer", name).stdout)


@pytest.fixture
def towers(runner):
    config, columns = samples.regression(runner)
    config["data"] |= {"normalize": "None", "normalize_target": "None"}
    columns["b"] = columns["b"] / 10 - 10
    columns["y"] = columns["y"] / 50 - 20
    samples.write_csv(runner.folder / "values.csv", columns)
    return config | {"model": TOWERS}, columns


def test_each_layer_gives_what_its_weights_say(runner, towers):
    config, columns = towers
    run = runner.train(config)
    weights = run.weights
    assert np.array_equal(weights["second.weight"], weights["first.weight"])
    assert run.summary["parameters"] == (2 + 1) * 6 + 15 + 1

    left, right = (
        np.tanh(samples.matrix(columns, names) @ weights["first.weight"].T + weights["first.bias"])
        for names in ("ab", "ca")
    )
    joined = np.hstack([left, left * right, samples.matrix(columns)])
    for name, expected in {"right": right, "3": samples.matrix(columns, "ca"), "all": joined}.items():
        header, values = layer_outputs(runner, run, name)
        assert header == [f"{name}_{unit}" for unit in range(expected.shape[1])]
        np.testing.assert_allclose(values, expected, atol=1e-5)
    _, predictions = table_of(runner("predict", "--model", run.folder, "--input", "values.csv").stdout)
    np.testing.assert_allclose(predictions, joined @ weights["out.weight"].T + weights["out.bias"], atol=1e-5)


def test_a_graph_repeats_resumes_sweeps_and_exports(runner, towers):
    config = towers[0] | {"schedule": "Constant"}
    run = runner.train(config)
    assert runner.train(run.folder / "config.yaml").model_bytes == run.model_bytes
    runner.train(config, "train.epochs=2", out="resumed")
    assert runner.train(config, out="resumed", resume=True).model_bytes == run.model_bytes
    for trial in runner.train(config, "sweep.space={model.first.units: [3, 6], optimizer.lr: [0.01, 0.03]}").trials:
        alone = runner.train(config, *(f"{key}={trial[key]}" for key in ("model.first.units", "optimizer.lr")))
        assert float(trial["validation.rmse"]) == pytest.approx(alone.summary["validation"]["rmse"])
    assert_onnx_predicts_alike(runner, run, runner.folder / "values.csv")


def test_a_graph_can_end_at_a_hidden_layer(runner, towers):
    config, columns = towers
    run = runner.train(config)
    runner("export", "--model", run.folder, "--onnx", "right.onnx", "--layer", "right")
    session = onnxruntime.InferenceSession(runner.folder / "right.onnx", providers=["CPUExecutionProvider"])
    (values,) = session.run(None, {"features": samples.matrix(columns)})
    np.testing.assert_allclose(values, layer_outputs(runner, run, "right")[1], atol=1e-5)


def test_a_hidden_layer_of_a_classifier_is_not_decoded(runner):
    config, columns = samples.classification(runner)
    run = runner.train(config | {"calibrate": False, "loss": "CrossEntropy"})
    _, logits = layer_outputs(runner, run, "2", "labels.csv")
    printed = runner("predict", "--model", run.folder, "--input", "labels.csv").stdout
    probabilities = np.array([row[1:] for row in csv.reader(io.StringIO(printed))][1:], float)
    assert logits.min() < 0
    np.testing.assert_allclose(np.exp(logits) / np.exp(logits).sum(1, keepdims=True), probabilities, atol=1e-5)


def test_python_gives_a_hidden_layer_and_then_predictions_again(runner):
    run = runner.train(samples.classification(runner)[0])
    model = lamina.load(run.folder, device="cpu", n_jobs=1)
    hidden = model.predict(runner.folder / "labels.csv", layer=1)
    header, expected = layer_outputs(runner, run, "1", "labels.csv")
    np.testing.assert_allclose(np.column_stack([hidden[name] for name in header]), expected, rtol=1e-6)
    assert "p_cat" in model.predict(runner.folder / "labels.csv")
    with pytest.raises(lamina.InputError, match="'layer' is 'code', but the model has no such layer"):
        model.predict(runner.folder / "labels.csv", layer="code")


def test_a_wrong_layer_is_refused(runner, towers):
    run = runner.train(towers[0])
    predict = ["predict", "--input", "values.csv", "--model"]
    assert "Did you mean 'right'?" in runner.error(*predict, run.folder, "--layer", "rihgt")
    assert "does not go with --interval" in runner.error(*predict, run.folder, "--layer", "left", "--interval", "0.5")
    ensemble = runner.train(towers[0], "sweep={space: {seed: [1, 2]}, ensemble: 2}")
    assert "ensemble of 2" in runner.error(*predict, ensemble.folder, "--layer", "left")


def test_names_are_found_from_inside_blocks_and_copies(runner, towers):
    cross = "{type: Residual, layers: [{type: Linear, name: mix}, {type: Multiply, from: [mix, input]}]}"
    run = runner.train(towers[0], f"model=[{{type: Repeat, name: cross, times: 2, layers: [{cross}]}}, Linear]")
    x = first = samples.matrix(towers[1])
    for copy in range(2):
        weight, bias = (run.weights[f"cross.{copy}.0.layers.mix.{name}"] for name in ("weight", "bias"))
        x = first * (x @ weight.T + bias) + x
    np.testing.assert_allclose(layer_outputs(runner, run, "cross")[1], x, atol=1e-4)


def test_columns_take_all_that_is_made_of_a_column(runner):
    config, columns = samples.regression(runner)
    cities = np.resize(["Bern", "Oslo", "Rome"], 200)
    gaps = ["" if row % 7 == 0 else value for row, value in enumerate(columns["c"])]
    samples.write_csv(runner.folder / "values.csv", columns | {"c": gaps, "city": cities})
    run = runner.train(config, "model=[{type: Columns, names: [city, 2]}, Linear]")
    values = layer_outputs(runner, run, "0")[1]
    assert sorted(map(tuple, values[:3, :3])) == [(0, 0, 1), (0, 1, 0), (1, 0, 0)]
    assert np.array_equal(values[:, 4], np.arange(200) % 7 == 0)

    numbers = "{type: Columns, names: [a, city]}, {type: Linear, units: 2, name: numbers}"
    model = (
        f"model=[{numbers}, {{type: Columns, names: city}}, Embedding, {{type: Concat, from: [numbers, 3]}}, Linear]"
    )
    assert "indices of categories" in runner.error(*runner.training(config, model, out="wrong"))
    assert runner.train(config, model.replace("[a, city]", "a")).weights["3.weight"].shape[0] == 4


@pytest.mark.parametrize("first", ["Embedding", "Linear"])
def test_shared_weights_stand_for_the_same_categories(runner, first):
    config, columns = samples.regression(runner)
    teams = {
        "home": np.resize(list("ABC"), 200),
        "same": np.resize(list("CAB"), 200),
        "other": np.resize(list("BCD"), 200),
    }
    samples.write_csv(runner.folder / "values.csv", columns | teams)
    layer = {"type": first} | ({"units": 3} if first == "Linear" else {})

    def towers_of(away):
        left = [{"type": "Columns", "names": "home"}, layer | {"name": "left"}]
        right = [{"type": "Columns", "names": away}, layer | {"name": "right", "share": "left"}]
        return config | {"model": [*left, *right, {"type": "Multiply", "from": ["left", "right"]}, "Linear"]}

    run = runner.train(towers_of("same"))
    assert np.array_equal(layer_outputs(runner, run, "left")[1][0], layer_outputs(runner, run, "3")[1][1])
    assert "'other' and 'home' do not have the same" in runner.error(*runner.training(towers_of("other"), out="wrong"))


def test_starting_weights_need_not_hold_a_shared_tensor(runner, towers):
    config = towers[0]
    weights = runner.train(config).weights
    save_file(
        {name: values for name, values in weights.items() if "second" not in name}, runner.folder / "a.safetensors"
    )
    run = runner.train(config, "train.init_from=a.safetensors", "train.freeze=first")
    assert np.array_equal(run.weights["second.weight"], weights["first.weight"])
    assert "Warning" not in run.stderr
    save_file(weights | {"second.bias": weights["second.bias"] + 1}, runner.folder / "b.safetensors")
    assert "values of its own for 'second.bias'" in runner.train(config, "train.init_from=b.safetensors").stderr


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ("{type: Tanh, from: hiden}", "no earlier layer has that name. Did you mean 'hidden'?"),
        ("{type: Tanh, from: out}", "does not end before this layer"),
        ("{type: Tanh, from: me, name: me}", "does not end before this layer"),
        ("{type: Tanh, from: 7}", "no earlier layer has that name"),
        ("{type: Tanh, from: []}", "empty list"),
        ("{type: Tanh, from: [hidden, input]}", "takes one input"),
        ("{type: Add, from: hidden}", "needs a list"),
        ("Concat", "needs a list"),
        ("{type: Add, from: [hidden, input]}", "has 4 columns, and the model's input has 3"),
        ("{type: Columns, names: [a, bb]}", "no column 'bb'"),
        ("{type: Columns, names: y}", "is a target"),
        ("{type: Columns, names: [a, 0]}", "named twice"),
        ("{type: Columns, names: a, from: hidden}", "takes no `from`"),
        ("{type: Linear, units: 5, share: hidden}", "needs weight [5, 4], bias [5], but"),
        ("{type: Tanh, share: hidden}", "no parameters"),
        ("{type: LayerNorm, share: hidden}", "another type"),
        ("{type: Linear, share: input}", "no parameters"),
        ("{type: Residual, layers: [Linear], share: hidden}", "Give it to each of them"),
        ("{type: Repeat, times: 1, layers: [{type: Tanh, name: input}, {type: Tanh, from: input}]}", "Rename that"),
    ],
)
def test_a_wrong_graph_is_refused_at_its_line(runner, layer, message):
    samples.regression(runner)
    lines = ["data: {train: values.csv, target: y}", "model:", "- {type: Linear, units: 4, name: hidden}", f"- {layer}"]
    config = runner.write("graph.yaml", "\n".join([*lines, "- {type: Linear, name: out}"]))
    error = runner.error("check", "--config", config)
    assert "graph.yaml:4:" in error
    assert message in error


def test_an_unused_layer_and_a_half_frozen_pair_are_refused(runner, towers):
    def error(setting):
        return runner.error(*runner.training(towers[0], setting, out="run"))

    assert "layer 'both' (Multiply): No layer uses its output" in error("model.all.from=[left, right]")
    assert "Freeze that one" in error("train.freeze=second")
    members = "[{type: Members, count: 2}, {type: Concat, from: [0, input]}, Linear]"
    assert "Only some of its inputs" in error(f"model={members}")


def test_the_autoencoder_of_the_digits_beats_their_principal_components(runner):
    run = runner.train(CONFIGS / "autoencoder.yaml")
    pixels = np.loadtxt(DIGITS, delimiter=",", skiprows=1, usecols=range(64)) / 16
    assert np.array_equal(run.weights["5.weight"], run.weights["outer.weight"].T)
    assert layer_outputs(runner, run, "code", DIGITS)[1].shape == (len(pixels), 8)

    header, restored = table_of(runner("predict", "--model", run.folder, "--input", DIGITS).stdout)
    names = DIGITS.read_text().split("\n", 1)[0].split(",")
    pixels = pixels[:, [names.index(name.removeprefix("prediction_")) for name in header]]
    error = np.mean((restored - pixels) ** 2)
    assert runner.json("evaluate", "--model", run.folder, "--input", DIGITS)["loss"] == pytest.approx(error, rel=1e-4)
    left_by_components = np.linalg.svd(pixels - pixels.mean(0), compute_uv=False)[8:]
    assert error < 0.8 * np.sum(left_by_components**2) / pixels.size


def test_a_reconstruction_has_a_target_for_each_encoded_input(runner):
    data, table = messy_table(runner)[0], runner.folder / "messy.csv"
    config = samples.regression(runner)[0] | {"data": data | {"task": "reconstruction"}}
    run = runner.train(config, "model=[{type: Dropout, p: 0.1, name: encoded}, {type: Linear, units: 3}, Linear]")
    header, restored = table_of(runner("predict", "--model", run.folder, "--input", table).stdout)
    encoded = layer_outputs(runner, run, "encoded", table)[1]
    assert len(set(header)) == encoded.shape[1]
    assert {"prediction_town=Zürich", "prediction_gaps_missing", "prediction_when_cos7"} <= set(header)
    assert "prediction_y" not in header
    runner("evaluate", "--model", run.folder, "--input", table, "--output", "rows.csv")
    losses = table_of((runner.folder / "rows.csv").read_text())[1][:, -1]
    np.testing.assert_allclose(losses, np.mean((restored - encoded) ** 2, axis=1), rtol=1e-4)
    assert runner.train(run.folder / "config.yaml").model_bytes == run.model_bytes


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("model=null", "needs a `model` of your own"),
        ("model=[Embedding, Linear]", "cannot have an Embedding"),
        ("data.normalize_target=Standard", "Leave out data.normalize_target"),
        ("loss=BinaryCrossEntropy", "below 0 or above 1"),
        ("loss=CrossEntropy", "data.normalize: MinMax"),
        ("train.refit=true", "not for a reconstruction"),
        ("data.chunk_rows=64", "trained from memory"),
        ("sweep={folds: 2, space: {optimizer.lr: [0.1, 0.2]}}", "does not go with sweep.folds"),
        ("sweep.space={data.normalize: [Standard, MinMax]}", "different targets"),
    ],
)
def test_a_reconstruction_refuses_what_would_change_its_targets(runner, setting, message):
    config = samples.regression(runner)[0]
    assert message in runner.error(*runner.training(config, "data.task=reconstruction", setting, out="run"))
