"""Print one line that counts the test cases in a folder of JUnit XML files."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "skipped" if case.find("skipped") is not None or case.get("status") == "notrun" else "passed"


def main() -> None:
    reports = Path(sys.argv[1]).glob("*.xml")
    counts = Counter(outcome(case) for report in reports for case in ElementTree.parse(report).iter("testcase"))
    print(", ".join(f"{counts[name]} {name}" for name in ("passed", "failed", "skipped")))


if __name__ == "__main__":
    main()
