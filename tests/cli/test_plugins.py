"""Writing, checking and loading plugins, as their authors do."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import BUILD, CONFIGS, DIGITS, ROOT, copy_of_program

BUILT_IN = sorted(
    f"{source.parent.name}/{source.stem}"
    for folder in ("layers", "losses", "optimizers")
    for source in (ROOT / folder).glob("*.cpp")
)
EXAMPLES = ROOT / "examples"
SWISH = (EXAMPLES / "swish.cpp").read_text()
WITH_SDK = os.environ | {"PKG_CONFIG_PATH": str(BUILD)}


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def build(runner, name, source):
    """Builds NAME.so in the test's folder, without the optimiser, which takes most of the time."""
    runner.write(f"{name}.cpp", source)
    run("make", "-f", EXAMPLES / "Makefile", f"{name}.so", "CXXFLAGS=-O0", cwd=runner.folder, env=WITH_SDK)
    return runner.folder / f"{name}.so"


def check(runner, library, device="cpu", code=0):
    """Each plugin's checks, by their names."""
    report = runner.json("plugins", "check", library, "--device", device, code=code)
    assert report["passed"] == (code == 0)
    return {plugin["name"]: {check["name"]: check for check in plugin["checks"]} for plugin in report["plugins"]}


def assert_passes(runner, library, device):
    may_skip = {"GPU compilation", "GPU against CPU"} if device == "cpu" else set()
    for checks in check(runner, library, device).values():
        assert len(checks) == (5 if "descent" in checks else 8)
        assert [check for name, check in checks.items() if check["status"] != "passed" and name not in may_skip] == []


def small_model(*layers, **sections):
    model = [{"type": "Linear", "units": 16}, *layers, "Linear"]
    return {
        "data": {"train": DIGITS, "target": "label"},
        "model": model,
        "loss": "CrossEntropy",
        "train": {"epochs": 1},
    } | sections


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_passes_the_checks(runner, device, name):
    assert_passes(runner, BUILD / f"{name}.so", device)


PLANTED = {
    "ForgetsGain": ("gradients", "Wrong gradient.*with gain: 1.25"),
    "UndeclaredKink": ("gradients", "at 1 give 0.(5|49).*LAMINA_KINKS"),
    "WrongRowGradient": ("gradients", "Wrong gradient.*of the input"),
    "WrongLossGradient": ("gradients", "Wrong gradient.*of the input"),
    "WrongWeightGradient": ("gradients", "Wrong gradient.*of 'weight'"),
    "ForgetsGate": ("gradients", "Wrong gradient.*of part 2 of the input"),
    "ForgetsMean": ("gradients", "Wrong gradient.*of the batch's mean"),
    "ForgetsMembers": ("gradients", "Wrong gradient.*of 'shift'"),
    "WrongSecondCode": ("gradients", "Wrong gradient.*of 'phase'"),
    "WrongActivation": ("gradients", "Wrong gradient.*Seen on `activate`"),
    "NormWithoutEps": ("extreme inputs", "No finite result.*The variance was 0"),
    "DividesByEmptyBin": ("extreme inputs", "No finite result.*edges were equal"),
    "LeavesItsTable": ("odd shapes", "For category 4 it gives row 5, but the table's rows are 0 to 4"),
    "NaiveSoftplus": ("extreme inputs", "Overflow at inputs of 100: in fp32.*of the output is inf"),
    "NaiveSwish": ("extreme inputs", "Overflow at inputs of -100.*gradient of the input is nan"),
    "WritesExtraColumn": ("guard bands", "Forward writes out of bounds: to row 0, column 1 of the output"),
    "WritesExtraRow": ("guard bands", "Backward writes out of bounds: to row 1, column 0 of the gradient of the input"),
    "WritesInput": ("guard bands", "Forward changes the input"),
    "SkipsLastRow": ("guard bands", "Forward never writes row 0"),
    "ReadsFirstTrial": ("isolation between trials", "A leak between trials: in trial 1"),
    "AddsToGradient": ("odd shapes", "gradient of 'weight' is nan.*add to a result"),
    "LacksInputTrait": ("odd shapes", "gradient of 'weight' is nan.*backward_needs_"),
}


def test_each_planted_bug_fails_its_own_check(runner):
    library = build(runner, "faulty", (ROOT / "tests" / "plugins" / "faulty.cpp").read_text())
    report = check(runner, library, code=1)
    assert report.keys() == PLANTED.keys()
    for plugin, (expected, pattern) in PLANTED.items():
        failed = {name: check["detail"] for name, check in report[plugin].items() if check["status"] == "failed"}
        assert list(failed) == [expected], (plugin, failed)
        assert re.search(pattern, failed[expected]), plugin


