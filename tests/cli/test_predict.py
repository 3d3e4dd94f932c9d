"""`predict` and `evaluate`, with every metric checked against scikit-learn."""

import csv
import io

import numpy as np
import pytest
from sklearn import metrics

SMALL = {"model": [{"type": "Linear", "units": 8}, "ReLU", "Linear"], "train": {"epochs": 40, "batch_size": 16}}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def make_rows(count, classes=3, seed=0):
    """So few distinct inputs that many rows tie."""
    random = np.random.default_rng(seed)
    rows = []
    for i in range(count):
        x, kind = int(random.integers(5)), "abc"[random.integers(3)]
        label = (x + random.integers(2)) * classes // 6
        values = {"price": 1000 * x + random.normal(0, 300), "area": random.normal(x)}
        rows.append({"id": f"{i:04}", "x": x, "kind": kind, "label": f"c{label}"} | values)
    return rows


def write(runner, name, rows, columns=None, header=True):
    text = io.StringIO()
    writer = csv.DictWriter(text, columns or list(rows[0]), extrasaction="ignore")
    if header:
        writer.writeheader()
    writer.writerows(rows)
    return runner.write(name, text.getvalue())


def train(runner, rows, target, *settings, device="cpu", **data):
    data = {"train": write(runner, "train.csv", rows), "target": target, "features": ["x", "kind"]} | data
    return runner.train({"data": data} | SMALL, *settings, device=device)


def predict(runner, run, path, *arguments):
    output = runner("predict", "--model", run.folder, "--input", path, *arguments).stdout
    return list(csv.DictReader(io.StringIO(output)))


def numbers(rows, *columns):
    return np.array([[float(row[column]) for column in columns] for row in rows])


def class_metrics(truth, probabilities, classes):
    chosen = np.array(classes)[probabilities.argmax(1)]
    scored = [i for i, name in enumerate(classes) if 0 < truth.count(name) < len(truth) and (i or len(classes) > 2)]
    areas = [metrics.roc_auc_score(np.array(truth) == classes[i], probabilities[:, i]) for i in scored]
    average = {"average": "macro"} if len(classes) > 2 else {"pos_label": classes[1]}
    return {
        "accuracy": metrics.accuracy_score(truth, chosen),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, chosen),
        "f1": metrics.f1_score(truth, chosen, **average),
        "roc_auc": np.mean(areas) if areas else None,
        "log_loss": metrics.log_loss(truth, probabilities / probabilities.sum(1, keepdims=True), labels=classes),
    }


def value_metrics(truth, predicted):
    return {
        "rmse": np.sqrt(metrics.mean_squared_error(truth, predicted, multioutput="raw_values")).mean(),
        "mae": metrics.mean_absolute_error(truth, predicted),
        "r2": metrics.r2_score(truth, predicted),
    }


def assert_holds(result, expected, tolerance=1e-9):
    for key, value in expected.items():
        assert result[key] == (None if value is None else pytest.approx(value, rel=tolerance)), key


@pytest.mark.parametrize(("count", "absent"), [(2, []), (2, ["c0"]), (2, ["c1"]), (3, []), (3, ["c1"]), (6, ["c0"])])
def test_class_metrics_match_scikit_learn(runner, count, absent):
    rows = make_rows(200, count)
    run = train(runner, rows, "label", validation=0)
    held_out = [row for row in make_rows(120, count, seed=1) if row["label"] not in absent]
    path = write(runner, "new.csv", held_out)
    classes, truth = [f"c{i}" for i in range(count)], [row["label"] for row in held_out]
    predictions = predict(runner, run, path)
    result = runner.json("evaluate", "--model", run.folder, "--input", path)

    assert_holds(result, class_metrics(truth, numbers(predictions, *(f"p_{name}" for name in classes)), classes))
    chosen = [row["prediction"] for row in predictions]
    assert result["confusion"] == metrics.confusion_matrix(truth, chosen, labels=classes).tolist()
    shares = [np.mean([row["label"] == name for row in rows]) for name in classes]
    assert_holds(result["baseline"], class_metrics(truth, np.tile(shares, (len(truth), 1)), classes))


