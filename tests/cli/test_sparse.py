"""LIBSVM files, as scikit-learn writes them."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from test_streaming import assert_close, config_of

RANDOM = np.random.default_rng(0)
X = sparse.random(150, 12, density=0.3, format="csr", random_state=0, data_rvs=lambda n: RANDOM.normal(size=n))
Y = X @ np.arange(12)


def dump(runner, name, x=X, y=Y, zero_based=False, **options):
    dump_svmlight_file(x, y, str(runner.folder / name), zero_based=zero_based, **options)
    return runner.folder / name


def spread_out(x):
    """The same columns, at indices up to two million."""
    return sparse.csr_matrix((x.data, x.indices * 180_000, x.indptr), shape=(x.shape[0], 2_000_000))


def predict(runner, run, path):
    return runner("predict", "--model", run.folder, "--input", path)


@pytest.mark.parametrize("y", [Y, Y > 0], ids=["values", "labels"])
def test_a_sparse_table_trains_and_predicts_as_its_dense_form_does(runner, y):
    dense = runner.train(config_of(dump(runner, "dense", y=y), test=dump(runner, "dense-test", X[:40], y[:40])))
    wide = dump(runner, "wide", spread_out(X), y)
    run = runner.train(config_of(wide, test=dump(runner, "wide-test", spread_out(X[:40]), y[:40])))
    assert "since it is sparse" in run.stderr
    assert_close(run.summary["test"], dense.summary["test"])
    assert run.weights["0.weight"] == pytest.approx(dense.weights["0.weight"])
    ours, theirs = (
        np.loadtxt(predict(runner, *pair).stdout.splitlines()[1:], delimiter=",")
        for pair in [(run, wide), (dense, "dense")]
    )
    assert ours == pytest.approx(theirs)
    assert runner.train(run.folder / "config.yaml").model_bytes == run.model_bytes


@pytest.mark.parametrize("normalize", ["Robust", "Quantile", "Log", "MinMax"])
def test_each_scaling_of_sparse_columns_is_that_of_dense_ones(runner, normalize):
    random = np.random.default_rng(0)
    x = random.normal(0.5, 1, (900, 8)) * (random.random((900, 8)) < [0.002, 0.02, 0.2, 0.4, 0.6, 0.9, 1, 0.9])
    x[:, -1] = 3 * (x[:, -1] != 0)
    x = sparse.csr_matrix(abs(x) if normalize == "Log" else x)
    y = x @ np.arange(8)
    paths = [dump(runner, "dense", x, y), dump(runner, "wide", spread_out(x), y)]
    dense, wide = (runner.train(config_of(path, normalize=normalize)) for path in paths)
    assert "since it is sparse" in wide.stderr
    assert wide.weights["0.weight"] == pytest.approx(dense.weights["0.weight"], rel=1e-9)


def test_few_rows_of_many_indices_stay_sparse_and_get_a_short_list_of_columns(runner):
    x = sparse.random(200, 40_000, density=0.001, format="csr", random_state=1)
    for rows, is_sparse in [(200, True), (40, False)]:
        run = runner.train(config_of(dump(runner, "wide", x[:rows], np.arange(rows) % 2), precision="fp32"))
        assert ("since it is sparse" in run.stderr) == is_sparse
        assert f"sparse columns with {x[:rows].nnz} values" in run.stderr and len(run.stderr.splitlines()) < 20


def test_a_sparse_table_has_the_intervals_of_its_dense_form(runner):
    def intervals(path):
        arguments = ["--model", runner.train(config_of(path)).folder, "--input", path, "--interval=0.8"]
        return np.loadtxt(runner("predict", *arguments).stdout.splitlines()[1:], delimiter=",")

    assert intervals(dump(runner, "wide", spread_out(X))) == pytest.approx(intervals(dump(runner, "dense")))


def test_a_sparse_file_is_predicted_in_pieces(runner):
    x = sparse.random(900, 5000, density=0.004, format="csr", random_state=1)
    wide = sparse.csr_matrix((x.data, x.indices * 100, x.indptr), shape=(900, 500_000))
    # The probabilities of so many classes take more than one piece.
    run = runner.train(config_of(dump(runner, "wide", wide, np.arange(900)), task="classification", test=0))
    arguments = ["predict", "--model", run.folder, "--set=data.memory=10MB", "--input"]
    all_rows = np.loadtxt(runner(*arguments, "wide").stdout.splitlines()[1:], delimiter=",")
    last = dump(runner, "last", wide[-5:], np.zeros(5))
    last_rows = np.loadtxt(runner(*arguments, last).stdout.splitlines()[1:], delimiter=",")
    assert len(all_rows) == 900
    assert all_rows[-5:] == pytest.approx(last_rows, rel=1e-4)


def test_a_sparse_table_gets_an_automatic_model_and_warnings_of_wild_values(runner):
    run = runner.train({"data": {"train": dump(runner, "wide", spread_out(X))}, "train": {"epochs": 2}})
    assert f"12 sparse columns with {X.nnz} values" in run.stderr
    new = runner.write("new", "0 1:0.5 1980001:0.5\n0 1:5000\n")
    assert "new:2: Column 1 holds 5000, far outside" in predict(runner, run, new).stderr


def test_a_batch_may_be_larger_than_a_chunk(runner):
    x = sparse.random(1500, 6000, density=0.002, format="csr", random_state=1)
    wide = sparse.csr_matrix((x.data, x.indices * 100, x.indptr), shape=(1500, 600_000))
    run = runner.train(config_of(dump(runner, "wide", wide, np.arange(1500) / 7), shuffle=True), "train.batch_size=512")
    assert run.config["data"]["chunk_rows"] < 512 and len(run.epochs) == 2


def test_several_labels_to_a_row(runner):
    flags = (X[:, :3].toarray() > 0).astype(int)
    # A row with neither a label nor a value would be a blank line.
    flags[X.getnnz(axis=1) == 0, 0] = 1
    run = runner.train(config_of(dump(runner, "several", y=flags, multilabel=True)))
    np.savetxt(runner.folder / "t.csv", np.column_stack([flags, X.toarray()]), delimiter=",")
    expected = runner.train(config_of("t.csv", target=[0, 1, 2]))
    assert run.summary["test"]["loss"] == pytest.approx(expected.summary["test"]["loss"])
    lone = runner.write("lone", "2 1:0.5 3:1\n0 2:1 3:1\n")
    assert runner.json("evaluate", "--model", run.folder, "--input", lone)["rows"] == 2


@pytest.mark.parametrize("trained_from", [0, 1])
def test_a_file_that_counts_from_another_index_gets_a_warning(runner, trained_from):
    run = runner.train(config_of(dump(runner, "train", zero_based=trained_from == 0)))
    assert "index" not in predict(runner, run, "train").stderr
    stderr = predict(runner, run, dump(runner, "new", zero_based=trained_from == 1)).stderr
    assert f"may count from {1 - trained_from} where that counted from {trained_from}" in stderr


@pytest.mark.parametrize("header", ["a,b,y", ""])
def test_a_model_of_a_plain_table_refuses_libsvm(runner, header):
    np.savetxt(
        runner.folder / "t.csv", np.column_stack([X[:, :2].toarray(), Y]), delimiter=",", header=header, comments=""
    )
    run = runner.train(config_of("t.csv", target=-1))
    assert "This file is LIBSVM" in runner.error(
        "predict", "--model", run.folder, "--input", dump(runner, "new", X[:, :2])
    )


@pytest.mark.parametrize("normalize", ["Standard", "Robust"])
def test_more_indices_than_a_dense_table_has_columns_are_stored_and_predicted_as_numpy_does(runner, normalize):
    width = 210_000 if normalize == "Standard" else 12_000
    random = np.random.default_rng(0)
    x = sparse.csr_matrix((random.uniform(1, 2, width), (np.arange(width) % 40, 20 * np.arange(width) // 3 + 5)))
    x.resize(40, 2_000_000)
    config = config_of(dump(runner, "wide", x, np.arange(40) / 7), normalize=normalize, test=0, validation=0)
    config["data"]["normalize_target"] = "None"
    run = runner.train(config | {"model": ["Linear"]}, "optimizer.lr=1e-6")
    cells = x[:, np.unique(x.indices)].toarray()
    if normalize == "Standard":
        inputs = (cells - cells.mean(axis=0)) / cells.std(axis=0)
    else:
        inputs = (cells > 0) / np.sqrt(1 + 1 / 9)
    expected = inputs @ run.weights["0.weight"][0] + run.weights["0.bias"]
    assert run.weights["preprocessing.features"].shape == (width - 1, 8)
    assert np.loadtxt(predict(runner, run, "wide").stdout.splitlines()[1:]) == pytest.approx(expected, abs=1e-6)


def test_the_automatic_model_projects_many_sparse_inputs_and_can_be_fine_tuned(runner):
    x = sparse.csr_matrix((np.arange(12_000) % 9 + 1, (np.arange(12_000) % 40, 50 * np.arange(12_000))))
    data = {"train": dump(runner, "wide", x, np.arange(40) % 2), "validation": 0}
    run = runner.train({"data": data, "train": {"epochs": 1}})
    assert [layer["units"] for layer in run.config["model"] if layer["type"] == "Linear"][:-1] == [64, 128]
    # Index 1 had only the value 1, and other indices had up to 9.
    warnings = predict(runner, run, runner.write("new", "0 1:8 51:1\n0 1:90\n")).stderr
    assert "new:2: Column 1 holds 90, far outside the training range of 0 to 9 (1 such row in all)" in warnings
    assert "no index" not in warnings
    tuned = runner.train(run.folder / "config.yaml", f"train.init_from={run.folder}")
    assert "preprocessed as they were" in tuned.stderr and "does not take" not in tuned.stderr
