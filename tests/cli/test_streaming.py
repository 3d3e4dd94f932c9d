"""Streamed data, mostly against the same data in memory."""

import gzip
import json
import resource
import signal

import mpi
import numpy as np
import pytest
from safetensors import safe_open
from sklearn.metrics import roc_auc_score
from support import read_csv, wait_for_write
from test_audio import pfile

STREAM = "data.chunk_rows=96"
MODEL = [{"type": "Linear", "units": 8}, "Tanh", {"type": "Dropout", "p": 0.1}, "Linear"]


@pytest.fixture(autouse=True)
def cache(runner, request):
    """The GPU's tests keep the usual folder, for its compiled kernels."""
    if not request.node.get_closest_marker("gpu"):
        runner.environment["LAMINA_CACHE"] = str(runner.folder / "cache")
    return runner.folder / "cache" / "data"


def config_of(train, shuffle=False, precision="fp64", **data):
    return {
        "data": {"train": train, "test": 0.2} | data,
        "model": MODEL,
        "optimizer": {"type": "Adam", "lr": 0.01},
        "train": {"epochs": 2, "batch_size": 32, "shuffle": shuffle, "precision": precision},
    }


def messy_lines(rows, seed=0):
    """Every type of column, with gaps, an id, a rare class and rows without a target."""
    random = np.random.default_rng(seed)
    lines = ["id,size,price,when,town,member,shop,share,amount,kind"]
    for i in range(rows):
        size = random.normal()
        cells = [
            f"row{i}",
            "" if i % 17 == 0 else f"{size:.4f}",
            "-200" if i % 29 == 0 else f"${random.integers(100)}",
            f"{1 + i // 40 % 28:02}/{1 + i % 12:02}/{2000 + i // 1120}",
            random.choice(["Oslo", "Lima", '"Rome, Italy"', "NA"]),
            random.choice(["yes", "no"]),
            random.integers(40),
            random.integers(1, 4),
            f"{3 * size + random.normal():.3f}",
            "" if i % 53 == 0 else "rare" if i % 200 == 7 else "big" if size > 0 else "small",
        ]
        lines.append(",".join(map(str, cells)))
    return lines


def write_lines(runner, name, lines):
    return runner.write(name, "\n".join(lines) + "\n")


def assert_close(ours, theirs, tolerance=1e-8, path=""):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys(), path
        for key in theirs:
            assert_close(ours[key], theirs[key], tolerance, f"{path}.{key}")
    elif isinstance(theirs, list):
        assert len(ours) == len(theirs), path
        for i, (a, b) in enumerate(zip(ours, theirs, strict=True)):
            assert_close(a, b, tolerance, f"{path}.{i}")
    else:
        assert ours == (pytest.approx(theirs, rel=tolerance, abs=tolerance) if isinstance(theirs, float) else theirs), (
            path
        )


def metadata(run):
    with safe_open(run.folder / "model.safetensors", "np") as file:
        return {key: json.loads(text) if text[:1] in "[{" else text for key, text in file.metadata().items()}


def assert_same_run(streamed, resident, tolerance=1e-8, parts=("train", "validation", "test")):
    """Without shuffling, the two see the same batches."""
    assert streamed.config["data"]["chunk_rows"] > 0
    assert resident.config["data"]["chunk_rows"] == 0
    assert streamed.summary["rows"] == resident.summary["rows"]
    assert_close(metadata(streamed), metadata(resident), tolerance)
    for part in parts:
        assert_close(streamed.summary[part], resident.summary[part], tolerance, part)
        assert_close(streamed.summary["baseline"][part], resident.summary["baseline"][part], tolerance, part)
    for name, values in resident.weights.items():
        np.testing.assert_allclose(streamed.weights[name], values, rtol=tolerance, atol=tolerance)
    assert (streamed.folder / "report.html").exists()


