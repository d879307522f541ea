"""The figures and charts of a set of cards."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from croplens.jobs.cards.droplets import BORDERLINE, MISSED, SPRAYED, Droplets
from croplens.jobs.cards.reading import COARSE, CROWDED, SOAKED, Reader
from croplens.outputs import charts

Card = dict[str, Any]

_AVERAGED = {
    "coverage_percent": "coverage",
    "stains_per_cm2": "stains",
    "deposit_ul_cm2": "deposit",
}
_WARNINGS = {
    "no scale": "have no scale, so they have coverage alone and no verdict. Give --dpi or "
    "--card-size; a camera's DPI tag, or a default one, is not a scale",
    CROWDED: "are over 20 % covered. Stains merge there, so count, sizes and deposit are rough",
    COARSE: "have too few pixels for their stains, so count, sizes and deposit are rough. "
    "Scan at a higher resolution, or photograph from nearer",
    SOAKED: "are soaked, and are left out of the droplet figures. Rain and dew soak cards too",
}


def _known(cards: Iterable[Card], name: str) -> list[float]:
    return [card[name] for card in cards if card[name] is not None]


def _mean(values: Sequence[float]) -> float | None:
    return round(float(np.mean(values)), 5) if values else None


def _variation(values: Sequence[float]) -> float | None:
    if len(values) < 2 or not any(values):
        return None
    return round(float(100 * np.std(values, ddof=1) / np.mean(values)), 1)


def headlines(cards: Sequence[Card], droplets: Droplets, reader: Reader) -> dict[str, Any]:
    figures: dict[str, Any] = {"cards": len(cards)}
    if reader.passing_ul_cm2:
        counts = Counter(card["verdict"] for card in cards)
        figures |= {verdict: counts[verdict] for verdict in (SPRAYED, BORDERLINE, MISSED)}
    for name, short in _AVERAGED.items():
        figures[f"mean_{name}"] = _mean(_known(cards, name))
        figures[f"{short}_cv_percent"] = _variation(_known(cards, name))
    return {
        **figures,
        **droplets.spectrum(),
        "spread_model": reader.spread,
        "threshold_ul_cm2": reader.passing_ul_cm2,
        "target_stains_per_cm2": reader.passing_stains,
    }


def notes(cards: Sequence[Card], reader: Reader) -> list[str]:
    counts = {flag: sum(flag in (card["flags"] or "") for card in cards) for flag in _WARNINGS}
    found = [f"{n} of {len(cards)} cards {_WARNINGS[flag]}." for flag, n in counts.items() if n]
    if not reader.passing_ul_cm2 and _known(cards, "deposit_ul_cm2"):
        found.append("There is no verdict without --rate or --threshold.")
    return found


def swath(cards: Sequence[Card]) -> list[dict[str, Any]]:
    """The means at each position, from left to right."""
    groups = defaultdict(list)
    for card in cards:
        if card["position_m"] is not None:
            groups[card["position_m"]].append(card)
    return [
        {"position_m": at, "cards": len(own), **{n: _mean(_known(own, n)) for n in _AVERAGED}}
        for at, own in sorted(groups.items())
    ]


def drawn(
    droplets: Droplets, profile: Sequence[dict[str, Any]], reader: Reader
) -> list[charts.Chart]:
    found = []
    if len(droplets.diameters):
        for what, weights in (("number", droplets.weights), ("volume", droplets.volumes_ul)):
            title = f"Droplet diameter (µm, {reader.spread} model): per cent by {what}"
            found.append(charts.bars(title, droplets.diameters, 100 * weights / weights.sum()))
    if profile:
        name, title, line = "coverage_percent", "Coverage (%)", None
        if len(_known(profile, "deposit_ul_cm2")) == len(profile):
            name, line = "deposit_ul_cm2", reader.passing_ul_cm2
            title = f"Deposit (µL/cm², {reader.spread} model)"
        points = np.array([(each["position_m"], each[name]) for each in profile])
        found.append(charts.profile(f"{title} across the swath (m)", points, line))
    return found
