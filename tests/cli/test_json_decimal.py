"""data.decimal applies to the texts of a JSON file, and never to its true numbers."""

import json


def test_true_numbers_keep_their_value_beside_texts_with_a_decimal_comma(runner):
    cells = [1.101, "1,5", 1.999] * 20
    table = runner.write("t.jsonl", "".join(json.dumps({"a": a, "y": i + 0.5}) + "\n" for i, a in enumerate(cells)))
    run = runner.train({"data": {"train": table, "target": "y", "decimal": ","}, "train": {"epochs": 1}})
    assert "1.101 to 1.999" in run.stderr
