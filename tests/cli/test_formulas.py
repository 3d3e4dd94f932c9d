"""What the SDK makes of a formula: the compiler's words for a mistake, and `pow`."""

import io
import subprocess

import numpy as np
import pandas as pd
import pytest
import samples
from support import ROOT
from test_export import assert_onnx_predicts_alike
from test_plugins import assert_passes, build

PARAMETER = 'LAMINA_OPERANDS(lamina::parameter("a", 1));'
CONSTANT = "LAMINA_OPERANDS(lamina::constant(1));"
EMBEDS = "LAMINA_EMBEDS(lamina::each_number(2, 3));"
IDENTITY = "M operator()(T x) const { return x; }"
# The kind, the struct's body with M for `template <class T> T`, and words of the one error.
MISTAKES = {
    "operand": ("pointwise", PARAMETER + IDENTITY, "for each of LAMINA_OPERANDS"),
    "operand-in-backward": (
        "row",
        CONSTANT + "M operator()(T x, T) const { return x; } M backward(T dy, T) const { return dy; }",
        "for each of LAMINA_OPERANDS",
    ),
    "operand-of-loss": ("loss", CONSTANT + "M operator()(T y, T) const { return y; }", "for each of LAMINA_OPERANDS"),
    "predict-of-outputs": (
        "loss",
        'LAMINA_OPERANDS(lamina::next_output("s", lamina::Units::none)); M operator()(T y, T, T) const { return y; }',
        "needs `T predict(int which",
    ),
    "const": ("pointwise", "M operator()(T x) { return x; }", "must be const"),
    "const-in-training": (
        "pointwise",
        "LAMINA_TRAITS(lamina::normal_noise);" + IDENTITY + "M training(T x, T noise) { return x + noise; }",
        "must be const",
    ),
    "backward": ("row", IDENTITY, "needs `backward("),
    "gradient": ("loss", "M operator()(T y, T t) const { return lamina::row_sum(y * t); }", "`T gradient("),
    "parameter-of-loss": ("loss", PARAMETER + "M operator()(T y, T, T) const { return y; }", "cannot have parameters"),
    "embeds": ("embedding", IDENTITY, "LAMINA_EMBEDS"),
    "operand-of-embedding": ("embedding", EMBEDS + PARAMETER + IDENTITY, "for each of LAMINA_OPERANDS"),
    "const-in-activate": ("embedding", EMBEDS + IDENTITY + "M activate(T z) { return z; }", "must be const"),
    "branch": ("pointwise", "M operator()(T x) const { return x > 0 ? x : -x; }", "lamina::select"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named_by_the_compiler(runner, name):
    kind, body, expected = MISTAKES[name]
    body = body.replace("M ", "template <class T> T ")
    source = runner.write("p.cpp", f'#include <lamina/{kind}.h>\nstruct P {{ {body} }};\nLAMINA_{kind.upper()}(P, "");')
    command = ["g++", "-std=c++20", "-fsyntax-only", f"-I{ROOT}/core/include", source]
    output = subprocess.run(command, capture_output=True, text=True).stderr
    errors = {line for line in output.splitlines() if " error: " in line}
    assert len(errors) == 1, output
    assert "static assertion failed" in min(errors) and expected in min(errors)


POWERS = """#include <lamina/pointwise.h>
#include <lamina/row.h>
struct Powers {
  LAMINA_OPTION(gain, 2.0, "Scales the cube", .above = 0);
  LAMINA_OPERANDS(lamina::parameter("exponent", 1.5), lamina::constant(2));
  template <class T> T operator()(T x, T exponent, T two) const {
    const T trained = lamina::pow(lamina::abs(x), exponent + 1);
    return trained + lamina::pow(x, two) + lamina::pow(x, 0) + lamina::pow(gain, -3) * lamina::pow(x, 3) +
           lamina::pow(2, lamina::tanh(x));
  }
};
LAMINA_POINTWISE(Powers, "");
struct RowCubes {
  template <class T> T operator()(T x) const { return x + lamina::row_mean(lamina::pow(x, 3)); }
  template <class T> T backward(T dy, T x) const { return dy + 3 * lamina::pow(x, 2) * lamina::row_mean(dy); }
};
LAMINA_ROW(RowCubes, "");
"""


def test_pow_has_its_value_and_both_slopes(runner, device):
    library = build(runner, "powers", POWERS)
    assert_passes(runner, library, device)

    x = np.array([-1.5, 0, 0.25, 2])
    table = runner.write("x.csv", "x,y\n" + "".join(f"{value},{i}.5\n" for i, value in enumerate(x)))
    config = {
        "plugins": [library],
        "data": {"train": table, "target": "y", "validation": 0, "normalize": "None", "normalize_target": "None"},
        "model": ["Powers"],
        "loss": "MSE",
        "optimizer": {"type": "SGD", "lr": 0.01, "momentum": 0},
        "train": {"epochs": 1, "batch_size": 4, "precision": "fp64"},
    }
    run = runner.train(config, "data.task=regression", device=device)
    error = np.abs(x) ** 2.5 + x**2 + 1 + x**3 / 8 + 2 ** np.tanh(x) - (np.arange(4) + 0.5)
    slope = np.abs(x) ** 2.5 * np.log(np.where(x == 0, 1, np.abs(x)))
    assert run.weights["0.exponent"] == pytest.approx(1.5 - 0.01 * np.mean(2 * error * slope), abs=1e-12)
    assert_onnx_predicts_alike(runner, run, table, "--plugin", library)


def test_a_plugin_keeps_its_own_pow(runner):
    own = "template <class T> T pow(T x, int) { return x * x; }\n"
    formula = "struct Own { template <class T> T operator()(T x) const { return pow(x, 2); } };\n"
    source = f'#include <lamina/pointwise.h>\n{own}{formula}LAMINA_POINTWISE(Own, "");'
    assert_passes(runner, build(runner, "own", source), "cpu")


MEAN_AND_SPREAD = """
#include <lamina/loss.h>

struct MeanAndSpread {
  LAMINA_LIST(parts, (0, 1), "The tags of the outputs");
  LAMINA_OPERANDS(lamina::per_output(parts, "part"));
  template <class T> T operator()(T output, T target, T tag) const {
    const T error = output - lamina::select(tag > 0, lamina::abs(target), target);
    return error * error;
  }
};
LAMINA_LOSS(MeanAndSpread, "Its second output is no prediction of the target");
"""


def test_outputs_that_are_not_quantiles_are_not_scored_as_such(runner):
    config = samples.regression(runner)[0] | {"plugins": [build(runner, "spread", MEAN_AND_SPREAD)]}
    run = runner.train(config, "loss=MeanAndSpread", "sweep.space={optimizer.lr: [1e-6, 0.01]}")
    assert run.summary["sweep"]["metric"] == "validation.loss"
    assert "coverage" not in run.summary["test"]
    assert "takes 'part0' for the prediction. Each output is also unscaled" in run.stderr
    assert "unscaled" not in runner.train(config, "loss=MeanAndSpread", "data.normalize_target=None").stderr


MIXTURE = """
#include <lamina/loss.h>

struct Mixture {
  LAMINA_OPERANDS(lamina::next_output("share", lamina::Units::none), lamina::next_output("gap", lamina::Units::spread));
  LAMINA_DOMAIN(.min = -30, .max = 30);

  template <class T> T operator()(T low, T target, T logit, T gap) const {
    const T error = target - low, other = error - lamina::softplus(gap);
    const T a = -lamina::softplus(logit) - 2 * error * error, b = -lamina::softplus(-logit) - 2 * other * other;
    return -a - lamina::softplus(b - a);
  }
  template <class T> T predict(int which, T low, T logit, T gap) const {
    if (which == 0) return low + lamina::sigmoid(logit) * lamina::softplus(gap);
    return which == 1 ? lamina::sigmoid(logit) : lamina::softplus(gap);
  }
};
LAMINA_LOSS(Mixture, "Two normal distributions of one width");
"""


def fit_and_predict(runner, columns, loss, *plugins):
    table = samples.write_csv(runner.folder / "table.csv", columns)
    config = {
        "data": {"train": table, "target": [name for name in columns if name != "x"]},
        "plugins": list(plugins),
        "model": [{"type": "Linear", "units": 32}, "Tanh", "Linear"],
        "loss": loss,
        "train": {"epochs": 150},
    }
    run = runner.train(config)
    assert "Warning" not in run.stderr
    flags = [f"--plugin={plugin}" for plugin in plugins]
    assert_onnx_predicts_alike(runner, run, table, *flags)
    return pd.read_csv(io.StringIO(runner("predict", "--model", run.folder, "--input", table, *flags).stdout)), run


def test_each_output_of_a_loss_has_its_own_units(runner):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, 4000)
    share = 0.5 + 0.3 * x
    y = 1000 + 50 * x + 400 * (random.random(x.size) < share) + 100 * random.normal(size=x.size)
    library = build(runner, "mixture", MIXTURE)
    assert_passes(runner, library, "cpu")
    found, _ = fit_and_predict(runner, {"x": x, "y": y}, "Mixture", library)
    assert list(found) == ["prediction", "prediction_share", "prediction_gap"]
    assert np.abs(found.prediction - (1000 + 50 * x + 400 * share)).mean() < 15
    assert np.abs(found.prediction_share - share).mean() < 0.05
    assert np.abs(found.prediction_gap - 400).mean() < 30


def test_gaussian_nll_finds_the_deviation_of_each_target(runner):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, 4000)
    deviations = {"far": 30 + 20 * x, "near": 0.02 - 0.01 * x}
    means = {"far": 1000 + 100 * x, "near": -0.1 * x}
    columns = {"x": x} | {name: random.normal(means[name], deviations[name]) for name in means}
    found, run = fit_and_predict(runner, columns, "GaussianNLL")
    for name in means:
        assert np.abs(found[f"prediction_{name}_std"] / deviations[name] - 1).mean() < 0.07
        error = np.sqrt(np.mean((found[f"prediction_{name}"] - columns[name]) ** 2))
        assert runner.json("evaluate", "--model", run.folder, "--input", "table.csv")["targets"][name][
            "rmse"
        ] == pytest.approx(error)
    bent = runner.training(
        run.folder / "config.yaml",
        "data.target=far",
        "data.features=x",
        "model=[Linear]",
        "data.normalize_target=Log",
        out="bent",
    )
    assert "predicts a spread" in runner.error(*bent)