@pytest.mark.parametrize(
    "keys",
    [
        {"target": "kind", "weight": "share", "categorical": ["shop"], "label_map": {"rare": "odd"}},
        {"target": "amount", "group": "shop", "normalize": "Quantile", "max_categories": 2},
        {"target": ["amount", "share"], "time": "when", "normalize": "MinMax"},
        {"target": "share", "validation": "later.csv", "features": ["town", "size", "when", "member"]},
    ],
    ids=["stratified", "groups", "time", "file"],
)
def test_a_csv_gives_the_model_that_it_gives_in_memory(runner, keys):
    write_lines(runner, "table.csv", messy_lines(900))
    write_lines(runner, "later.csv", [line.replace("Lima", "Bern") for line in messy_lines(150, seed=1)])
    config = config_of("table.csv", missing=[-200], **keys)
    streamed, resident = runner.train(config, STREAM), runner.train(config)
    assert_same_run(streamed, resident)
    assert streamed.config["data"] == resident.config["data"] | {"chunk_rows": 96}
    warnings = [[line for line in run.stderr.splitlines() if "Warning" in line] for run in (streamed, resident)]
    assert warnings[0] == warnings[1]
    # Now the cache holds floats.
    in_floats = runner.train(config, STREAM, "train.precision=fp32")
    assert in_floats.summary["test"]["loss"] == pytest.approx(resident.summary["test"]["loss"], rel=1e-3)


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "u1", "<i2"])
def test_arrays_and_their_shards_give_the_model_of_memory(runner, device, dtype):
    random = np.random.default_rng(0)
    inputs, labels = (100 * random.random((700, 21))).astype(dtype), random.integers(3, size=700)
    if dtype == "<f4":
        inputs[::9, 4] = np.nan
    for name, array in {"x": inputs, "y": labels}.items():
        np.save(runner.folder / f"{name}.npy", array)
        for i, shard in enumerate(np.split(array, [1, 250, 600])):
            np.save(runner.folder / f"{name}-{i}.npy", shard)
    resident = runner.train(config_of({"inputs": "x.npy", "targets": "y.npy"}, normalize="Standard"), device=device)
    shards = {"inputs": "x-*.npy", "targets": ["y-0.npy", "y-[123].npy"]}
    streamed = runner.train(config_of(shards, normalize="Standard"), STREAM, device=device)
    assert "since it comes in shards" in streamed.stderr
    assert_same_run(streamed, resident)


@pytest.mark.parametrize("audio", [{"context": 2, "noise_frames": 4}, {"noise_frames": 0, "target": "gain"}])
def test_pfiles_give_the_model_of_memory(runner, audio):
    random = np.random.default_rng(0)
    clean = [random.normal(size=(frames, 9)) for frames in [1, 0, 3, *random.integers(5, 60, size=20)]]
    runner.write("clean.pfile", pfile(clean))
    runner.write("noisy.pfile", pfile([frames + random.random(frames.shape) for frames in clean], labels=1))
    config = config_of({"noisy": "noisy.pfile", "clean": "clean.pfile"}, audio=audio) | {"loss": "MSE"}
    config["model"] = [*MODEL, "Sigmoid"]
    streamed, resident = runner.train(config, STREAM), runner.train(config)
    assert_close(streamed.summary["test"], resident.summary["test"], 1e-6)
    assert_close(streamed.summary["baseline"], resident.summary["baseline"], 1e-6)
    for name, values in resident.weights.items():
        np.testing.assert_allclose(streamed.weights[name], values, atol=1e-6)
    whole = runner.train(config, "data.test={noisy: noisy.pfile, clean: clean.pfile}")
    files = ["--input", "noisy.pfile", "--targets", "clean.pfile"]
    result = runner.json("evaluate", "--model", whole.folder, *files, "--device", "cpu")
    assert_close({key: result[key] for key in whole.summary["test"]}, whole.summary["test"], 1e-6)


