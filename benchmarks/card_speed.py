"""From a file to its table, once started: python benchmarks/card_speed.py DATA"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import HERE, median_run, print_table
from PIL import Image

import croplens

sys.path.append(str(HERE.parent / "tests"))
import rendered

A4_PX = (4961, 7016)
ASKEW = [(105, 75), (1900, 105), (1890, 719), (95, 689)]


def timed(path: Path, cards: int, runs: int, **options: object) -> float:
    """The median, in milliseconds."""
    times = []
    for _ in range(runs + 1):
        started = time.perf_counter()
        found = len(croplens.measure_cards(path, **(options or {"dpi": 600})).table)
        times.append(1000 * (time.perf_counter() - started))
        if found != cards:
            sys.exit(f"{path}: found {found} cards, not {cards}")
    return statistics.median(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data.absolute() / "cards"
    cards = {coverage: rendered.card(coverage).rgb for coverage in (5, 10, 20)}
    sheet = rendered.sheet([*cards.values()] * 4, gap_px=400, size=A4_PX)
    real = max(timed(path, 1, 9) for path in (data / "accupatt").glob("*.png"))
    rows = [
        ["The slowest `accupatt` card, 0.4 MP", real, "", 50],
        ["`dense`, 2.5 MP", timed(data / "dense/dense_grey.png", 1, 3), "", ""],
        [
            "`field_photo`, 0.7 MP",
            "",
            timed(data / "field_photo/field1.JPG", 1, 5, card_size="76x26"),
            "",
        ],
    ]
    pictures = [
        (f"Synthetic 76 × 26 mm card, {n} % covered", rgb, 1, 50) for n, rgb in cards.items()
    ]
    askew = rendered.laid(cards[10], np.full((800, 2000, 3), 250, np.uint8), ASKEW)
    pictures.append(("The 10 % card, askew on a white backdrop", askew, 1, 50))
    with tempfile.TemporaryDirectory() as scratch:
        for title, rgb, count, goal in [
            *pictures,
            ("Synthetic A4 sheet of 12, 35 MP", sheet, 12, 2000),
        ]:
            paths = [Path(scratch, name) for name in ("scan.png", "scan.jpg")]
            for path in paths:
                Image.fromarray(rgb).save(path, quality=92)
            rows.append(
                [title, *(timed(path, count, 3 if count > 1 else 15) for path in paths), goal]
            )
        print_table(["Picture", "PNG (ms)", "JPEG (ms)", "Goal (ms)"], rows)
        command = [sys.executable, "-m", "croplens", "cards", data / "accupatt/L-8.png", "--json"]
        cold = median_run(command, Path(scratch))
        print(f"One card from a cold start: {cold['process_seconds']:.2f} s")


if __name__ == "__main__":
    main()
