"""Every release's pickled estimators must still predict, and the names of its Python package must still exist."""

import json
import pickle

import numpy as np
import pytest
import released


@pytest.mark.parametrize("file", sorted(released.STORE.glob("*/*.pickle")), ids=lambda file: file.parent.name)
def test_a_pickled_estimator_predicts_what_it_did(file):
    estimator, stored = pickle.loads(file.read_bytes())
    np.testing.assert_allclose(estimator.predict_proba(released.new_rows(file.parent)), stored, atol=1e-5)


def test_names_and_arguments_remain():
    interfaces = [json.loads(file.read_text()) for file in released.STORE.glob("*/interface.json")]
    promised = {name for interface in interfaces for name in interface.get("python", [])}
    assert promised
    assert promised - released.python_names() == set()
