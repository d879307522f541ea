"""Cards against AccuPatt, and against known droplets: python benchmarks/card_accuracy.py DATA"""

import argparse
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from harness import HERE, print_table
from PIL import Image

import croplens

sys.path.append(str(HERE.parent / "tests"))
import rendered

SEED = 1000  # the method's constants were set on cards with other seeds
PLACINGS = {"apart": 0, "touching": 0.2, "at random": 1}
SPRAYS = {"very fine": (100, 0.3), "fine": (170, 0.35), "coarse": (300, 0.25)}
PHOTOS = 40


def error(ours: float, reference: float) -> float:
    return 100 * (ours / reference - 1)


def real(data: Path) -> None:
    rows = []
    for known in pd.read_csv(data / "cards/accupatt/reference.csv").itertuples():
        ours = croplens.measure_cards(data / "cards/accupatt" / known.file, dpi=600).table.iloc[0]
        rows.append(
            [
                known.file,
                ours.coverage_percent - known.coverage_pct,
                error(ours.dv50_um, known.dv05_um),
                error(ours.deposit_ul_cm2, known.derived_ul_per_cm2),
                error(ours.stains, known.stain_count),
            ]
        )
    print_table(["Card", "Coverage (points)", "Dv50 (%)", "Deposit (%)", "Stains (%)"], rows)
    for name, size in (("field_photo/field1.JPG", "76x26"), ("dense/dense_grey.png", "76x52")):
        ours = croplens.measure_cards(data / "cards" / name, card_size=size).table.iloc[0]
        print(f"{name}: {ours.coverage_percent:.1f} % covered, at {ours.dpi:.0f} dpi")


def synthetic() -> None:
    rows = []
    for placing, overlap in PLACINGS.items():
        for spray, (median_um, spread) in SPRAYS.items():
            errors = []
            for coverage in (2, 5, 10, 15, 20):
                seed = SEED + 10 * len(rows) + coverage
                known = rendered.card(
                    coverage, median_um, spread=spread, overlap=overlap, seed=seed
                )
                ours = croplens.measure_cards(known.rgb, dpi=600).table.iloc[0]
                count = error(ours.stains, len(known.droplets_um))
                errors.append([count, error(ours.dv50_um, known.dv50_um)])
            count, size = (" ".join(f"{e:+.1f}" for e in each) for each in np.transpose(errors))
            rows.append([placing, spray, count, size])
    print("\nSynthetic cards at 2, 5, 10, 15 and 20 % coverage\n")
    print_table(["Stains lie", "Spray", "Count error (%)", "Dv50 error (%)"], rows)


def photos(data: Path) -> None:
    """Synthetic cards, tilted and unevenly lit, on real photos of apple leaves."""
    rng, found, false, errors = np.random.default_rng(SEED), 0, 0, []
    looks = [
        (p, s) for p in (rendered.YELLOW, rendered.HUMID) for s in (rendered.BLUE, rendered.GREEN)
    ]
    cards = [rendered.card(12, 220, paper=p, stain=s, dpi=400, seed=SEED) for p, s in looks]
    leaves = sorted((data / "leaves/apple_field/test").glob("*/*.jpg"))
    for number, path in enumerate(rng.choice(leaves, PHOTOS, replace=False)):
        leaf = np.asarray(Image.open(path).convert("RGB").resize((1600, 1200)))
        known, turn = cards[number % len(cards)], np.exp(1j * rng.uniform(0, 2 * np.pi))
        corners = np.array([-500 - 170j, 500 - 170j, 500 + 170j, -500 + 170j]) * turn + 800 + 600j
        points = np.column_stack([corners.real, corners.imag]) + rng.normal(0, 18, (4, 2))
        lit = rendered.lit(rendered.laid(known.rgb, leaf, points), 0.6, rng.choice([1, 0.65]))
        Image.fromarray(lit).save(stored := io.BytesIO(), "JPEG", quality=88)
        table = croplens.measure_cards(np.asarray(Image.open(stored)), card_size="76x26").table
        found += len(table) == 1
        false += len(croplens.measure_cards(leaf).table)
        errors += list(table.coverage_percent - known.coverage_percent)
    print(
        f"Synthetic cards on leaf photos: {found} of {PHOTOS} found; coverage of 12 % off by "
        f"{np.median(np.abs(errors)):.2f} points in the median and {np.abs(errors).max():.2f} at "
        f"most; {false} cards found in the bare photos"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    real(data)
    synthetic()
    photos(data)


if __name__ == "__main__":
    main()
