"""Writes the reference of the built-in layers and losses from their own declarations.

python3 scripts/plugin_reference.py build/runner/runner > docs/plugin-reference.md
"""

import json
import subprocess
import sys
from typing import Any

INTRODUCTION = """# Reference of layers and losses

`scripts/plugin_reference.py` writes this page from the plugins' own declarations, which `runner plugins NAME` also
prints. [Layers and losses](layers.md) explains how they fit together.
"""


def option_row(option: dict[str, Any]) -> str:
    default = option["default"]
    shown = "" if default is None else f"`{default if isinstance(default, str) else json.dumps(default)}`"
    cells = [
        f"`{option['name']}`",
        option["type"],
        "required" if option["required"] else shown,
        option["allowed"],
        option["help"],
    ]
    return f"| {' | '.join(cells)} |\n"


def section(plugin: dict[str, Any]) -> str:
    kind = {"loss": "", "embedding": " An embedding."}.get(plugin["kind"], f" A {plugin['kind']} layer.")
    text = f"\n### {plugin['name']}\n\n{plugin['help']}.{kind}\n"
    if plugin["options"]:
        text += "\n| Option | Type | Default | Allowed | Meaning |\n|---|---|---|---|---|\n"
    return text + "".join(map(option_row, plugin["options"]))


def main() -> None:
    listing = subprocess.run([sys.argv[1], "plugins", "--json"], check=True, capture_output=True).stdout
    plugins = [plugin for plugin in json.loads(listing)["plugins"] if plugin["built_in"]]
    layers = "".join(section(plugin) for plugin in plugins if plugin["kind"] != "loss")
    losses = "".join(section(plugin) for plugin in plugins if plugin["kind"] == "loss")
    print(f"{INTRODUCTION}\n## Layers\n{layers}\n## Losses\n{losses}", end="")


if __name__ == "__main__":
    main()
