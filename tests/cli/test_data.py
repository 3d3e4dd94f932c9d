"""Files as other programs write them, and the automatic choices."""

import gzip
import io
import zipfile

import numpy as np
import pytest
from sklearn import datasets
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

QUICK = {"model": ["Linear"], "train": {"epochs": 2}}
MATRIX = np.random.default_rng(0).integers(0, 100, (30, 6))
LABELS = np.arange(30) % 3
TEXT = "size,city,label\n" + "".join(f"{i * 1.5},{['Zürich', 'Łódź', 'Oslo'][i % 3]},{i % 2}\n" for i in range(30))


def weights_from(runner, **data):
    weights = runner.train({"data": {"normalize": "Standard"} | data} | QUICK).weights
    return {name: tensor.tolist() for name, tensor in weights.items()}


def weights_from_text(runner):
    np.savetxt(runner.folder / "matrix.txt", np.column_stack([MATRIX, LABELS]))
    return weights_from(runner, train="matrix.txt", target=-1)


def test_every_numeric_array_trains_as_its_text_does(runner):
    expected = weights_from_text(runner)
    np.save(runner.folder / "y.npy", LABELS)
    for kind in ["u1", "i1", "<u2", ">i2", ">u4", "<i4", "<u8", ">i8", "<f2", ">f2", ">f4", "<f8", np.longdouble]:
        for order in "CF":
            np.save(runner.folder / "x.npy", np.array(MATRIX.reshape(30, 2, 3), dtype=kind, order=order))
            assert weights_from(runner, train={"inputs": "x.npy", "targets": "y.npy"}) == expected, (kind, order)


def test_npz_and_libsvm_train_as_text_does(runner):
    expected = weights_from_text(runner)
    np.savez_compressed(runner.folder / "all.npz", x=MATRIX, y=LABELS)
    assert weights_from(runner, train="all.npz", target="y") == expected
    assert weights_from(runner, train={"inputs": "all.npz:x", "targets": "all.npz:y"}) == expected
    datasets.dump_svmlight_file(MATRIX, LABELS, str(runner.folder / "sparse"))
    assert weights_from(runner, train="sparse") == expected


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/table.csv", content)
    return buffer.getvalue()


def test_encodings_and_compression_change_nothing(runner):
    expected = weights_from(runner, train=runner.write("table.csv", TEXT), target="label")
    plain = TEXT.encode()
    contents = [TEXT.encode(name) for name in ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]]
    contents += [gzip.compress(plain[:50]) + gzip.compress(plain[50:] + b"\n" * 100_000), zipped(plain)]
    for content in contents:
        assert weights_from(runner, train=runner.write("no-extension", content), target="label") == expected


def test_arrays_that_make_no_table_are_refused(runner):
    def error(train):
        return runner.error("check", "--config", runner.write("c.yaml", {"data": {"train": train, "target": 0}}))

    np.save(runner.folder / "objects.npy", np.array([{}, []], dtype=object))
    assert "pickled" in error("objects.npy")
    np.savez(runner.folder / "parts.npz", train=MATRIX, test=MATRIX[:5])
    assert "parts.npz:train" in error("parts.npz")
    assert "'train', 'test'" in error("parts.npz:other")
    assert "cut short" in error(runner.write("cut.gz", gzip.compress(TEXT.encode())[:-20]))
    declares_4_gb = gzip.compress(b"1,2\n" * 100_000)[:-4] + b"\xff" * 4
    assert "limit of 256 MiB" in error(runner.write("large.gz", declares_4_gb))


def test_training_tells_what_it_made_of_the_file(runner):
    rows = "".join(f"A{i},{i % 7},1,{'' if i < 3 else i % 2}\n" for i in range(40))
    run = runner.train({"data": {"train": runner.write("t.csv", "code,x,same,y\n" + rows), "target": "y"}} | QUICK)
    for part in ["classification", "'code' is left out as an id", "constant", "3 rows without a target", "number"]:
        assert part in run.stderr
    assert run.summary["rows"] == {"train": 33, "validation": 4, "test": 0}
    assert runner.train(run.folder / "config.yaml").model_bytes == run.model_bytes


