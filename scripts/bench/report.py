"""Runs the measurements in turn, each in a fresh process, and prints their medians as Markdown tables."""

import compileall
import json
import os
import platform
import random
import statistics
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).parent
ROUNDS = 9
OURS = ["systemone", "systemone+aiohttp"]
EVERY = [*OURS, "typesafe-sdk", "httpx", "aiohttp"]
BLOCKING = ["systemone", "typesafe-sdk", "httpx"]
SIZES = {"questions": 100, "state": 10**6, "items": 1000}

# Each section: its columns, its rounds, and the arguments of each row's measurement.
SECTIONS = {
    "throughput": (
        ["Requests a second"],
        ROUNDS,
        {name: ["throughput", name] for name in EVERY}
        | {f"{name}, 5,000 gathered": ["throughput", name, 5000] for name in OURS}
        | {f"{name}, map": ["map_rate", name] for name in OURS},
    ),
    "cpu": (
        ["CPU µs a call"],
        ROUNDS,
        {f"{name}, sync": ["cpu_sync", name] for name in BLOCKING}
        | {f"{name}, async": ["cpu_async", name] for name in EVERY},
    ),
    "startup": (["ms to the first answer"], 61, {name: ["startup", name] for name in BLOCKING}),
    "scaling": (
        ["ms", "Peak MB"],
        ROUNDS,
        {
            f"{what}, {size * times:,}": ["scaling", what, size * times]
            for what, size in SIZES.items()
            for times in (1, 10)
        },
    ),
    "cache": (["Rows a second, no cache", "Filling it", "All cached"], ROUNDS, {"map": ["map_cached"]}),
    "map-memory": (["MB"], 1, {f"{rows:,} rows": ["map_memory", rows] for rows in (20_000, 200_000)}),
    "memory": (["MB after 10,000 calls", "MB after 100,000"], 1, {name: ["memory", name] for name in OURS}),
}


def measure(base, function, *arguments):
    command = [sys.executable, HERE / "measure.py", function, base, *map(str, arguments)]
    result = json.loads(subprocess.check_output(command))
    return result if isinstance(result, list) else [result]


def report(base, section):
    columns, rounds, rows = SECTIONS[section]
    results = {label: [] for label in rows}
    order = random.Random(0)
    for _ in range(rounds):  # interleaved and shuffled, so that a change in the machine's speed touches every row alike
        for label, arguments in order.sample(list(rows.items()), len(rows)):
            results[label].append(measure(base, *arguments))
    print(f"\n| {section} | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
    for label, runs in results.items():
        medians = [statistics.median(column) for column in zip(*runs, strict=True)]
        print(f"| {label} | {' | '.join(f'{m:,.0f}' if m >= 100 else f'{m:.3g}' for m in medians)} |", flush=True)


def main():
    sections = sys.argv[1:] or list(SECTIONS)
    if not set(sections) <= set(SECTIONS):
        sys.exit(f"The sections are {', '.join(SECTIONS)}.")
    compileall.compile_dir(HERE.parent.parent / "systemone", quiet=1)  # as pip has done for the others
    libraries = ", ".join(f"{name} {version(name)}" for name in ("typesafe-sdk", "httpx", "aiohttp", "pydantic"))
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.machine()}; {libraries}")
    with subprocess.Popen([sys.executable, HERE / "server.py"], stdout=subprocess.PIPE, text=True) as server:
        try:
            base = f"http://127.0.0.1:{int(server.stdout.readline())}"
            for section in sections:
                report(base, section)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
