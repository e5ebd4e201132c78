"""Prints how many test cases passed and failed, given the build events of one `bazel test`.

The events name this run's results alone, whereas bazel-testlogs also keeps stale ones.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    if case.find("skipped") is not None or case.get("status") == "notrun":
        return "skipped"
    return "passed"


def count(result: dict[str, Any]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            tree = ElementTree.parse(unquote(urlparse(output["uri"]).path))
            counts.update(outcome(case) for case in tree.iter("testcase"))
    # A binary can also fail outside its cases, as by a crash on exit.
    if result["status"] != "PASSED":
        counts["failed"] = max(counts["failed"], 1)
    return counts


def main() -> None:
    total: Counter[str] = Counter()
    for line in Path(sys.argv[1]).read_text().splitlines():
        event = json.loads(line)
        if "testResult" in event:
            total += count(event["testResult"])
    if total["skipped"]:
        print(f"{total['skipped']} test cases were skipped.", file=sys.stderr)
    print(total["passed"], total["failed"])


if __name__ == "__main__":
    main()
