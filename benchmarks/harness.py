"""What the benchmarks share: measured processes, the peers' environment and result tables."""

import json
import subprocess
import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent.absolute()


# A child's peak memory starts at its parent's, so a small process in between does the measuring.
_METER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measured(command: Sequence[object], folder: Path) -> dict[str, Any]:
    """Run a command whose output ends in JSON; add its whole time and its peak memory."""
    metered = [sys.executable, "-c", _METER, *map(str, command)]
    done = subprocess.run(metered, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    text, seconds, peak = done.stdout.rsplit(maxsplit=2)
    peak_mb = int(peak) / (1e6 if sys.platform == "darwin" else 1e3)
    answer = json.loads(text[text.rfind("\n{") + 1 :])
    return {**answer, "process_seconds": float(seconds), "peak_mb": peak_mb}


def median_run(command: Sequence[object], folder: Path, runs: int = 3) -> dict[str, Any]:
    results = [measured(command, folder) for _ in range(runs)]
    results.sort(key=lambda result: result.get("seconds", result["process_seconds"]))
    return results[runs // 2]


def peer_python(environment: Path) -> Path:
    """The peers' interpreter; their environment is made on first use."""
    python = environment.absolute() / "bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        requirements = HERE / "peers-requirements.txt"
        subprocess.run([python, "-m", "pip", "install", "-qr", requirements], check=True)
    return python


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        return f"{value:,}" if isinstance(value, int) else str(value)

    for row in chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(map(cell, row)), "|", flush=True)
    print(flush=True)
