"""Check that CropLens and its extras install on Windows and macOS with no compiler.

    pip install uv && python scripts/wheels.py

Nothing is installed. uv resolves for the other system; pip's `--platform` would still follow this
system's markers, and so ask for Linux's CUDA packages on a Mac and miss those that Windows needs.
"""

import os
import subprocess
import sys
from itertools import product
from pathlib import Path

PROJECT = Path(__file__).parents[1] / "pyproject.toml"
PYTHONS = ("3.11", "3.12", "3.13")
SYSTEMS = {
    "Windows x86-64": "x86_64-pc-windows-msvc",
    "macOS arm64": "aarch64-apple-darwin",
    "macOS x86-64": "x86_64-apple-darwin",
}
EXTRAS = ("", "cluster", "gpu", "train")
MACOS = "14.0"
SHOWN = ("openvino", "rasterio", "pyogrio", "torch", "onnxruntime-gpu")


def resolve(system: str, python: str, extra: str) -> tuple[bool, str]:
    """Whether wheels exist for all of it, and the versions or else the reason."""
    command = [sys.executable, "-m", "uv", "pip", "compile", str(PROJECT), "--quiet"]
    command += ["--only-binary=:all:", "--no-header", "--no-annotate", "--python", sys.executable]
    command += ["--python-platform", system, "--python-version", python]
    command += ["--extra", extra] * bool(extra)
    environment = {"MACOSX_DEPLOYMENT_TARGET": MACOS, **os.environ}
    done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
    if done.returncode:
        return False, " ".join(done.stderr.split())[:400]
    pins = done.stdout.split()
    shown = [pin for pin in pins if pin.partition("==")[0] in SHOWN]
    return True, f"{len(pins)} packages; {' '.join(shown)}"


def main() -> int:
    failed = 0
    for (name, system), python, extra in product(SYSTEMS.items(), PYTHONS, EXTRAS):
        found, detail = resolve(system, python, extra)
        failed += not found
        verdict = "ok" if found else "MISSING"
        print(f"{name:15} {python} {extra or 'base':8} {verdict:8} {detail}", flush=True)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