@pytest.mark.parametrize("targets", [["price"], ["price", "area"]])
@pytest.mark.parametrize("normalizer", ["Standard", "Quantile"])
def test_value_metrics_match_scikit_learn_in_the_targets_units(runner, targets, normalizer):
    rows, held_out = make_rows(200), make_rows(50, seed=1)
    run = train(runner, rows, targets, validation=0, normalize_target=normalizer)
    path = write(runner, "new.csv", held_out)
    names = [f"prediction_{target}" for target in targets] if len(targets) > 1 else ["prediction"]
    result = runner.json("evaluate", "--model", run.folder, "--input", path)
    truth = numbers(held_out, *targets)
    assert_holds(result, value_metrics(truth, numbers(predict(runner, run, path), *names)))
    assert_holds(result["baseline"], value_metrics(truth, np.tile(numbers(rows, *targets).mean(0), (50, 1))))
    assert result["r2"] > 0.5


def test_evaluate_repeats_the_runs_test_score_and_writes_each_rows_loss(runner, device):
    held_out = make_rows(40, seed=1)
    held_out[1]["label"] = ""
    path = write(runner, "new.csv", held_out)
    run = train(runner, make_rows(100), "label", device=device, test=path)
    arguments = ["--input", path, "--output", "rows.csv", "--keep", "label", "--device", device]
    result = runner.json("evaluate", "--model", run.folder / "model.safetensors", *arguments)
    assert_holds(result, {key: run.summary["test"][key] for key in ["loss", "accuracy", "roc_auc"]}, 1e-6)
    assert (result["rows"], result["rows_without_target"]) == (39, 1)
    written = list(csv.DictReader(io.StringIO((runner.folder / "rows.csv").read_text())))
    assert set(written.pop(1).values()) == {""}
    expected = [-np.log(float(row["p_" + row["label"]])) for row in written]
    assert numbers(written, "loss")[:, 0] == pytest.approx(expected, abs=1e-5)


def test_columns_match_by_name_or_else_by_position(runner):
    rows = make_rows(60)
    run = train(runner, rows, "label")
    expected = predict(runner, run, "train.csv")
    assert list(expected[0]) == ["prediction", "p_c0", "p_c1", "p_c2"]
    assert predict(runner, run, write(runner, "a.csv", rows, ["kind", "area", "x"])) == expected
    assert predict(runner, run, write(runner, "b.csv", rows, header=False)) == expected
    unlabelled = write(runner, "c.csv", rows, [name for name in rows[0] if name != "label"], header=False)
    assert predict(runner, run, unlabelled) == expected
    assert [row["id"] for row in predict(runner, run, "train.csv", "--keep", "id")] == [row["id"] for row in rows]
    assert runner.json("predict", "--model", run.folder, "--input", "a.csv")["columns"]["prediction"] == [
        row["prediction"] for row in expected
    ]


def test_unseen_categories_and_gaps_are_counted(runner):
    run = train(runner, make_rows(60), "label")
    path = runner.write("new.csv", "x,kind\n1,a\n1,new\n1,newer\n,a\n")
    result = runner("predict", "--model", run.folder, "--input", path)
    lines = result.stdout.splitlines()
    assert len(lines) == 5
    assert lines[1] != lines[2] == lines[3]
    assert "new.csv:3: Column 'kind' holds the unseen category 'new'" in result.stderr
    assert "2 such rows" in result.stderr
    assert "new.csv:5: Column 'x' is empty" in result.stderr