def test_a_crash_names_the_plugin_and_the_check(runner):
    source = (EXAMPLES / "scale_shift.cpp").read_text().replace("if (dx) ", "")
    message = runner.error("plugins", "check", build(runner, "careless", source), "--device", "cpu", code=1)
    assert "ScaleShift crashed in the check of odd shapes" in message


def test_a_layer_of_one_width_is_checked_at_that_width(runner):
    refusal = 'width = setup.input_width();\n    if (width != 7) throw std::invalid_argument("It takes 7 columns.");'
    source = (EXAMPLES / "scale_shift.cpp").read_text().replace("width = setup.input_width();", refusal)
    assert_passes(runner, build(runner, "seven", source), "cpu")
    never = check(runner, build(runner, "never", source.replace("width != 7", "width > 0")), code=1)["ScaleShift"]
    assert "refuses every width up to 4096" in never["guard bands"]["detail"]
    assert "It takes 7 columns." in never["guard bands"]["detail"]


def test_a_false_trait_fails(runner):
    source = (ROOT / "layers" / "linear.cpp").read_text().replace("+= bias(", "-= bias(").replace("Linear", "Dense")
    report = check(runner, build(runner, "dense", source), code=1)
    assert [report[name]["fused against unfused"]["status"] for name in ("Dense", "MemberDense")] == ["failed"] * 2


@pytest.mark.parametrize("kind", ["pointwise", "row", "embedding", "general", "loss", "optimizer"])
def test_a_new_project_builds_and_passes(runner, device, kind):
    assert "make -C my_own check" in runner("plugins", "new", "my_own", "--kind", kind).stdout
    run("make", "-C", "my_own", cwd=runner.folder)
    assert runner.json("plugins", "MyOwn", "--plugin", "my_own/my_own.so")["kind"] == kind
    assert_passes(runner, "my_own/my_own.so", device)


def test_third_parties_combine_the_operands_freely(runner, device):
    library = build(runner, "mine", (ROOT / "tests" / "plugins" / "third_party.cpp").read_text())
    assert_passes(runner, library, device)


@pytest.mark.parametrize(
    ("name", "most_lines", "own", "built_in"),
    [("swiglu", 15, "MySwiGLU", "SwiGLU"), ("bump_embedding", 30, "BumpEmbedding", "PeriodicEmbedding")],
)
def test_a_short_plugin_gets_the_plan_of_the_built_in(runner, device, name, most_lines, own, built_in):
    source = (EXAMPLES / f"{name}.cpp").read_text()
    assert len(source.splitlines()) <= most_lines and "backward" not in source
    library = build(runner, name, source)
    assert_passes(runner, library, device)

    def plan(layer):
        config = small_model(layer, plugins=[library])
        if "Embedding" in layer:
            config["model"] = [{"type": layer, "embedding_dim": 2}, {"type": "Linear", "units": 16}, "Linear"]
        report = runner.json("check", "--config", runner.write("plan.yaml", config), "--device", device)
        on_gpu = report["gpu_preview"] or report
        return json.dumps([report["stages"], on_gpu["path"], on_gpu["stages"]])

    assert own in plan(own) and "layered" not in plan(own)
    assert plan(own) == plan(built_in).replace(built_in, own)


def test_check_previews_the_path_of_a_gpu(runner, is_built_with_cuda):
    arguments = ["check", "--device", "cpu", "--config"]
    preview = runner.json(*arguments, CONFIGS / "mlp.yaml")["gpu_preview"]
    if not is_built_with_cuda:
        assert preview is None
        pytest.skip("This Lamina has no CUDA compiler.")
    assert preview["precision"] == "bf16" and preview["path"] in ("tiled", "resident")
    normed = runner.write("normed.yaml", small_model("BatchNorm", train={"precision": "fp32", "fusion": False}))
    assert "Path on an H100, in fp32: layered (train.fusion is false)" in runner(*arguments, normed).stdout


def test_new_refuses_what_it_cannot_write(runner):
    kept = runner.write("taken/notes.txt", "mine")
    assert "already exists" in runner.error("plugins", "new", "taken")
    assert list(kept.parent.iterdir()) == [kept]
    assert "cannot name a plugin" in runner.error("plugins", "new", "2fast")
    assert "cannot name a plugin" in runner.error("plugins", "new", "view", "--kind", "general")
    assert "Did you mean 'general'?" in runner.error("plugins", "new", "fine", "--kind", "genral")
    assert not (runner.folder / "fine").exists()


