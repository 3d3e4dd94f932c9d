import csv
import io
import json
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
import samples
import yaml
from safetensors import safe_open
from safetensors.numpy import save_file
from support import CONFIGS, DIGITS, ROOT

HOUSING = ROOT.parent / "shared" / "data" / "housing.csv"
LINEAR = {"type": "Linear", "units": 6}
MEMBERS = {"type": "Members", "count": 3}

READERS = {
    "features": lambda cell: np.float32(cell or "nan"),
    "categories": str,
    "dates": lambda cell: (np.datetime64(cell or "NaT", "s") - np.datetime64(0, "s")) / np.timedelta64(1, "D"),
}


def assert_onnx_predicts_alike(runner, run, table, *arguments):
    """Feeds ONNX Runtime the file's raw cells, and returns the names of each input's columns."""
    path = run.folder / "model.onnx"
    runner("export", "--model", run.folder, "--onnx", path, *arguments)
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = {port: json.loads(text) for port, text in session.get_modelmeta().custom_metadata_map.items()}
    rows = list(csv.DictReader(io.StringIO(table.read_text())))
    feeds = {
        port: np.array([[read(row[name]) for name in names[port]] for row in rows])
        for port, read in READERS.items()
        if port in names
    }
    (actual,) = session.run(None, feeds)

    printed = runner("predict", "--model", run.folder, "--input", table, "--device=cpu", *arguments).stdout
    header, *lines = csv.reader(io.StringIO(printed))
    has_probabilities = "probabilities" in names
    kept = [place for place, name in enumerate(header) if name.startswith("p_") or not has_probabilities]
    expected = np.array(lines)[:, kept].astype(float)
    targets = [] if has_probabilities else np.ravel(run.config["data"]["target"])
    deviations = [np.std([float(row[name]) for row in rows]) for name in targets] or [1]
    scale = np.repeat(deviations, expected.shape[1] // len(deviations))
    assert actual.shape == expected.shape
    assert np.min(expected.std(axis=0) / scale) > 1e-4
    assert np.max(np.abs(actual - expected) / scale) < 1e-5
    return {port: names[port] for port in feeds}


def messy_table(runner):
    """Gaps, a stand-in for gaps, text and numeric categories, a flag, a date, a far-off column and a constant one."""
    _, columns = samples.regression(runner)
    random = np.random.default_rng(1)
    size = len(columns["y"])
    times = np.datetime64("2020-01-01T00:00:00") + random.integers(3 * 365 * 86400, size=size)
    columns |= {
        "gaps": random.choice(["", "-200", "1.5", "2.25", "7"], size),
        "town": random.choice(["", "NA", "Ayr", "Bath", "Zürich"], size),
        "same": np.ones(size),
        "code": random.choice(["", "3", "20", "100"], size),
        "flag": random.integers(2, size=size),
        "far": 1e6 + random.integers(100, size=size) / 4,
        "when": np.where(random.random(size) < 0.1, "", times.astype(str)),
    }
    table = samples.write_csv(runner.folder / "messy.csv", columns)
    return {"train": table, "target": "y", "categorical": ["code"], "missing": [-200]}, columns


def test_every_built_in_layer(runner):
    config, _ = samples.regression(runner)
    config["data"], _ = messy_table(runner)
    special = {
        "Linear": [LINEAR | {"bias": False}],
        "Residual": [LINEAR, {"type": "Residual", "layers": [LINEAR, "Tanh"]}],
        **{name: [LINEAR, MEMBERS, name] for name in ("MemberScale", "MemberBias")},
        **{name: [LINEAR, "Tanh", {"type": name, "from": [1, 0]}] for name in ("Add", "Multiply")},
        "MemberLinear": [MEMBERS, {"type": "MemberLinear", "units": 4}],
        "FourierFeatures": [{"type": "FourierFeatures", "sigma": 0.1}],
    }
    layers = [
        plugin["name"] for plugin in runner.json("plugins")["plugins"] if plugin["kind"] not in ("loss", "optimizer")
    ]
    stacks = [special.get(name, [name] if "Embedding" in name else [LINEAR, name]) for name in layers]
    stacks += [
        [LINEAR, {"type": "Dropout", "rescale": "inference"}],
        [LINEAR, {"type": "Binary", "inference": "mean"}],
        [LINEAR, {"type": "Maxout", "pieces": 3}],
        ["Embedding", "PeriodicEmbedding", "BatchNorm"],
        [MEMBERS, LINEAR, "BatchNorm", {"type": "Residual", "layers": ["MemberLinear"]}, "SwiGLU", "InputSkip"],
        [LINEAR, {"type": "GELU", "approximate": "tanh"}],
    ]
    for stack in stacks:
        print(stack)
        run = runner.train(config | {"model": [*stack, "Linear"]}, "data.task=regression")
        assert_onnx_predicts_alike(runner, run, config["data"]["train"])


@pytest.mark.parametrize("normalizer", ["Standard", "MinMax", "Quantile"])
def test_preprocessing_is_part_of_the_graph(runner, normalizer):
    config, _ = samples.regression(runner)
    data, columns = messy_table(runner)
    run = runner.train(config | {"data": data | {"normalize": normalizer, "normalize_target": normalizer}})
    columns["town"][:3], columns["code"][3:6] = "Oslo", "4"
    columns["a"][6:9] = [np.nan, -9, 9]
    later = samples.write_csv(runner.folder / "later.csv", columns)
    assert assert_onnx_predicts_alike(runner, run, later) == {
        "features": ["a", "b", "c", "gaps", "same", "code", "flag", "far"],
        "categories": ["town"],
        "dates": ["when"],
    }


@pytest.mark.parametrize("name", ["mlp", "mse"])
def test_an_all_numeric_table_is_one_input(runner, device, name):
    run = runner.train(CONFIGS / f"{name}.yaml", "train.epochs=3", device=device)
    assert assert_onnx_predicts_alike(runner, run, DIGITS) == {"features": [f"pixel{i}" for i in range(64)]}


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (("no", "yes"), ["loss=BinaryCrossEntropy"]),
        (("a", "b", "c"), ["train.precision=fp64"]),
        (None, ["loss=Poisson", "optimizer.lr=0.002", "data.normalize=MinMax", "data.target=count"]),
        (None, ["loss=Tweedie", "optimizer.lr=0.002", "data.normalize=MinMax", "data.target=count"]),
        (("a", "b", "c"), ["loss=Focal"]),
        (None, ["loss=Quantile", "data.target=[y, c]"]),
    ],
)
def test_outputs_of_each_kind(runner, classes, settings):
    config, columns = samples.classification(runner, classes) if classes else samples.regression(runner)
    samples.write_csv(config["data"]["train"], columns | {"count": np.round(np.exp(columns["a"]))})
    assert_onnx_predicts_alike(runner, runner.train(config, *settings), config["data"]["train"])