@pytest.fixture
def sorted_table(runner):
    """20 classes, one after the other."""
    labels = np.repeat(np.arange(20), 1500)
    inputs = np.eye(20)[labels] + 0.3 * np.random.default_rng(0).normal(size=(len(labels), 20))
    np.save(runner.folder / "sorted.npy", np.column_stack([inputs, labels]).astype("f4"))
    return config_of("sorted.npy", shuffle=True, precision="fp32", target=-1) | {"model": ["Linear"]}


def test_sorted_data_trains_as_well_and_the_config_repeats_the_run(runner, sorted_table):
    resident, streamed = runner.train(sorted_table), runner.train(sorted_table, "data.memory=1MB")
    assert "and data.memory is 1 MB" in streamed.stderr
    assert streamed.config["data"]["chunk_rows"] < 2000
    assert streamed.summary["test"]["accuracy"] > resident.summary["test"]["accuracy"] - 0.01 > 0.85
    repeated = runner.train(streamed.folder / "config.yaml", "data.memory=1GB", env={"LAMINA_THREADS": "1"})
    assert repeated.model_bytes == streamed.model_bytes


def test_a_killed_run_resumes_exactly_under_another_budget(runner, device, sorted_table):
    settings = ["train.epochs=6", "train.batch_size=16"]
    alone = runner.train(sorted_table, *settings, "data.memory=1MB", device=device)
    checkpoint = runner.folder / "killed" / "checkpoint.safetensors"
    arguments = runner.training(
        sorted_table, *settings, "data.memory=1MB", "train.checkpoint_seconds=0", out="killed", device=device
    )
    with runner.start(*arguments) as process:
        wait_for_write(process, checkpoint, None)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    resumed = runner.train(sorted_table, *settings, "data.memory=2MB", out="killed", resume=True, device=device)
    assert "Resuming after step" in resumed.stderr
    assert resumed.model_bytes == alone.model_bytes

    table = np.load(runner.folder / "sorted.npy")
    table[-1, 0] += 1
    np.save(runner.folder / "sorted.npy", table)
    assert "hold other values" in runner.error(*arguments, "--resume")


@pytest.mark.gpu
def test_the_gpu_streams_the_batches_of_the_cpu(runner, sorted_table):
    settings = ["data.memory=2MB", "train.precision=fp64"]
    on_gpu, on_cpu = (runner.train(sorted_table, *settings, device=device) for device in ("cuda", "cpu"))
    assert_close(on_gpu.summary["validation"], on_cpu.summary["validation"])
    for name, values in on_cpu.weights.items():
        np.testing.assert_allclose(on_gpu.weights[name], values, atol=1e-8)


def test_a_sweep_and_its_ensemble_match_those_in_memory(runner, device):
    write_lines(runner, "table.csv", messy_lines(600))
    space = {"optimizer.lr": [0.01, 0.03], "model.0.units": [4, 8], "data.normalize": ["Standard", "MinMax"]}
    config = config_of("table.csv", target="amount") | {"sweep": {"method": "grid", "space": space, "ensemble": 5}}
    streamed, resident = runner.train(config, STREAM, device=device), runner.train(config, device=device)
    assert streamed.config["data"]["chunk_rows"] == 96
    for key in ("sweep", "test", "validation", "baseline"):
        ours, theirs = ({**run.summary[key], "groups": 0, "timed_group_size": 0} for run in (streamed, resident))
        assert_close(ours, theirs)
    assert "sweep.folds" in runner.error(*runner.training(config, STREAM, "sweep.folds=3", out="folds"))


@mpi.needs_mpi
def test_ranks_share_streamed_batches_and_one_cache(runner, launcher, cache):
    write_lines(runner, "table.csv", messy_lines(900))
    config = config_of("table.csv", shuffle=True, target="kind", chunk_rows=96)
    shared = launcher.train(config, ranks=2, env={"LAMINA_CACHE": str(cache.parent)})
    mpi.assert_same_run(shared, runner.train(config))
    assert len(list(cache.glob("*.table"))) == 1


