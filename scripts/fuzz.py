"""Feed damaged files to the parsers, under a memory cap. Linux only, which enforces that cap.

    python scripts/fuzz.py FOLDER [TARGET...] [--seconds 120] [--seed 0]

A parser may give a result or raise a CropLensError. Anything else is a fault, and so is a case that
takes long or meets the cap. The first input for each fault is kept in FOLDER. If the process dies,
the input that killed it is FOLDER/latest.
"""

import argparse
import faulthandler
import json
import logging
import random
import re
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

from fuzz_targets import TARGETS, Case

from croplens.core.errors import CropLensError

CAP_BYTES = 2**30
SLOW_SECONDS, STUCK_SECONDS = 3, 90
NUMBERS = [
    0, 1, -1, 2, 255, 256, 65535, 10**5, 2**31, -(2**31), 2**63, 10**400, 0.5, 1e-9, 1e-320, 1e18,
    1e308, -1e308, float("nan"), float("inf"),
]  # fmt: skip
WORDS = [
    "", " ", "\0", "²", "٣", "树", "\ufeff", "\r", "\n", ",", ";", "\t", '"', "'", "-", ".", "..",
    "/", "=", "<", ">", "&a", "*a", "1,5", "1.000,5", "9" * 5000, "a" * 300, "[" * 3000, " " * 9000,
    "ignore", "checked", "unknown", "geometry",
]  # fmt: skip
_TOKEN = re.compile(rb"[-+]?\d+\.?\d*|[A-Za-z_]+")
_BINARY = [b"\0", b"\xff", b"\x7f", b"\x80", b"\1", b"\xff" * 4, b"\0" * 4, b"\x7f\xff\xff\xff"]


class TooSlow(BaseException):
    """No parser may take this for an error of its own."""


def _other_bytes(data: bytes, rng: random.Random) -> bytes:
    at, length = rng.randrange(len(data) + 1), rng.choice((1, 2, 4, 16, 200))
    new = rng.choice([*_BINARY, rng.randbytes(1), rng.randbytes(4)])
    if rng.random() < 0.7:  # in place, so that offsets hold
        return data[:at] + new + data[at + len(new) :]
    repeated = data[at : at + length] * rng.choice((0, 2, 300))
    return data[:at] + repeated + rng.choice((data[at + length :],) * 3 + (b"",))


def _other_token(data: bytes, rng: random.Random) -> bytes:
    if not (tokens := list(_TOKEN.finditer(data))):
        return data
    token, other = rng.choice(tokens), rng.choice(tokens)[0].decode()
    new = str(rng.choice(rng.choice((NUMBERS, WORDS, [other])))).encode()
    if rng.random() < 0.1:
        return data.replace(token[0], new[:20])
    return data[: token.start()] + new + data[token.end() :]


def _other_line(data: bytes, rng: random.Random) -> bytes:
    lines = data.split(b"\n")
    at = rng.randrange(len(lines))
    lines[at : at + rng.choice((0, 1, 9))] = rng.choices(lines, k=rng.randrange(3))
    return b"\n".join(lines)


def _other_value(value: Any, rng: random.Random) -> Any:
    """The same JSON, with one member gone or of another value or type."""
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if rng.random() < 0.1:
            del value[key]
        else:
            value[key] = _other_value(value[key], rng)
        return value
    return rng.choice(rng.choice((NUMBERS, WORDS, [None, True, [], {}, [value], "\ud800"])))


def mutated(seed: bytes, rng: random.Random) -> bytes:
    data, rounds = seed, rng.choice((1, 1, 2, 3, 6))
    if seed.startswith(b"{") and rng.random() < 0.7:
        value = json.loads(seed)
        for _ in range(rounds):
            value = _other_value(value, rng)
        return json.dumps(value).encode()
    ways = [_other_bytes] + [_other_token, _other_token, _other_token, _other_line] * (
        0 not in seed
    )
    for _ in range(rounds):
        data = rng.choice(ways)(data, rng)[: 2**20]
    return data


def _interrupt(*_: object) -> None:
    raise TooSlow


def _outcome(case: Case, data: bytes) -> str:
    """`read`, `refused`, or the fault and our last line before it."""
    try:
        signal.setitimer(signal.ITIMER_PROF, SLOW_SECONDS)
        try:
            case.read(data)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    except CropLensError as error:
        return "out of memory" if isinstance(error.__cause__, MemoryError) else "refused"
    except (Exception, TooSlow) as error:
        frames = traceback.extract_tb(error.__traceback__)
        last = [frame for frame in frames if "croplens" in Path(frame.filename).parts] or frames
        return f"{type(error).__name__} at {Path(last[-1].filename).name}:{last[-1].lineno}"
    return "read"


def fuzz(target: str, seconds: float, seed: int, kept: Path) -> int:
    """Returns the number of distinct faults."""
    rng, outcomes = random.Random(f"{target} {seed}"), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        cases, spent = list(TARGETS[target](Path(folder))), Counter[int]()
        for case in cases:
            case.read(case.seed)
        size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + CAP_BYTES, resource.RLIM_INFINITY))
        while spent.total() < seconds:
            number, started = min(range(len(cases)), key=spent.__getitem__), time.process_time()
            case = cases[number]
            (kept / "latest").write_bytes(data := mutated(case.seed, rng))
            faulthandler.dump_traceback_later(STUCK_SECONDS, exit=True)
            outcomes[outcome := _outcome(case, data)] += 1
            if outcome not in ("read", "refused") and outcomes[outcome] == 1:
                (path := kept / f"{target}-{seed}-{len(outcomes)}-{case.name}").write_bytes(data)
                print(f"  {outcome}: {path}", flush=True)
            spent[number] += time.process_time() - started
    faulthandler.cancel_dump_traceback_later()
    resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
    print(f"{target}: {outcomes.total():,} inputs in {spent.total():.0f} CPU s: {dict(outcomes)}")
    return len(outcomes.keys() - {"read", "refused"})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("targets", nargs="*", help=" ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=120, help="of CPU time, for each target")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    faulthandler.enable()
    signal.signal(signal.SIGPROF, _interrupt)
    logging.disable()
    warnings.simplefilter("ignore")
    targets = given.targets or TARGETS
    return int(any([fuzz(each, given.seconds, given.seed, given.folder) for each in targets]))  # noqa: C419


if __name__ == "__main__":
    sys.exit(main())