@pytest.mark.skipif(not HOUSING.exists(), reason="the housing data is not here")
@pytest.mark.parametrize("normalizer", ["Standard", "Quantile"])
def test_housing_with_its_category_and_gaps(runner, normalizer):
    data = {"train": HOUSING, "target": "median_house_value", "normalize": normalizer}
    inputs = assert_onnx_predicts_alike(runner, runner.train({"data": data}, "train.epochs=3"), HOUSING)
    assert inputs["categories"] == ["ocean_proximity"]


def build_plugin(runner, source):
    library = runner.folder / "plugin.so"
    command = ["g++", "-std=c++20", "-shared", "-fPIC", f"-I{ROOT}/core/include", "-o", library]
    subprocess.run([*command, runner.write("plugin.cpp", source)], check=True)
    return library


BENT = """#include <lamina/pointwise.h>
struct Bent {
  LAMINA_OPTION(beta, 1.5, "Steepness");
  template <class T> T operator()(T x) const { return lamina::select(x > 0, x * lamina::sigmoid(beta * x), x / 4); }
};
LAMINA_POINTWISE(Bent, "A gate above zero and a slope below");
"""


def test_a_plugin_activation_exports_from_its_formula(runner):
    library = build_plugin(runner, BENT)
    config, _ = samples.regression(runner)
    run = runner.train(config, f"plugins={library}", "model.1={type: Bent, beta: 0.7}")
    assert "'Bent', which is not loaded" in runner.error("export", "--model", run.folder, "--onnx", "model.onnx")
    assert_onnx_predicts_alike(runner, run, config["data"]["train"], "--plugin", library)


