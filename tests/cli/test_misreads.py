"""Values and files that could be taken for what they are not."""

import numpy as np
import pytest
from test_streaming import cache, config_of  # noqa: F401

both_ways = pytest.mark.parametrize("reading", [{}, {"chunk_rows": 16}], ids=["in memory", "streamed"])
X = np.random.default_rng(0).normal(size=200).round(3)


def table(runner, name="t.csv", **columns):
    """Each column's cells repeat to the length of X."""
    columns = {"x": X} | {name: np.resize(cells, len(X)) for name, cells in columns.items()}
    lines = [",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)]]
    return runner.write(name, "\n".join(lines) + "\n")


def predictions(runner, run, path):
    return runner.json("predict", "--model", run.folder, "--input", path)["columns"]


@both_ways
def test_zero_padded_codes_are_categories_for_an_automatic_model(runner, reading):
    codes, levels = ["01001", "54001", "06037", "36061"], np.resize([30, 0, -30, 10], len(X))
    path = table(runner, county=codes, month=["01", "07", "12"], y=levels + X)
    run = runner.train({"data": {"train": path, "target": "y", "test": 0.2} | reading})
    assert run.config["data"]["categorical"] == ["county"]
    assert run.summary["test"]["r2"] > 0.98
    assert "unseen" not in runner("predict", "--model", run.folder, "--input", path).stderr
    warnings = runner.train(config_of(path, target="y", **reading)).stderr
    assert "'county' has leading zeros" in warnings and "data.categorical" in warnings and "'month' has" not in warnings


@both_ways
@pytest.mark.parametrize("first", [10**16, 2**63, -(10**25)])
def test_long_labels_stay_apart(runner, reading, first):
    labels = [str(first + i) for i in range(3)]
    run = runner.train(config_of(table(runner, y=labels), target="y", **reading))
    assert set(predictions(runner, run, "t.csv")) == {"prediction", *(f"p_{label}" for label in labels)}


def test_long_labels_in_an_array_get_a_warning(runner):
    np.save(runner.folder / "t.npy", np.column_stack([np.arange(40) % 7, 10**17 + np.arange(40) % 2 * 1000]))
    assert "may merge with others" in runner.train(config_of("t.npy", target=-1)).stderr


@both_ways
@pytest.mark.parametrize(
    "cells",
    [
        [0.3, 0.1 + 0.2],
        [1.0, 0.99999994, 1.0000001],
        [-1e9 / 3, -1e9 / 3 + 1e-7],
        X + 0.1 + 0.2 - X - 0.3,
        [0, 5.55111512312578e-17, -1.11022302462516e-16],
    ],
)
def test_a_column_that_is_constant_but_for_rounding_is_not_scaled_by_its_noise(runner, reading, cells):
    path = table(runner, c=cells, y=2 * X)
    new = runner.write("new.csv", f"x,c\n0.5,{cells[0]}\n0.5,{cells[0] + 0.01}\n")
    for keys in [{}, {"features": ["x", "c"]}]:
        run = runner.train(config_of(path, target="y", **reading, **keys) | {"model": ["Linear"]})
        same, moved = predictions(runner, run, new)["prediction"]
        assert moved == pytest.approx(same, abs=0.1)


def test_a_column_that_varies_finely_is_kept(runner):
    path = table(runner, lat=40.7127 + X * 1e-6, second=1_700_000_000 + np.arange(7), charge=X * 1e-19, y=X)
    assert "constant" not in runner.train(config_of(path, target="y")).stderr


@both_ways
def test_a_label_that_means_missing_is_named_with_the_way_out(runner, reading):
    config = config_of(table(runner, y=['"NA"', '"EU"', '"APAC"']), target="y", **reading)
    stderr = runner.train(config).stderr
    assert "t.csv:2: Column 'y' holds 'NA'" in stderr and "data.label_map, as in {'NA': NAME}" in stderr
    mapped = runner.train(config, "data.label_map={'NA': NorthAm}")
    assert sum(mapped.summary["rows"].values()) == len(X) and "holds 'NA'" not in mapped.stderr


def test_na_is_a_label_where_the_format_has_nulls(runner):
    labels = np.resize(['"NA"', '"EU"', "null", '"APAC"'], len(X))
    path = runner.write("t.jsonl", "".join(f'{{"x": {x}, "y": {y}}}\n' for x, y in zip(X, labels, strict=True)))
    run = runner.train(config_of(path, target="y", test=table(runner, y=["NA", "EU"])))
    assert list(predictions(runner, run, path)) == ["prediction", "p_APAC", "p_EU", "p_NA"]
    assert run.summary["rows"] == {"train": 135, "validation": 15, "test": 200}


@both_ways
def test_ids_with_a_few_repeats_are_left_out(runner, reading):
    counted = np.arange(200) - (np.arange(200) % 50 == 9)
    drawn = np.random.default_rng(1).integers(0, 200, 200)
    path = table(runner, row=counted, order_id=7000 + 3 * counted, shop_id=counted % 40, drawn=drawn, y=X)
    assert runner.train(config_of(path, target="y", **reading)).config["data"]["ignore"] == ["row", "order_id"]


@both_ways
def test_ids_that_start_high_or_start_again_are_left_out(runner, reading):
    counted = 1800 + np.arange(200) - (np.arange(200) % 50 == 9)
    joined = {"Unnamed: 0": np.arange(50)}
    path = table(runner, customer_no=counted, ID_client=counted, year=counted, hour=np.arange(24), **joined, y=X)
    ignored = runner.train(config_of(path, target="y", **reading)).config["data"]["ignore"]
    assert ignored == ["customer_no", "ID_client", "Unnamed: 0"]
    path = runner.write("t.csv", ",x,y\n" + "".join(f"{i % 120},{x},{x}\n" for i, x in enumerate(X)))
    assert "Column 0 is left out as an id" in runner.train(config_of(path, target="y", **reading)).stderr


@both_ways
def test_one_date_throughout_needs_no_order(runner, reading):
    run = runner.train(config_of(table(runner, updated=["08/03/24 23:00:00"], y=X), target="y", **reading))
    assert "Left out as constant or empty: column 'updated'" in run.stderr


@pytest.mark.parametrize("target", [-1, 2021, "2021"])
def test_a_year_names_a_column(runner, target):
    path = runner.write(
        "t.csv", "Land,2019,2020,2021\n" + "".join(f"L{i % 3},{x},{x * x},{x}\n" for i, x in enumerate(X))
    )
    assert runner.train(config_of(path, target=target)).summary["rows"] == {"train": 140, "validation": 20, "test": 40}


def test_a_header_one_name_short_is_never_silent(runner):
    path = runner.write("t.csv", "x,y\n" + "".join(f"{i * 3},{x},{i % 2}\n" for i, x in enumerate(X)))
    assert "t.csv:1: The header has 2 names for 3 columns" in runner.train(config_of(path, target="y")).stderr


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("seed:\u00a01\ndata:\n  train: t.csv\n", ":1:6", "no-break space"),
        ("data:\n\u00a0\u00a0train: t.csv\n", ":2:1", "no-break space"),
        ("data: {train: t.csv,\u00a0target: y}\n", ":1:21", "no-break space"),
        ("```yaml\ndata: {train: t.csv}\n```\n", ":1", "Markdown fence"),
    ],
)
def test_a_pasted_config_is_refused_for_its_real_cause(runner, text, place, cause):
    message = runner.error("check", "--config", runner.write("c.yaml", text))
    assert f"c.yaml{place}: " in message and cause in message


def test_a_no_break_space_may_stand_in_a_name_or_a_comment(runner):
    table(runner, **{"a:\u00a0b": X, "unit\u00a0price": X})
    text = "data: # note:\u00a0this\n  train: t.csv\n  ignore: 'a:\u00a0b'\n  target: unit\u00a0price\n"
    assert "1 input" in runner("check", "--config", runner.write("c.yaml", text)).stdout
