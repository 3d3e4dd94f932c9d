"""The script that sums up the tests' results."""

import os
import subprocess
import sys

import pytest
from support import ROOT


@pytest.mark.parametrize(("reason", "strict", "code"), [("needs NCCL", "1", 0), ("lazy", "1", 1), ("lazy", "0", 0)])
def test_only_listed_skips_pass_ci(runner, reason, strict, code):
    cases = ["", '<skipped message="x.cpp:3&#10;no GPU"/>', f'<skipped message="{reason}"/>']
    runner.write("results.xml", f"<testsuite>{''.join(f'<testcase>{case}</testcase>' for case in cases)}</testsuite>")
    command = [sys.executable, ROOT / "scripts" / "count_tests.py", runner.folder]
    result = subprocess.run(command, env=os.environ | {"LAMINA_STRICT_SKIPS": strict}, capture_output=True, text=True)
    assert result.returncode == code
    assert "1 passed, 0 failed, 2 skipped (1 for want of a GPU" in result.stdout
    assert ("lazy" in result.stdout) == (reason == "lazy")
