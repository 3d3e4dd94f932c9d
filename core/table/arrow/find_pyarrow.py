"""Prints the folder of pyarrow's wheel, and its libraries of Arrow and Parquet. Prints nothing without such a wheel."""

import importlib.util
from pathlib import Path

LEAST_VERSION = 2100

spec = importlib.util.find_spec("pyarrow")
if spec is not None and spec.origin is not None:
    folder = Path(spec.origin).resolve().parent
    libraries = [path for name in ("arrow", "parquet") for path in folder.glob(f"lib{name}.so.*")]
    if len(libraries) == 2 and all(int(path.name.split(".")[2]) >= LEAST_VERSION for path in libraries):
        print(folder, *libraries, sep="\n")
