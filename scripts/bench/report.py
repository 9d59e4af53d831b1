"""Runs the measurements in turn, each in a fresh process, and prints their medians as Markdown tables."""

import compileall
import itertools
import json
import os
import platform
import random
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import certifi
import interfaces
import trustme
from load import BOTTLENECKS
from matrix import FEATURES, WAYS_TO_ASK
from policy import NAMES

HERE = Path(__file__).parent
ROUNDS = 5
OURS = ["systemone", "systemone+aiohttp"]
EVERY = [*OURS, "typesafe-sdk", "httpx", "aiohttp"]
BLOCKING = ["systemone", "typesafe-sdk", "httpx"]
SIZES = {"questions": 100, "state": 10**6, "items": 1000}

STORES = ["sqlite", "redis"]
PEERS = ["systemone", "typesafe-sdk"]
WAYS = [("systemone", "gather"), ("systemone", "map"), ("typesafe-sdk", "gather")]
LIMITS = {"400 at 25": [400, 25, 25], "2,000 at 100": [2000, 100, 10]}
# The measurements of these sections run two at a time.
UNHURRIED = ("throttling", "games", "overload", "stalls", "fallback", "packing", "matrix", "features", "frames")

# Each section: its columns, its rounds, and the arguments of each row's measurement.
SECTIONS = {
    "throughput": (
        ["Requests a second"],
        3,
        {name: ["throughput", name] for name in EVERY}
        | {f"{name}, 5,000 gathered": ["throughput", name, 5000] for name in [*OURS, "aiohttp"]}
        | {f"{name}, map": ["map_rate", name] for name in OURS},
    ),
    "cpu": (
        ["CPU µs a call"],
        ROUNDS,
        {f"{name}, sync": ["cpu_sync", name] for name in BLOCKING}
        | {f"{name}, async": ["cpu_async", name] for name in EVERY},
    ),
    "startup": (["ms to the first answer"], 31, {name: ["startup", name] for name in BLOCKING}),
    "tls-throughput": (["Requests a second"], 3, {name: ["throughput", name] for name in [*OURS, "typesafe-sdk"]}),
    "tls-startup": (["ms to the first answer"], 31, {name: ["startup", name] for name in BLOCKING}),
    "throttling": (
        ["Failed", "Time over the ideal", "429s"],
        1,
        {
            f"{work}, Retry-After {after or 'absent'}, {name}, {way}": ["load.throttled", name, way, *limit, after]
            for work, limit in LIMITS.items()
            for after in ("", "0", "1")
            for name, way in WAYS
        }
        | {
            f"{work}, rate= set, {way}": ["load.throttled", "systemone", way, *limit, "1", "told"]
            for work, limit in LIMITS.items()
            for way in ("gather", "map")
        },
    ),
    "games": (
        ["% answered", "Refusals for each", "% answered, plain", "Refusals for each, plain", "Held of 10"],
        1,
        {name: ["policy.beside_plain", name] for name in NAMES},
    ),
    "overload": (
        ["% of capacity answered", "% of sent answered"],
        1,
        {
            f"{bottleneck}, load {load}, {name}": ["load.overloaded", name, bottleneck, load]
            for bottleneck, (_, options) in BOTTLENECKS.items()
            for load in (1.2, 2)
            for name in (PEERS[:1] if options else PEERS)
        },
    ),
    "stalls": (
        ["Seconds"],
        1,
        {
            f"{name}, {kind}, after {earlier} calls": ["load.stalled", name, kind, earlier]
            for name, kind in [*itertools.product(PEERS, ("sync", "async")), ("systemone+aiohttp", "async")]
            for earlier in (5, 0)
        },
    ),
    "fallback": (
        ["Failed of 100", "Slow", "Median ms"],
        1,
        {fault: ["load.failing_over", fault] for fault in ("dead", "hanging")},
    ),
    "scaling": (
        ["ms", "Peak MB"],
        ROUNDS,
        {
            f"{what}, {size * times:,}": ["scaling", what, size * times]
            for what, size in SIZES.items()
            for times in (1, 10)
        },
    ),
    "strategies": (
        ["Requests", "Tokens", "ms", "Peak MB"],
        5,
        {
            f"{kind}, {size * times:,}": ["strategies.scaling", kind, size * times]
            for kind, size in {"windows": 200_000, "pick": 5000, "taxonomy": 5000}.items()
            for times in (1, 10)
        },
    ),
    "images": (
        ["CPU ms", "kB of the photo", "kB of the request"],
        3,
        {model: ["images.fitting", model] for model in ("clef", "clairic", "jev")},
    ),
    "statement": (["Requests", "ms", "Peak MB"], 5, {f"{n} lines": ["strategies.statement", n] for n in (50, 500)}),
    "headings": (
        ["Requests for the headings", "Their tokens", "All requests", "All tokens", "ms"],
        3,
        {f"{n:,} lines": ["strategies.headings", n] for n in (500, 5000)},
    ),
    "slow-rows": (["Time over the ideal"], 3, {"annotate": ["tables.slow_rows"]}),
    "tables": (["ms", "Peak MB"], 3, {f"{rows:,} rows": ["tables.scaling", rows] for rows in (2000, 20_000)}),
    "packing": (
        ["Rows a second", "After the first minute", "Seconds"],
        1,
        {
            f"{name}, {rows:,} rows, pack {pack}": ["packing.at_jevs_limits", name, rows, pack]
            for name, rows, pack in [
                ("annotate", 100_000, 64),
                ("systemone", 100_000, 64),
                ("systemone", 64_000, 32),
                ("systemone", 64_000, "32 unchecked"),
                ("systemone", 1800, 0),
                ("jev-ultralightspeed", 64_000, "default"),
                ("jev-ultralightspeed", 64_000, 32),
            ]
        },
    ),
    "packing-cpu": (
        ["Rows a second, unpacked", "Packed", "Times"],
        3,
        {f"{count} questions": ["packing.unlimited", count] for count in (1, 3)},
    ),
    "beside-the-peer": (
        ["CPU µs a row", "Bytes a row"],
        5,
        {"jev-ultralightspeed": ["interfaces.peer_per_row", 50_000]}
        | {way: ["interfaces.per_row", way, 50_000] for way in interfaces.WAYS},
    ),
    "features": (
        ["CPU µs a row", "Bytes a row"],
        1,
        {
            f"{features}, {way}, {kind}, {rows:,} rows": ["interfaces.per_row", way, rows, features, kind]
            for features in interfaces.FEATURES
            for way in interfaces.WAYS
            for kind in ("sync", "async")
            for rows in (2000, 200_000)
        },
    ),
    "frames": (
        ["CPU µs a row", "Bytes a row"],
        1,
        {
            f"{library}, {state}, {way}, {kind}, {rows:,} rows": [
                "interfaces.per_row",
                way,
                rows,
                "pack",
                kind,
                library,
                state,
            ]
            for way in ("annotate", "evaluate")
            for kind in ("sync", "async")
            for library in interfaces.LIBRARIES
            for state in interfaces.STATES
            for rows in (2000, 200_000)
        },
    ),
    "packing-memory": (["MB"], 1, {f"{rows:,} rows": ["packing.memory", rows] for rows in (20_000, 200_000)}),
    "verdicts": (
        ["Fit, ms", "Decide, ms"],
        3,
        {f"{rows:,} rows": ["tables.verdicts", rows] for rows in (10_000, 100_000)},
    ),
    "matrix": (
        [f"{way}, µs a row" for way in WAYS_TO_ASK],
        1,
        {
            f"{feature}, {size}, {kind}": ["matrix.per_row", kind, feature, size]
            for feature in FEATURES
            for size in (3, 60)
            for kind in ("sync", "async")
        },
    ),
    "one-verdict": (["A call, µs", "Deciding, µs"], 5, {"five nouls": ["tables.one_verdict"]}),
    "scoring": (["ms", "Peak MB"], 3, {f"{rows:,} rows": ["tables.scoring", rows] for rows in (10_000, 100_000)}),
    "from-table": (["Seconds", "Peak MB"], 3, {f"{n:,} rows": ["tables.from_table", n] for n in (10_000, 100_000)}),
    "cache": (
        ["Rows a second, no cache", "Filling it", "%", "All cached"],
        3,
        {kind: ["stores.cached", kind] for kind in STORES},
    ),
    "budget": (["µs a call", "With a stored budget", "Times"], 5, {kind: ["stores.budgeted", kind] for kind in STORES}),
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
        labels = order.sample(list(rows), len(rows))
        with ThreadPoolExecutor(2 if section in UNHURRIED else 1) as pool:
            for label, result in zip(labels, pool.map(lambda label: measure(base, *rows[label]), labels), strict=True):
                results[label].append(result)
    print(f"\n| {section} | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
    for label, runs in results.items():
        medians = [statistics.median(column) for column in zip(*runs, strict=True)]
        print(f"| {label} | {' | '.join(f'{m:,.0f}' if m >= 100 else f'{m:.3g}' for m in medians)} |", flush=True)


def make_certificate(folder):
    """Return the server's file. Clients trust it beside the usual roots, whose loading is part of their start-up."""
    authority, roots, certificate = trustme.CA(), Path(folder, "roots.pem"), Path(folder, "server.pem")
    roots.write_bytes(Path(certifi.where()).read_bytes() + authority.cert_pem.bytes())
    os.environ["SSL_CERT_FILE"] = str(roots)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    return certificate


def main():
    sections = sys.argv[1:] or list(SECTIONS)
    if not set(sections) <= set(SECTIONS):
        sys.exit(f"The sections are {', '.join(SECTIONS)}.")
    compileall.compile_dir(HERE.parent.parent / "systemone", quiet=1)  # as pip has done for the others
    libraries = ", ".join(f"{name} {version(name)}" for name in ("typesafe-sdk", "httpx", "aiohttp", "pydantic"))
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.machine()}; {libraries}")
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [sys.executable, HERE / "server.py", make_certificate(folder)], stdout=subprocess.PIPE
        ) as server,
    ):
        try:
            plain, secure = map(int, server.stdout.readline().split())
            for section in sections:
                report(f"https://127.0.0.1:{secure}" if "tls" in section else f"http://127.0.0.1:{plain}", section)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
