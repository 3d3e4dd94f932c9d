"""Dense neural networks for tables, on an NVIDIA GPU or a CPU.

`Classifier` and `Regressor` are scikit-learn estimators. `train` takes any config that the command line does, and
`load` opens what either has saved.
"""

import importlib
from typing import TYPE_CHECKING, Any

from ._errors import InputError, LaminaError, LaminaWarning, RunError

if TYPE_CHECKING:
    from ._estimators import Classifier, Regressor
    from ._library import __version__
    from ._model import Model, load, train

__all__ = [
    "Classifier",
    "InputError",
    "LaminaError",
    "LaminaWarning",
    "Model",
    "Regressor",
    "RunError",
    "__version__",
    "load",
    "train",
]

# Importing scikit-learn takes about a second, so each module waits until one of its names is used.
_HOMES = {
    "Classifier": "._estimators",
    "Regressor": "._estimators",
    "Model": "._model",
    "load": "._model",
    "train": "._model",
    "__version__": "._library",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'lamina' has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