def test_a_third_party_exports_every_kind_and_operand(runner):
    library = build_plugin(runner, (ROOT / "tests" / "plugins" / "third_party.cpp").read_text())
    config, _ = samples.regression(runner)
    config |= {"data": messy_table(runner)[0], "plugins": [library]}
    for stack in (["Hashed", "SoftBins", LINEAR, "Highway"], ["RandomTanh", "NoisyScale", "Fan"]):
        run = runner.train(config | {"model": [*stack, "Linear"]}, "data.task=regression")
        assert_onnx_predicts_alike(runner, run, config["data"]["train"], "--plugin", library)


@pytest.mark.parametrize("target", ["y", "town"])
def test_tabm_gives_the_mean_of_its_members(runner, target):
    recipe = yaml.safe_load((CONFIGS / "recipes" / "tabm.yaml").read_text())
    data, _ = messy_table(runner)
    narrow = [
        layer | {"units": 8} if isinstance(layer, dict) and "units" in layer else layer for layer in recipe["model"]
    ]
    run = runner.train({"data": data | {"target": target}, "model": narrow, "train": {"epochs": 3}})
    assert_onnx_predicts_alike(runner, run, data["train"])


def test_a_layer_without_a_rule_is_named(runner):
    source = (ROOT / "layers" / "linear.cpp").read_text().replace("Linear", "Dense").replace(" trace(", " unused(")
    library = build_plugin(runner, source)
    run = runner.train(samples.regression(runner)[0], f"plugins={library}", "model.0.type=Dense")
    message = runner.error("export", "--model", run.folder, "--onnx", "model.onnx", "--plugin", library)
    assert "layer '0' (Dense)" in message
    assert not (runner.folder / "model.onnx").exists()


def test_export_never_replaces_the_model(runner):
    run = runner.train(samples.regression(runner)[0])
    assert "model file itself" in runner.error(
        "export", "--model", run.folder, "--onnx", run.folder / "model.safetensors"
    )


def test_an_ensemble_with_weights_predicts_and_exports_their_mean(runner):
    config, _ = samples.regression(runner)
    run = runner.train(config | {"sweep": {"space": {"optimizer.lr": [0.01, 0.1]}, "ensemble": 2}})
    file, table, tensors = run.folder / "model.safetensors", config["data"]["train"], run.weights
    with safe_open(file, "np") as stored:
        metadata = stored.metadata()
    assert metadata["format_version"] == "1"

    def predict_with(*weights, **options):
        added = {f"members.{i}.ensemble_weight": str(weight) for i, weight in enumerate(weights)}
        save_file(tensors, file, metadata | added | {"format_version": "2"})
        return runner("predict", "--model", file, "--input", table, "--device=cpu", **options)

    first, second, mean = (
        np.array(predict_with(*weights).stdout.split()[1:], float) for weights in [(1, 1e-30), (1e-30, 1), (3, 1)]
    )
    assert np.abs(first - second).mean() > 1
    assert mean == pytest.approx(0.75 * first + 0.25 * second, rel=1e-12)
    assert_onnx_predicts_alike(runner, run, table)
    assert "not positive" in predict_with(1, 0, code=2).stderr