def test_pretraining_and_fitted_layers_take_streamed_rows(runner):
    write_lines(runner, "table.csv", messy_lines(500))
    config = config_of("table.csv", target="amount", features=["size", "share"])
    config["model"] = ["PiecewiseLinearEmbedding", "Linear"]
    assert_same_run(runner.train(config, "data.chunk_rows=1000"), runner.train(config))
    config |= {"model": [{"type": "Linear", "units": 4}, "Sigmoid", "Linear"], "pretrain": {"epochs": 2}}
    assert "Its reconstruction error was" in runner.train(config, STREAM).stderr


def test_the_cache_is_made_once_and_again_when_it_is_stale_or_damaged(runner, cache):
    lines = messy_lines(900)
    write_lines(runner, "part-0.csv", lines[:100])
    runner.write("part-1.csv.gz", gzip.compress("\n".join(lines[:1] + lines[100:]).encode()))
    config = runner.write("config.yaml", config_of("part-*", target="amount", test=0, validation=0))

    def check():
        result = runner("check", "--config", config, "--json", "--device", "cpu")
        return "Converting" in result.stderr, json.loads(result.stdout)["rows"]["train"]

    assert check() == (True, 900)
    assert check() == (False, 900)
    write_lines(runner, "part-0.csv", lines[:90])
    assert check() == (True, 890)
    (table,) = cache.glob("*.table")
    table.write_bytes(table.read_bytes()[:-100])
    assert check() == (True, 890)
    write_lines(runner, "part-2.csv", [lines[0].replace("town", "city"), *lines[1:9]])
    assert "part-2.csv:2: From here on the columns are" in runner.error("check", "--config", config)


def test_a_full_disk_is_an_error_that_leaves_no_cache(runner, cache):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    write_lines(runner, "table.csv", messy_lines(900))
    config = runner.write("config.yaml", config_of("table.csv", target="amount", chunk_rows=96))
    message = runner.error("check", "--config", config, code=1, preexec_fn=limit)
    assert "could not be converted" in message
    assert "LAMINA_CACHE" in message
    assert [path.suffix for path in cache.iterdir()] == [".lock"]


def long_lines(rows=150_000):
    """Longer than one piece of text."""
    return ["name,late,x,y"] + [
        f"name{i:030},{'' if i < rows - 5000 else 'ab'[i % 2]},{i % 97},{i % 89}.5" for i in range(rows)
    ]


def test_columns_that_show_their_kind_late(runner):
    lines = long_lines()
    write_lines(runner, "table.csv", lines)
    config = runner.write("config.yaml", config_of("table.csv", precision="fp32", target="y", memory="1MB"))
    columns = runner.json("check", "--config", config)["columns"]
    assert [(column["type"], column["role"]) for column in columns[:3]] == [
        ("category", "left out"),
        ("category", "feature"),
        ("number", "feature"),
    ]
    assert columns[1]["missing"] == 145_000
    assert "more than the memory budget" in runner.error("check", "--config", config, "--set=data.categorical=name")

    lines[140_000] = "someone,,oops,1.5"
    write_lines(runner, "table.csv", lines)
    assert "table.csv:140001: Column 'x' holds 'oops'" in runner.error("check", "--config", config)
    runner("check", "--config", config, "--set=data.ignore=x")


