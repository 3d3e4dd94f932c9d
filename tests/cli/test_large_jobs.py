"""Jobs that are large in one way stay small in the others."""

import gzip
import resource

import numpy as np
import pytest
import samples
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

SMALL = {"model": [{"type": "Linear", "units": 8}, "Tanh", "Linear"], "train": {"epochs": 1}}


def test_wide_one_hot_columns_are_held_to_the_budget(runner):
    rows = np.arange(12_000)
    table = samples.write_csv(runner.folder / "t.csv", {"u": [f"u{i % 2000}" for i in rows], "y": np.sin(rows)})
    config = runner.write("c.yaml", SMALL | {"data": {"train": table, "target": "y", "memory": "50MB"}})
    runner.environment["LAMINA_CACHE"] = str(runner.folder)
    check, wide = ["check", "--device=cpu", "--config", config], "--set=data.max_categories=2000"
    assert "streamed in chunks" in runner(*check, wide).stderr
    assert "streamed" not in runner(*check).stderr
    assert "streamed" not in runner(*check, wide, "--set=model.0=Embedding").stderr


def test_a_gzip_file_of_several_members_is_judged_by_all(runner):
    member = gzip.compress(b"1.5,2.5,3.5\n4.5,5.5,6\n" * 100_000)
    table = runner.write("t.csv.gz", gzip.compress(b"a,b,y\n") + member * 40 + gzip.compress(b"1,2,3\n"))
    config = runner.write("c.yaml", SMALL | {"data": {"train": table, "target": "y", "memory": "50MB"}})
    assert "is gzipped. Unpack it" in runner.error("check", "--device=cpu", "--config", config)
