"""Write curves.json: scikit-learn's curves and areas for scores with many ties."""

import json
from pathlib import Path

import numpy as np
from sklearn import metrics
from sklearn.calibration import calibration_curve


def case(seed, rows, share, levels):
    random = np.random.default_rng(seed)
    labels = (random.random(rows) < share).astype(int)
    scores = np.clip(random.normal(0.35 + 0.3 * labels, 0.25), 0, 1)
    scores = np.round(scores * levels) / levels
    false_rates, recalls, thresholds = metrics.roc_curve(labels, scores, drop_intermediate=False)
    precisions = metrics.precision_recall_curve(labels, scores)[0]
    shares, means = calibration_curve(labels, scores, n_bins=5, strategy="quantile")
    record = {
        "labels": labels,
        "scores": scores,
        "thresholds": thresholds[1:],
        "false_positive_rates": false_rates[1:],
        "recalls": recalls[1:],
        "precisions": precisions[-2::-1],
        "bin_shares": shares,
        "bin_means": means,
    }
    areas = {
        "roc_auc": metrics.roc_auc_score(labels, scores),
        "pr_auc": metrics.average_precision_score(labels, scores),
    }
    return {key: values.tolist() for key, values in record.items()} | areas


cases = [case(0, 40, 0.5, 4), case(1, 63, 0.15, 10), case(2, 30, 0.7, 50), case(3, 12, 0.4, 1)]
Path(__file__).with_name("curves.json").write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n")
