"""Print one line that counts the test cases in a folder of JUnit XML files, and name each skip that is not expected.

Where LAMINA_STRICT_SKIPS is 1, as in CI, such a skip is a failure.
"""

import os
import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

NO_GPU = re.compile(r"no GPU|No such GPU can be used")
LISTING = Path(__file__).resolve().parents[1] / "tests" / "allowed_skips.txt"


def reason_to_skip(case: ElementTree.Element) -> str | None:
    if (skipped := case.find("skipped")) is not None:
        return " ".join(f"{skipped.get('message', '')} {skipped.text or ''}".split())
    return "It is disabled." if case.get("status") == "notrun" else None


def outcome(case: ElementTree.Element, allowed: list[str]) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    if (reason := reason_to_skip(case)) is None:
        return "passed"
    if NO_GPU.search(reason):
        return "gpu"
    if any(re.search(pattern, reason) for pattern in allowed):
        return "listed"
    print(f"{case.get('classname')}.{case.get('name')} was skipped for a reason that {LISTING.name} lacks: {reason}")
    return "unlisted"


def main() -> None:
    allowed = [line for line in LISTING.read_text().splitlines() if line and not line.startswith("#")]
    reports = [ElementTree.parse(report) for report in Path(sys.argv[1]).glob("*.xml")]
    counts = Counter(outcome(case, allowed) for report in reports for case in report.iter("testcase"))
    skipped = counts["gpu"] + counts["listed"] + counts["unlisted"]
    print(
        f"{counts['passed']} passed, {counts['failed']} failed, {skipped} skipped ({counts['gpu']} for want of a GPU, "
        f"{counts['listed']} for a listed reason, {counts['unlisted']} for another)"
    )
    sys.exit(1 if counts["unlisted"] and os.environ.get("LAMINA_STRICT_SKIPS") == "1" else 0)


if __name__ == "__main__":
    main()
