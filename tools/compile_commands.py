#!/usr/bin/env python3
"""Writes compile_commands.json for editors, with host and device code.

Usage: tools/compile_commands.py [TARGET_PATTERN]   (default //...)
"""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def bazel(*arguments: str) -> str:
    command = [str(ROOT / "tools/bazel"), *arguments]
    result = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode:
        sys.exit(result.returncode)
    return result.stdout


def implied_flags(compiler: str) -> list[str]:
    """The pinned clang finds its libraries by a file beside it, which an editor does not read."""
    return [
        flag
        for config in Path(compiler).parent.glob("*-conda-*.cfg")
        for flag in [f"--target={config.stem}", f"--config={config}"]
    ]


def main() -> None:
    pattern = sys.argv[1] if len(sys.argv) > 1 else "//..."
    # Generated headers must exist before an editor can include them. None needs a kernel.
    bazel("build", *bazel("query", 'filter("[.]h$", kind("generated file", //...:*))').split())
    # The execution root changes with every build, so external paths go to the output base.
    output_base = Path(bazel("info", "output_base").strip())
    query = f'mnemonic("CppCompile|DeviceCompile", {pattern})'
    graph = json.loads(bazel("aquery", "--output=jsonproto", "--noinclude_artifacts", query))

    commands = {}
    for action in graph.get("actions", []):
        arguments = [
            str(output_base / word) if word.startswith("external/") else word
            for word in action["arguments"]
        ]
        arguments[1:1] = implied_flags(arguments[0])
        source = arguments[arguments.index("-c") + 1]
        if not source.startswith("bazel-out/"):
            commands[source] = {"directory": str(ROOT), "file": source, "arguments": arguments}

    output = ROOT / "compile_commands.json"
    output.write_text(json.dumps(list(commands.values()), indent=1) + "\n")
    print(f"Wrote {len(commands)} commands to {output}")


if __name__ == "__main__":
    main()