def test_doubtful_columns_get_a_warning_with_their_place(runner):
    rows = "".join(
        f"{'oslo' if i == 5 else 'Oslo'},{i % 3} kg,{['1', '2', 'more'][i % 3]},{i % 2}\n" for i in range(30)
    )
    run = runner.train({"data": {"train": runner.write("t.csv", "city,mass,doors,y\n" + rows), "target": "y"}} | QUICK)
    assert "t.csv:7: Column 'city' holds 'oslo', which is kept apart from 'Oslo'" in run.stderr
    assert "'mass' has 'kg' after each number" in run.stderr
    assert "t.csv:4: Column 'doors' holds 'more' among numbers" in run.stderr


@pytest.mark.parametrize(
    ("load", "peer", "metric", "slack"),
    [
        (datasets.load_wine, LogisticRegression(), "accuracy", 0.04),
        (datasets.load_breast_cancer, LogisticRegression(), "accuracy", 0.03),
        (datasets.load_diabetes, Ridge(), "r2", 0.05),
    ],
)
def test_a_data_section_alone_is_as_good_as_a_linear_model(runner, device, load, peer, metric, slack):
    x, y = load(return_X_y=True)
    test = np.arange(len(y)) % 3 == 0
    for name, rows in [("train.csv", ~test), ("test.csv", test)]:
        np.savetxt(runner.folder / name, np.column_stack([x, y])[rows], delimiter=",")
    run = runner.train({"data": {"train": "train.csv", "test": "test.csv", "target": -1}}, device=device)
    score = make_pipeline(StandardScaler(), peer).fit(x[~test], y[~test]).score(x[test], y[test])
    assert run.summary["test"][metric] >= score - slack


def test_a_label_keeps_its_leading_zeros(runner):
    codes = ["00501", "01234", "90210"]
    table = runner.write("codes.csv", "x,zip\n" + "".join(f"{i / 7},{codes[i % 3]}\n" for i in range(30)))
    run = runner.train({"data": {"train": table, "target": "zip"}} | QUICK)
    columns = runner.json("predict", "--model", run.folder, "--input", table)["columns"]
    assert list(columns) == ["prediction", *(f"p_{code}" for code in codes)]
    assert set(columns["prediction"]) <= set(codes)
    stripped = runner.write("stripped.csv", table.read_text().replace(",00", ",").replace(",0", ","))
    scores = [runner.json("evaluate", "--model", run.folder, "--input", file) for file in (table, stripped)]
    assert scores[0] == scores[1]


def test_several_targets_of_mixed_types(runner):
    rows = "".join(f"{i / 7},{i * 1.5},{i % 2 == 0},{'ab'[i % 2]}\n" for i in range(30))
    data = {"train": runner.write("mixed.csv", "x,size,sold,kind\n" + rows), "target": ["size", "sold"]}
    assert runner.train({"data": data} | QUICK).config["data"]["task"] == "regression"
    config = runner.write("labels.yaml", {"data": data | {"target": ["size", "kind"]}})
    assert "Column 'kind' holds labels, so it must be the only target" in runner.error("check", "--config", config)


def test_none_holds_out_no_rows(runner):
    data = {"train": runner.write("table.csv", TEXT), "target": "label", "validation": "none", "test": "None"}
    assert runner.train({"data": data} | QUICK).summary["rows"] == {"train": 30, "validation": 0, "test": 0}


def test_a_header_of_years_is_not_silently_read_as_data(runner):
    rows = "".join(f"{i / 7},{i * i},{i % 2}\n" for i in range(30))
    config = runner.write("years.yaml", {"data": {"train": "years.csv", "target": -1}})
    runner.write("years.csv", "2019,2020,2021\n" + rows)
    assert "years.csv:1: This row is read as data" in runner("check", "--config", config).stderr
    assert "data.header" not in runner("check", "--config", config, "--set", "data.header=false").stderr
    runner.write("years.csv", rows)
    assert "data.header" not in runner("check", "--config", config).stderr


@pytest.mark.parametrize("reading", [{}, {"chunk_rows": 16}], ids=["in memory", "streamed"])
def test_a_constant_target_gets_a_warning(runner, reading):
    runner.write("flat.csv", "x,flat,steep\n" + "".join(f"{i * 7 % 11},2.5,{i / 4}\n" for i in range(40)))
    stderr = runner.train({"data": {"train": "flat.csv", "target": ["flat", "steep"]} | reading} | QUICK).stderr
    assert stderr.count("in every training row") == 1 and "'flat' is 2.5" in stderr
