"""A program that was built against the first C header must run unchanged, and its source must still compile."""

import re
import shutil
import subprocess

import pytest
from support import BUILD, ROOT

STORE = ROOT / "tests" / "compatibility"
FROZEN, PRESENT = STORE / "abi2" / "vendor", ROOT / "core" / "include"


def build_and_run(folder, source, headers, *arguments):
    library = BUILD / "core" / "api"
    linking = [f"-L{library}", "-llamina", f"-Wl,-rpath,{library}"]
    subprocess.run(["cc", "-Werror", f"-I{headers}", source, "-o", folder / "program", *linking], check=True)
    result = subprocess.run([folder / "program", *arguments], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return dict(line.split(": ", 1) for line in result.stdout.splitlines())


@pytest.mark.parametrize("headers", [FROZEN, PRESENT], ids=["built then", "built now"])
def test_a_program_gets_what_it_did(tmp_path, headers):
    shutil.copytree(STORE / "1.0.0", tmp_path, dirs_exist_ok=True)
    facts = build_and_run(tmp_path, STORE / "abi2" / "client.c", headers, "table/finished", "series/finished")
    for line in (STORE / "abi2" / "client.txt").read_text().splitlines():
        name, stored = line.split(": ", 1)
        assert facts[name] == stored or float(facts[name]) == pytest.approx(float(stored), rel=1e-5), name
    # A later release may fit its intervals in a better way.
    assert float(facts["bounded lower"]) < float(facts["bounded prediction"]) < float(facts["bounded upper"])


def test_every_field_constant_and_function_is_as_it_was(tmp_path):
    header = re.sub(r"/\*.*?\*/", "", (FROZEN / "lamina" / "lamina.h").read_text(), flags=re.DOTALL)
    numbers = [name for enum in re.findall(r"enum \{[^}]*", header) for name in re.findall(r"LAMINA_\w+", enum)]
    for struct, body in re.findall(r"typedef struct (\w+) \{([^}]*)", header):
        for function, value in re.findall(r"\(\*(\w+)\)[^;]*;|(\w+);", body):
            numbers += [f"offsetof({struct}, {function or value})", f"sizeof((({struct}*)0)->{function or value})"]
    # These two lie in arrays, so unlike the other structs they cannot grow.
    numbers += ["sizeof(LaminaCell)", "sizeof(LaminaResultColumn)"]
    declarations, functions = zip(
        *re.findall(r"^(\w[\w ]*\*? (lamina_\w+)\([^;]*;)", header, re.MULTILINE), strict=True
    )
    assert len(numbers) > 100 and len(functions) > 25
    # C refuses a second declaration of another type, and the linker a function that is gone.
    lines = ["#include <lamina/lamina.h>", "#include <stdio.h>", *declarations]
    lines += ["void* functions[] = {" + ", ".join(functions) + "};", "int main(void) {"]
    lines += [f'printf("{number}: %d\\n", (int){number});' for number in numbers]
    source = tmp_path / "layout.c"
    source.write_text("\n".join([*lines, "}\n"]))
    assert build_and_run(tmp_path, source, PRESENT) == build_and_run(tmp_path, source, FROZEN)