def test_wrong_inputs_are_named_and_nothing_is_overwritten(runner):
    run = train(runner, make_rows(60), "label")

    def error(command, content, *arguments):
        return runner.error(command, "--model", run.folder, "--input", runner.write("new.csv", content), *arguments)

    assert "no column 'kind'" in error("predict", "x,knid\n1,a\n")
    assert "new.csv:3: Column 'x' holds 'two'" in error("predict", "x,kind\n1,a\ntwo,a\n")
    assert "by position" in error("predict", "1,a\n2,b\n")
    assert "no column 'label'" in error("evaluate", "x,kind\n1,a\n")
    assert "new.csv:2: Column 'label' holds the label 'c7'" in error("evaluate", "x,kind,label\n1,a,c7\n")
    mended = runner.json("evaluate", "--model", run.folder, "--input", "new.csv", "--set", "data.label_map={c7: c0}")
    assert sum(mended["confusion"][0]) == 1
    assert "reads" in error("predict", "x,kind\n1,a\n", "--output", "./new.csv")
    assert (runner.folder / "new.csv").read_text() == "x,kind\n1,a\n"


def test_text_stays_text_in_a_spreadsheet(runner):
    rows = make_rows(60, classes=2)
    for row in rows:
        row["label"] = {"c0": "=SUM(A1)", "c1": "-"}[row["label"]]
    run = train(runner, rows, "label")
    formulas = ["=1+1", "+A1", "-2+3", "@cmd", "\t=1", " =1", "-inf"]
    harmless = ["-5", "+1.5e3", "+", "-", "a=b", 'say "hi", twice', "two\nlines"]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(
        [["=n", "x", "kind"], *([n, 0, "a"] for n in formulas + harmless)]
    )
    path = runner.write("new.csv", text.getvalue())

    guarded = predict(runner, run, path, "--keep", "0")
    assert [row["'=n"] for row in guarded] == ["'" + cell for cell in formulas] + harmless
    assert {row["prediction"] for row in predict(runner, run, "train.csv")} == {"'=SUM(A1)", "-"}
    assert "--verbatim" in runner("predict", "--model", run.folder, "--input", path).stderr
    assert [row["=n"] for row in predict(runner, run, path, "--keep", "0", "--verbatim")] == formulas + harmless


def test_two_classes_may_share_one_output(runner):
    rows = make_rows(200, classes=2)
    run = train(runner, rows, "label", "loss=BinaryCrossEntropy", validation=0)
    assert run.weights["2.bias"].shape == (1,)
    probabilities = numbers(predict(runner, run, "train.csv"), "p_c0", "p_c1")
    assert_holds(run.summary["train"], class_metrics([row["label"] for row in rows], probabilities, ["c0", "c1"]))
    assert run.summary["train"]["accuracy"] > 0.8


def test_several_flags_are_predicted_and_scored_each_on_its_own(runner):
    rows = [row | {"big": int(row["price"] > 2000), "wide": int(row["area"] > 1)} for row in make_rows(200)]
    run = train(runner, rows, ["big", "wide"], validation=0)
    predictions = predict(runner, run, "train.csv")
    assert list(predictions[0]) == ["prediction_big", "prediction_wide", "p_big", "p_wide"]
    truth, chosen = numbers(rows, "big", "wide"), numbers(predictions, "prediction_big", "prediction_wide")
    expected = {
        "accuracy": 1 - metrics.hamming_loss(truth, chosen),
        "f1": metrics.f1_score(truth, chosen, average="macro"),
        "roc_auc": metrics.roc_auc_score(truth, numbers(predictions, "p_big", "p_wide")),
    }
    assert_holds(run.summary["train"], expected)


def test_quantiles_get_a_column_each_and_the_median_is_scored(runner):
    rows = make_rows(200)
    run = train(runner, rows, "price", "loss={type: Quantile, quantiles: [0.1, 0.5, 0.9]}", validation=0)
    predictions, truth = predict(runner, run, "train.csv"), numbers(rows, "price")
    assert list(predictions[0]) == ["prediction_q0.1", "prediction_q0.5", "prediction_q0.9"]
    assert_holds(run.summary["train"], value_metrics(truth, numbers(predictions, "prediction_q0.5")))
    assert run.summary["train"]["coverage"]["q0.9"] == np.mean(truth <= numbers(predictions, "prediction_q0.9"))