def test_bad_cells_of_an_array_are_refused_with_their_place(runner):
    table = np.random.default_rng(0).random((300_000, 3), "f4")
    table[200_001, 1] = np.inf
    for i, shard in enumerate(np.split(table, 2)):
        np.save(runner.folder / f"part{i}.npy", shard)
    config = runner.write("config.yaml", config_of("part*.npy", target=-1))
    assert "part1.npy: Row 50001 of column 1 holds inf" in runner.error("check", "--config", config)
    table[200_001, 1:] = [0, -1]
    np.save(runner.folder / "part1.npy", table[150_000:])
    assert "no target below 0" in runner.error("check", "--config", config, "--set=loss=Poisson")
    np.save(runner.folder / "part2.npy", table[:5, :2])
    assert "part2.npy: It is not an array of 3 columns" in runner.error("check", "--config", config)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"train": "fortran.npy", "memory": "1MB"}, "Fortran order"),
        ({"train": "table.npz", "memory": "1MB"}, "is an archive"),
        ({"train": "table.npy", "memory": "1MB", "window": {"lags": 2}}, "time series"),
        ({"train": "table.npy", "memory": "1MB", "chunk_rows": 0}, "data.chunk_rows is 0"),
        ({"train": "table.npy", "memory": "1MB", "chunk_rows": 100_000}, "has room for"),
        ({"train": "table.npy", "memory": "2 bits"}, "such as 500MB"),
        ({"train": "/dev/null", "memory": "1GB"}, "not a plain file"),
        ({"train": "none-*.npy"}, "No file matches"),
        ({"train": {"noisy": ".", "clean": "."}, "memory": "1GB"}, "Sound files"),
    ],
)
def test_what_cannot_be_streamed_is_refused(runner, data, cause):
    table = np.random.default_rng(0).random((50_000, 4))
    np.save(runner.folder / "table.npy", table)
    np.save(runner.folder / "fortran.npy", np.asfortranarray(table))
    np.savez(runner.folder / "table.npz", table)
    assert cause in runner.error("check", "--config", runner.write("config.yaml", {"data": {"target": -1} | data}))


@pytest.mark.parametrize("target", ["kind", "amount"])
def test_predict_and_evaluate_in_pieces_match_the_whole_file(runner, target):
    lines = messy_lines(1200)
    write_lines(runner, "table.csv", lines)
    write_lines(runner, "large.csv", lines[:1] + [line.replace("Oslo", "Bern") for line in lines[1:]] * 40)
    model = runner.train(config_of("table.csv", target=target)).folder
    arguments = ["--model", model, "--input", "large.csv", "--device", "cpu", "--keep", "id"]
    whole, pieces = (runner("predict", *arguments, f"--set=data.memory={size}") for size in ("1GB", "1MB"))
    assert pieces.stdout == whole.stdout
    assert sorted(pieces.stderr.splitlines()) == sorted(whole.stderr.splitlines())
    assert "unseen category 'Bern'" in whole.stderr
    assert "--output" in runner.error("predict", *arguments, "--set=data.memory=1MB", "--json")
    whole, pieces = (
        runner.json("evaluate", *arguments, f"--set=data.memory={size}", "--output", size) for size in ("1GB", "1MB")
    )
    assert_close(pieces, whole)
    assert read_csv(runner.folder / "1MB") == read_csv(runner.folder / "1GB")

    write_lines(runner, "large.csv", lines[:1] + lines[1:] * 40 + ["too,short"])
    before = (runner.folder / "1MB").read_bytes()
    assert "large.csv:48002" in runner.error("predict", *arguments, "--set=data.memory=1MB", "--output", "1MB")
    assert (runner.folder / "1MB").read_bytes() == before


def test_roc_auc_of_many_rows_is_close_and_the_rest_exact(runner):
    random = np.random.default_rng(0)
    labels = random.random(1_500_000) < 0.02
    inputs = (labels + random.normal(size=len(labels))).astype("f4")
    for name, array in {"x": inputs, "y": labels, "few_x": inputs[:2000], "few_y": labels[:2000]}.items():
        np.save(runner.folder / f"{name}.npy", array)
    config = config_of({"inputs": "few_x.npy", "targets": "few_y.npy"}, precision="fp32") | {"model": ["Linear"]}
    arguments = ["--model", runner.train(config).folder, "--input", "x.npy", "--device", "cpu", "--set=data.memory=1MB"]
    result = runner.json("evaluate", *arguments, "--targets", "y.npy")
    assert max(result["roc_auc"], 1 - result["roc_auc"]) == pytest.approx(roc_auc_score(labels, inputs), abs=1e-3)
    assert np.sum(result["confusion"], axis=1).tolist() == np.bincount(labels).tolist()
    assert "fewer rows" in runner.error("evaluate", *arguments, "--targets", "few_y.npy")
