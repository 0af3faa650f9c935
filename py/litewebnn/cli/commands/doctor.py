"""Show which browsers there are, and what their WebNN and WebGPU can do."""

import json
import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from typing import Any

from litewebnn.errors import Error
from litewebnn.graph.ir import OPERATORS
from litewebnn.hosting import chromium, extra
from litewebnn.hosting.downloads import cache
from litewebnn.hosting.probe import probe
from litewebnn.terminal import say, table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--json", action="store_true", help="print JSON, with each device's opSupportLimits()"
    )


async def main(args: Namespace) -> None:
    async with extra("playwright.async_api").async_playwright() as playwright:
        paths = chromium.candidates(playwright)
    browsers = {}
    for path in paths:
        try:
            browsers[path] = await probe(path)
        except Error as error:
            browsers[path] = {"error": str(error)}
    if args.json:
        print(json.dumps(browsers))
        return
    for path, found in browsers.items():
        note = "  (the commands use this one)" if path == paths[0] else ""
        say(f"{path}{note}\n{table(_rows(found), '  ')}")
    if not any(found.get("webnn") == "works" for found in browsers.values()):
        say("No browser here has a working WebNN, so models will fall back. Chrome and Edge have one.")
    else:
        say("Where it finds no GPU or NPU, a browser may answer for them with the CPU.")
    say(
        table(
            [("npm", shutil.which("npm") or "missing: install Node.js, to fetch Pyodide"), ("cache", cache())]
        )
    )


def _rows(found: Mapping[str, Any]) -> list[tuple[str, str]]:
    if "error" in found:
        return [("broken", found["error"])]
    devices = [(f"WebNN {kind}", _abilities(limits)) for kind, limits in found["devices"].items()]
    jspi = "yes" if found["jspi"] else "no, so Interpreter uses the fallback"
    isolated = (
        "yes, so the fallback can use threads" if found["isolated"] else "no, so the fallback has one thread"
    )
    return [
        ("version", found["version"]),
        *(devices or [("WebNN", "missing")]),
        ("WebGPU", _adapter(found["webgpu"])),
        ("JSPI", jspi),
        ("isolated", isolated),
    ]


def _adapter(facts: Mapping[str, Any] | str) -> str:
    if isinstance(facts, str):
        return f"missing: {facts}"
    kind = "software, for right answers but not for speed" if facts["isSoftware"] else "hardware"
    return f"{facts['name']}: {kind}; tensors up to {facts['bindingBytes'] >> 20} MiB"


def _abilities(limits: Mapping[str, Any] | str) -> str:
    if isinstance(limits, str):
        return f"refused ({limits})"
    names = [op.webnn for op in OPERATORS.values() if op.webnn]
    lacking = [
        name for name in names if not any(entry.get("dataTypes") for entry in limits.get(name, {}).values())
    ]
    counted = f"{len(names) - len(lacking)} of {len(names)} operators{f' (not {_listed(lacking)})' if lacking else ''}"
    return f"works: {counted}; {limits['preferredInputLayout']}; {_listed(limits['input']['dataTypes'])}"


def _listed(names: list[str]) -> str:
    return ", ".join(names)