def test_the_examples_build_and_train(runner, device):
    folder = shutil.copytree(EXAMPLES, runner.folder / "examples", ignore=shutil.ignore_patterns("*.so"))
    (runner.folder / "configs").symlink_to(CONFIGS)
    run("make", cwd=folder, env=WITH_SDK)
    assert runner.train(folder / "digits.yaml", device=device).summary["test"]["accuracy"] > 0.95


def test_what_is_no_plugin_is_refused(runner):
    def refusal(library):
        message = runner.error("plugins", "check", library, "--device", "cpu")
        assert str(library) in message
        return message

    assert "no such plugin library" in refusal("absent.so")
    assert "not a plugin library" in refusal(runner.write("text.so", SWISH))
    assert "cut short" in refusal(runner.write("cut.so", (BUILD / "layers" / "relu.so").read_bytes()[:5000]))
    assert "not a Lamina plugin" in refusal(build(runner, "other", "int answer() { return 42; }"))


def test_a_plugin_for_a_newer_abi_is_refused(runner):
    library = build(
        runner, "newer", "#include <lamina/abi.h>\n#undef LAMINA_ABI_VERSION\n#define LAMINA_ABI_VERSION 99\n" + SWISH
    )
    assert re.search("newer.so.*ABI 99.*Upgrade Lamina", runner.error("plugins", "--plugin", library))


def test_names_that_collide(runner):
    first = build(runner, "first", SWISH.replace("Swish", "Relu"))
    result = runner("plugins", "ReLU", "--plugin", first, "--json")
    assert "takes the place of the built-in" in result.stderr
    assert json.loads(result.stdout)["options"][0]["name"] == "beta"

    second = runner.write("folder/second.so", first.read_bytes())
    message = runner.error("plugins", "--plugin", first, env={"LAMINA_PLUGIN_PATH": str(second.parent)})
    assert str(first) in message and str(second) in message and "Relu" in message


def test_two_tensors_of_one_name_are_refused(runner):
    source = """
        #include <lamina/pointwise.h>
        struct Twice {
          LAMINA_OPERANDS(lamina::parameter("weight", 1), lamina::parameter("bias", 0), lamina::parameter("weight", 1));
          template <class T> T operator()(T x, T a, T b, T c) const { return a * x * c + b; }
        };
        LAMINA_POINTWISE(Twice, "Names a tensor twice");
    """
    config = small_model("Twice", plugins=[build(runner, "twice", source)])
    assert "two tensors called '1.weight'" in runner.error(*runner.training(config, out="run"))


# Each builds with g++, but has no meaning on a GPU.
HOST_ONLY = {
    "formula": (SWISH, "beta * x", "std::sqrt(beta) * x"),
    "kernel": ((EXAMPLES / "scale_shift_kernels.cpp").read_text(), "me = threadIdx.x", "me = threadIndex.x"),
}


@pytest.mark.parametrize("place", HOST_ONLY)
def test_device_code_that_does_not_compile_is_shown_at_its_line(runner, device, place):
    source, right, wrong = HOST_ONLY[place]
    line = source[: source.index(right)].count("\n") + 1
    library = build(runner, "mine", source.replace(right, wrong))
    result = runner.start("plugins", "check", library, "--device", device, "--json")
    (plugin,) = json.loads(result.communicate()[0])["plugins"]
    (compilation,) = (check for check in plugin["checks"] if check["name"] == "GPU compilation")
    if compilation["status"] == "skipped":
        pytest.skip(compilation["detail"])
    at_line = rf"mine\.cpp[:(]{line}\b"
    assert result.returncode == 1 and re.search(at_line, compilation["detail"])
    if device == "cuda":
        arguments = runner.training(small_model(plugin["name"], plugins=[library]), out="run", device=device)
        assert re.search(at_line, runner.error(*arguments))


def test_kernels_are_compiled_again_for_another_nvrtc(runner):
    cache = runner.folder / "cache"
    arguments = ["plugins", "check", BUILD / "losses" / "mse.so", "--device=cpu"]
    runner.environment["LAMINA_CACHE"] = str(cache)
    loaded = re.search(r"calling init: (\S+/libnvrtc\.so\.\d+)", runner(*arguments, env={"LD_DEBUG": "libs"}).stderr)
    if not loaded:
        pytest.skip("This Lamina has no CUDA compiler.")
    first = len(list(cache.iterdir()))
    runner(*arguments)
    assert len(list(cache.iterdir())) == first > 0
    patched = runner.write(f"patched/{Path(loaded[1]).name}", Path(loaded[1]).read_bytes() + b"\0")
    runner(*arguments, env={"LD_LIBRARY_PATH": f"{patched.parent}:{Path(loaded[1]).parent}"})
    patched.unlink()
    assert len(list(cache.iterdir())) == 2 * first


