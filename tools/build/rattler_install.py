"""Installs conda packages where there is no conda client. install.sh runs it.

Usage: rattler_install.py PREFIX PACKAGE_CACHE < lines of path, SHA-256 and MD5
"""

import asyncio
import os
import sys
from pathlib import Path
from typing import Any

from rattler import Channel, ChannelConfig, Client, Config, PackageRecord, RepoDataRecord, install
from rattler.package.build_string import BuildString
from ruamel.yaml import YAML

CHANNEL = "conda-forge"


def conda_settings() -> dict[str, Any]:
    """What the machine and the user have set for conda. The later source wins, as it does there."""
    paths = ["/etc/conda/.condarc", "/etc/conda/condarc", "~/.config/conda/.condarc"]
    paths += ["~/.conda/.condarc", "~/.condarc", "~/.mambarc", os.environ.get("CONDARC", "")]
    settings: dict[str, Any] = {}
    for path in (Path(path).expanduser() for path in paths):
        if path.is_file():
            settings |= YAML(typ="safe").load(path) or {}
    if alias := os.environ.get("CONDA_CHANNEL_ALIAS"):
        settings["channel_alias"] = alias
    return settings


def channel_url() -> str:
    settings = conda_settings()
    mirrors = [
        os.environ.get("LOCKSTEP_CONDA_CHANNEL"),
        *settings.get("mirrored_channels", {}).get(CHANNEL, []),
        *(url for url in settings.get("channels", []) if url.rstrip("/").endswith(f"/{CHANNEL}")),
    ]
    server = settings.get("custom_channels", {}).get(CHANNEL) or settings.get("channel_alias")
    channel = Channel(CHANNEL, ChannelConfig(server.rstrip("/") + "/") if server else None)
    return str(next(filter(None, mirrors), channel.base_url)).rstrip("/")


def record(channel: str, line: str) -> RepoDataRecord:
    path, sha256, _ = line.split()
    subdir, file = path.split("/")
    name, version, build = file.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
    digest = bytes.fromhex(sha256)
    package = PackageRecord(name, version, BuildString(build), 0, subdir, sha256=digest)
    return RepoDataRecord(package, file, f"{channel}/{path}", channel)


def main() -> None:
    prefix, cache = map(Path, sys.argv[1:])
    channel = channel_url()
    records = [record(channel, line) for line in sys.stdin]
    client = Client.from_config(Config.load_from_default_locations("pixi"))
    asyncio.run(install(records, prefix, cache, client=client, show_progress=False))
    # rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)


if __name__ == "__main__":
    main()
