import jsonschema
import pytest
import yaml
from support import CONFIGS, DIGITS

MLP = (CONFIGS / "mlp.yaml").read_text().replace("data/digits.csv", str(DIGITS))


def place_of(text, word):
    before = text[: text.rindex(word)].split("\n")
    return f"bad.yaml:{len(before)}:{len(before[-1]) + 1}: "


@pytest.mark.parametrize(
    ("old", "new", "fault", "cause"),
    [
        ("batch_size", "bach_size", "bach_size", "Did you mean 'batch_size'?"),
        ("optimizer", "optimiser", "optimiser", "Did you mean 'optimizer'?"),
        ("target", "traget", "traget", "Did you mean 'target'?"),
        ("units", "unit", "unit", "Did you mean 'units'?"),
        ("loss:", "seed: 2\nloss:", "seed", "Duplicate key 'seed'. It is also on line 2."),
        ("- Sigmoid", "- Sigmod", "Sigmod", "Unknown layer 'Sigmod'. Did you mean 'Sigmoid'?"),
        ("type: Adam", "type: Adma", "Adma", "Did you mean 'Adam'?"),
        ("p: 0.2", "p: 1.5", "1.5", "must be at least 0 and below 1"),
        ("batch_size: 64", "batch_size: many", "many", "must be a whole number"),
        ("batch_size: 64", "batch_size: 6.5", "6.5", "must be a whole number"),
        ("seed: 1", "version: 77", "77", "newer Lamina"),
        ("  - Linear\n", "  - {type: Linear, units: 7}\n", None, "10 classes"),
        (str(DIGITS), "absent.csv", "absent.csv", "absent.csv"),
    ],
)
def test_a_mistake_is_named_with_its_place(runner, old, new, fault, cause):
    assert old in MLP
    text = MLP.replace(old, new)
    message = runner.error("--config", runner.write("bad.yaml", text).name)
    assert (place_of(text, fault) if fault else "bad.yaml:") in message
    assert cause in message
    assert not (runner.folder / "runs").exists()


def test_a_label_out_of_range_is_named_with_its_row(runner):
    header, *rows = DIGITS.read_text().splitlines()
    runner.write("test.csv", "\n".join([header, rows[0], rows[1][:-1] + "10"]))
    message = runner.error("--config", CONFIGS / "mlp.yaml", "--set", "data.test=test.csv")
    assert "test.csv:3" in message
    assert "label '10'" in message


def test_a_missing_or_empty_config(runner):
    assert "Cannot read 'none.yaml': No such file" in runner.error("--config", "none.yaml")
    assert "empty.yaml: The key 'data' of the config is missing" in runner.error(
        "--config", runner.write("empty.yaml", "")
    )


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("optimizer.lr=-1", "must be at least 0"),
        ("optimizer.rl=1", "Did you mean 'lr'?"),
        ("model.hiden.units=3", "Did you mean 'hidden'?"),
        ("train.freeze=[1", "not valid YAML"),
        ("optimizer.betas=[0.9]", "two numbers"),
        ("optimizer={type: SGD, nesterov: true}", "momentum above 0"),
        ("train.init_from=none.safetensors", "No such file"),
        ("plugins=none.so", "does not exist"),
    ],
)
def test_a_wrong_setting_is_its_own_place(runner, setting, cause):
    message = runner.error("check", "--config", CONFIGS / "mlp.yaml", "--set", setting)
    assert message.startswith(f"Error: --set {setting}: ")
    assert cause in message


@pytest.mark.parametrize(
    "saved",
    [
        MLP.encode("utf-8-sig"),
        MLP.replace("\n", "\r\n").encode(),
        MLP.replace("\n", "\r").encode(),
        MLP.replace("\n", "\r\n").encode("utf-16"),
        b"\xfe\xff" + MLP.encode("utf-16-be"),
        ("---\n" + MLP + "...\n").encode(),
        MLP.replace("CrossEntropy", "cross-entropy").replace("0.2", "2e-1").encode(),
        MLP.replace("{type: Linear,", "{<<: &a {type: Linear},").replace("- Linear", "- *a").encode(),
    ],
    ids=["bom", "crlf", "cr", "utf-16-le", "utf-16-be", "markers", "spellings", "anchors"],
)
def test_a_config_saved_another_way_means_the_same(runner, saved):
    plain = runner.json("check", "--config", runner.write("plain.yaml", MLP), "--device=cpu")
    assert (
        runner.json("check", "--config", runner.write("other.yaml", saved), "--device=cpu")["config"] == plain["config"]
    )


def test_a_path_is_relative_to_where_it_was_written(runner):
    inner = runner.write("inner/data.csv", DIGITS.read_text())
    outer = runner.write("data.csv", DIGITS.read_text())
    runner.write("inner/config.yaml", MLP.replace(str(DIGITS), "data.csv"))
    data = runner.json("check", "--config", "inner/config.yaml", "--set", "data.test=data.csv")["config"]["data"]
    assert (data["train"], data["test"]) == (str(inner), str(outer))


def test_a_setting_changes_the_automatic_optimizer(runner):
    config = runner.write("auto.yaml", {"data": {"train": DIGITS, "target": "label"}})
    automatic = runner.json("check", "--config", config)["config"]["optimizer"]
    changed = runner.json("check", "--config", config, "--set", "optimizer.lr=0.5")["config"]["optimizer"]
    assert changed == automatic | {"lr": 0.5}


def test_the_schema_accepts_what_the_runner_does(runner):
    schema = runner.json("schema")
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    validator.validate(runner.json("check", "--config", CONFIGS / "mlp.yaml")["config"])
    validator.validate(yaml.safe_load(MLP.replace("CrossEntropy", "cross_entropy")))
    for old, new in [("units", "unit"), ("p: 0.2", "p: 2"), ("Sigmoid", "Sigmod"), ("epochs", "epoch")]:
        assert not validator.is_valid(yaml.safe_load(MLP.replace(old, new)))
