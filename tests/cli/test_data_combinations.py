"""Keys of the `data` section that each work alone, and must also work together or be refused."""

import json

import numpy as np
import pytest
from safetensors import safe_open

EMBEDDED = [{"type": "Embedding", "embedding_dim": 4}, {"type": "Linear", "units": 8}, "ReLU", "Linear"]


def preprocessing_of(run):
    with safe_open(run.folder / "model.safetensors", "np") as file:
        return json.loads(file.metadata()["preprocessing"])


@pytest.fixture
def table(runner):
    lines = ["a,b,shop,w,born,y,kind"]
    for i, (a, b) in enumerate(np.random.default_rng(0).random((400, 2))):
        born = f"19{50 + i % 40}-03-1{i % 9}"
        lines.append(f"{a:.4f},{b:.4f},s{i % 30},{1 + i % 3},{born},{100 + 50 * a:.3f},{'u' if a > b else 'v'}")
    return runner.write("table.csv", "\n".join(lines))


def refusal(runner, config):
    return runner.error(*runner.training(config, "train.epochs=1", out="refused"))


@pytest.mark.parametrize("chunk_rows", [0, 100])
def test_a_weight_cannot_be_categorical(runner, table, chunk_rows):
    data = {"train": table, "target": "y", "weight": "w", "categorical": "w", "chunk_rows": chunk_rows}
    assert "Column 'w' is already in data.weight" in refusal(runner, {"data": data})


def test_log_scaling_leaves_dates_before_1970_alone(runner, table):
    def date_feature(normalize):
        data = {"train": table, "target": "y", "features": ["born", "a"], "normalize": normalize}
        return preprocessing_of(runner.train({"data": data, "model": ["Linear"]}, "train.epochs=1"))["features"][0]

    assert date_feature("Log") == date_feature("Standard")


def test_a_listed_loss_cannot_clip_its_targets(runner, table):
    losses = [{"type": "MSE", "target": "y", "normalize_target": "Robust"}, {"type": "MSE", "target": "b"}]
    config = {"data": {"train": table, "target": ["y", "b"]}, "model": ["Linear"], "loss": losses}
    assert "Robust clips, so it cannot scale targets" in refusal(runner, config)


@pytest.mark.parametrize("positive", [0, 5])
def test_a_streamed_table_finds_its_positive_class_among_all_rows(runner, positive):
    labels = np.random.default_rng(0).integers(1, 31, 300_000)
    # The sample from which the columns are typed has neither of these rows.
    labels[[150_001, 150_004]] = 0
    table = runner.write("many.csv", "a,y\n" + "".join(f"{label}.5,{label}\n" for label in labels))
    data = {"train": table, "target": "y", "task": "classification", "positive": positive, "chunk_rows": 50_000}
    run = runner.train({"data": data, "model": ["Linear"]}, "train.epochs=1", "train.batch_size=4096")
    stored = preprocessing_of(run)
    assert stored["classes"][stored["positive"]] == str(positive)


@pytest.mark.parametrize("features", [["a", "b", "shop"], ["shop", "b", "a"]])
def test_a_fold_fits_its_own_scaling_in_any_order_of_the_features(runner, table, features):
    data = {"train": table, "target": "y", "features": features, "target_statistics": True}
    stored = preprocessing_of(runner.train({"data": data, "model": EMBEDDED, "sweep": {"folds": 3}}, "train.epochs=1"))
    # Since y is 100 + 50 a, their deviations have this ratio only if both come from the same rows.
    deviation = stored["features"][features.index("a")]["divisor"]
    assert 50 * deviation == pytest.approx(stored["targets"][0]["divisor"], rel=1e-4)


def test_inherited_target_statistics_need_one_loss(runner, table):
    data = {"train": table, "target": "y", "features": ["a", "b", "shop"]}
    base = runner.train({"data": data | {"target_statistics": True}, "model": EMBEDDED}, "train.epochs=1")
    config = {
        "data": data | {"target": ["y", "kind"]},
        "model": EMBEDDED,
        "loss": [{"type": "MSE", "target": "y"}, {"type": "CrossEntropy", "target": "kind"}],
        "train": {"init_from": base.folder},
    }
    assert "train.init_from has target statistics" in refusal(runner, config)