def test_deleting_a_library_removes_its_type(runner):
    program = copy_of_program(runner.folder)

    def types():
        return {plugin["name"] for plugin in json.loads(run(program, "plugins", "--json"))["plugins"]}

    before = types()
    for library in ("layers/linear.so", "layers/softmax.so", "losses/cross_entropy.so"):
        (runner.folder / library).unlink()
    assert before - types() == {"Linear", "MemberLinear", "Softmax", "CrossEntropy"}
    result = subprocess.run([program, "check", "--config", CONFIGS / "mlp.yaml"], capture_output=True, text=True)
    assert result.returncode == 2 and "'Linear'" in result.stderr


def test_renamed_copies_get_the_same_plan(runner, device):
    copies = {
        "layers/linear": ("Linear", "Dense"),
        "layers/dropout": ("Dropout", "Thin"),
        "layers/softmax": ("Softmax", "Shares"),
        "losses/cross_entropy": ("CrossEntropy", "Surprise"),
    }

    def renamed(text):
        for old, new in copies.values():
            text = re.sub(rf"\b{old}\b", new, text)
        return text

    original = small_model("ReLU", "Dropout", train={"epochs": 1, "precision": "fp64"})
    original["model"].append("Softmax")
    library = build(runner, "copies", "".join(renamed((ROOT / f"{name}.cpp").read_text()) for name in copies))
    copy = json.loads(renamed(json.dumps(original, default=str))) | {"plugins": [library]}

    def plan(config):
        report = runner.json("check", "--config", runner.write("plan.yaml", config), "--device", device)
        return json.dumps([report["path"], report["stages"]])

    assert "Shares" in plan(copy)
    assert plan(copy) == renamed(plan(original))
    losses = [runner.train(config, device=device).summary["train"]["loss"] for config in (original, copy)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-9)


@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        (small_model("Embedding"), "no categorical column"),
        (small_model("PeriodicEmbedding"), "no numeric column"),
        (small_model({"type": "Residual", "layers": [{"type": "Linear", "units": 5}]}), "must keep the width"),
        (small_model({"type": "Maxout", "pieces": 3}), "3 equal parts, but its input has 16 columns"),
        (small_model("MemberScale"), "Members must come before it"),
        (small_model("Members", "Members"), "has members already"),
        (small_model({"type": "InputSkip", "first_column": 60}), "columns 60 to 75"),
        (small_model(loss={"type": "Quantile", "quantiles": [0.5, 0.5]}), "0.5 twice"),
        (small_model(loss={"type": "Quantile", "quantiles": [0.5, 1]}), "below 1"),
        (small_model(loss={"type": "BinaryCrossEntropy", "class_weights": [1, 2]}), "10 classes"),
        (small_model(loss={"type": "BinaryCrossEntropy", "pos_weight": [1, 2]}), "10 columns"),
        (small_model(loss="BinaryCrossEntropy", model=["Linear", "Sigmoid"]), "takes logits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_misuse_of_a_built_in_is_explained(runner, sections, expected):
    message = runner.error("check", "--config", runner.write("wrong.yaml", sections), "--device", "cpu")
    assert re.search(r"wrong\.yaml:\d+:\d+", message) and expected in message


def test_poisson_refuses_a_negative_count(runner):
    runner.write("counts.csv", "x,visits\n" + "".join(f"{i},{i - 1}\n" for i in range(40)))
    config = runner.write("counts.yaml", {"data": {"train": "counts.csv", "target": "visits"}, "loss": "Poisson"})
    assert "'visits' holds -1" in runner.error("check", "--config", config, "--device", "cpu")


def test_the_tutorial_quotes_the_examples():
    examples = "".join(source.read_text() for source in EXAMPLES.glob("*.cpp"))
    quotes = re.findall(r"```cpp\n(.*?)```", (ROOT / "docs" / "plugin-tutorial.md").read_text(), re.DOTALL)
    assert len(quotes) >= 4
    assert [quote for quote in quotes if quote not in examples] == []


def test_a_new_project_says_if_its_name_is_taken(runner):
    assert "a plugin named Lion already" in runner("plugins", "new", "lion", "--kind", "optimizer").stderr
    assert runner("plugins", "new", "tiger", "--kind", "optimizer").stderr == ""
