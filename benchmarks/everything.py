"""Every job and output format, through each interface, in three sizes.

python benchmarks/everything.py [NAME...] [--seed N]

The inputs are synthetic, and drawn from a new seed at each run, so nothing is tuned to them. A
command's time includes its start. Python and HTTP are timed once started. It needs Linux.
"""

import argparse
import secrets
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import measured, print_table
from web_speed import Server
from workloads import WORKLOADS, Workload

FORMATS = ("csv", "gpkg", "shp", "geojson", "kml", "xlsx", "html", "jpg", "png")
PYTHON = """
import glob, json, os, resource, sys, time
from croplens import *
times = []
for folder in sys.argv[3:]:
    os.chdir(folder)
    for path in glob.glob("out.*"):
        os.remove(path)
    exec(sys.argv[1])
    started = time.perf_counter()
    exec(sys.argv[2])
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    times.append([time.perf_counter() - started, peak_mb])
print(json.dumps({"times": times}))
"""

Run = tuple[float, float]
"""Seconds, and peak megabytes."""


def by_command(command: str, folders: list[Path]) -> list[Run]:
    line = [sys.executable, "-m", "croplens", *command.split(), "--json"]
    return [
        (run["process_seconds"], run["peak_mb"]) for run in (measured(line, f) for f in folders)
    ]


def by_python(code: str, folders: list[Path], before: str = "") -> list[Run]:
    command = [sys.executable, "-c", PYTHON, before, code, folders[0], *folders]
    return measured(command, folders[0])["times"][1:]


@contextmanager
def serving(root: Path) -> Iterator[Server]:
    server = Server(root)
    try:
        yield server
    finally:
        server.process.terminate()
        server.process.wait()


def _wait(server: Server, survey: str, task: str) -> None:
    while (state := server.call("GET", survey)[task])["state"] != "done":
        if state["error"]:
            sys.exit(state["error"])
        time.sleep(0.03)


def _surveyed(server: Server, asked: dict[str, Any], folder: Path) -> str:
    def placed(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(placed, value))
        return f"{folder.name}/{value}" if isinstance(value, str) else value

    options = {name: placed(value) for name, value in asked.get("options", {}).items()}
    body = {"job": asked["job"], "inputs": placed(asked["inputs"]), "options": options}
    if "model" in asked:
        body["model"] = server.call("POST", "/models", {"file": asked["model"]})["id"]
    survey = f"/surveys/{server.call('POST', '/surveys', body)['id']}"
    _wait(server, survey, "run")
    return survey


def _download(server: Server, survey: str, format: str) -> None:
    url = server.call("POST", f"{survey}/downloads", {"format": format})["url"]
    server.call("GET", url.removeprefix("/api"))


def by_http(work: Workload, folders: list[Path]) -> list[Run]:
    runs, asked = [], work.http or {}
    with serving(folders[0].parent) as server:
        for folder in (folders[0], *folders):
            started, survey = time.perf_counter(), _surveyed(server, asked, folder)
            if "then" in asked:
                started, (step, body) = time.perf_counter(), asked["then"]
                server.call("POST", f"{survey}/{step}", body)
                _wait(server, survey, "lesson" if step == "teach" else "run")
            else:
                _download(server, survey, work.command.rpartition(".")[2])
            runs.append((time.perf_counter() - started, server.peak_mb()))
    return runs[1:]


def cells(runs: list[Run]) -> list[str]:
    seconds = " / ".join(f"{each:.2g}" if each < 9.95 else f"{each:.0f}" for each, _ in runs)
    return [seconds, f"{runs[-1][1]:,.0f}"] if runs else ["", ""]


def made(work: Workload, root: Path, seed: int) -> list[Path]:
    folders = [root / f"{work.make.__name__.strip('_')}-{size}" for size in work.sizes]
    for folder, size in zip(folders, work.sizes, strict=True):
        if not folder.exists():
            folder.mkdir()
            work.make(folder, size, seed)
        for earlier in folder.glob("out.*"):
            earlier.unlink()
    return folders


def jobs(chosen: list[Workload], root: Path, seed: int) -> Iterator[list[str]]:
    for work in chosen:
        folders = made(work, root, seed)
        runs = [by_command(work.command, folders), by_python(work.python, folders)]
        runs.append(by_http(work, folders) if work.http else [])
        size = f"{' / '.join(map(str, work.sizes))} {work.unit}"
        yield [f"`{work.name}`", size, *(cell for each in runs for cell in cells(each))]


def formats(root: Path, seed: int) -> Iterator[list[str]]:
    """Of an inventory, whose outlines make it the largest result."""
    work = WORKLOADS[1]
    folders, count = made(work, root, seed), "result = count_trees('orchard.tif', inventory=True)"
    with serving(root) as server:
        surveys = [_surveyed(server, work.http or {}, folder) for folder in folders]
        for format in FORMATS:
            runs = [by_command(work.command.replace("gpkg", format), folders)]
            runs += [by_python(f"result.save('out.{format}')", folders, count), []]
            for survey in surveys:
                started = time.perf_counter()
                _download(server, survey, format)
                runs[-1].append((time.perf_counter() - started, server.peak_mb()))
            size = f"{' / '.join(map(str, work.sizes))} {work.unit}"
            yield [f"`.{format}`", size, *(cell for each in runs for cell in cells(each))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="such as trees or formats; all if none is given")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    print(f"Seed {options.seed}\n")
    header = ["", "Sizes", "Command (s)", "MB", "Python (s)", "MB", "HTTP (s)", "MB"]
    chosen = [work for work in WORKLOADS if work.name.split()[0] in options.names]
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            header, jobs(chosen if options.names else WORKLOADS, Path(scratch), options.seed)
        )
        if "formats" in options.names or not options.names:
            print_table(header, formats(Path(scratch), options.seed))


if __name__ == "__main__":
    main()
