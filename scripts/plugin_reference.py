"""Writes the reference of the built-in plugins from their own declarations.

python3 scripts/plugin_reference.py build/runner/runner > docs/plugin-reference.md
"""

import json
import subprocess
import sys
from typing import Any

INTRODUCTION = """# Reference of the built-in plugins

`scripts/plugin_reference.py` writes this page from the plugins' own declarations, which `runner plugins NAME` also
prints. [Layers and losses](layers.md) explains how they fit together, and [Config](config.md#optimizers) has
more on the optimizers.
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
    kind = {"loss": "", "optimizer": "", "embedding": " An embedding."}.get(
        plugin["kind"], f" A {plugin['kind']} layer."
    )
    text = f"\n### {plugin['name']}\n\n{plugin['help']}.{kind}\n"
    if plugin["options"]:
        text += "\n| Option | Type | Default | Allowed | Meaning |\n|---|---|---|---|---|\n"
    return text + "".join(map(option_row, plugin["options"]))


def main() -> None:
    listing = subprocess.run([sys.argv[1], "plugins", "--json"], check=True, capture_output=True).stdout
    plugins = [plugin for plugin in json.loads(listing)["plugins"] if plugin["built_in"]]
    headings = {"loss": "Losses", "optimizer": "Optimizers"}
    print(INTRODUCTION, end="")
    for heading in ("Layers", *headings.values()):
        chosen = [plugin for plugin in plugins if headings.get(plugin["kind"], "Layers") == heading]
        print(f"\n## {heading}\n{''.join(map(section, chosen))}", end="")


if __name__ == "__main__":
    main()
