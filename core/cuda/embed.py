#!/usr/bin/env python3
"""Write the C++ file that holds the headers which NVRTC needs: embed.py OUTPUT CORE_FOLDER HEADER..."""

import sys
from pathlib import Path


def main() -> None:
    output, core, *headers = map(Path, sys.argv[1:])
    entries = []
    for header in headers:
        name = header.resolve().relative_to(core.resolve()).as_posix().removeprefix("include/")
        entries.append(f'  {{"{name}", R"embedded({header.read_text()})embedded"}},\n')
    output.write_text(
        '#include "cuda/compiler.h"\n\nstd::span<const lamina::EmbeddedHeader> lamina::embedded_headers() {\n'
        f"static const EmbeddedHeader headers[] = {{\n{''.join(entries)}}};\nreturn headers;\n}}\n"
    )


if __name__ == "__main__":
    main()
