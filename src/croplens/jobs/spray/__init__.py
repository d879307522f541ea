"""Extending what cards caught to every canopy in thermal images."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from croplens.core.errors import ImageError, OptionError
from croplens.core.files import PathLike
from croplens.core.progress import Progress, silent
from croplens.imagery.batch import Failure
from croplens.imagery.inputs import Inputs, Item
from croplens.imagery.thermal.batch import each_thermal, list_thermal
from croplens.imagery.thermal.radiometry import Conditions
from croplens.jobs.cards.droplets import check_spread, passing_deposit
from croplens.jobs.cards.reading import Reader
from croplens.jobs.cards.scale import Ruler
from croplens.jobs.spray import lessons, verdicts
from croplens.jobs.spray.survey import Subject, survey
from croplens.labels.crowns import Crowns, read_crowns
from croplens.labels.pairings import read_pairings
from croplens.labels.records import finder_among
from croplens.models.model import Model
from croplens.models.thermal import load_thermal_model
from croplens.outputs.findings import Findings
from croplens.outputs.result import Result
from croplens.training.thermal import train_thermal

Trees = PathLike | Result | pd.DataFrame


class SprayResult(Result):
    """One row is a frame, or a tree in a mosaic."""

    def __init__(self, findings: Findings, model: Model) -> None:
        super().__init__(findings)
        self.model = model
        """The one that was trained or given. It has `save`."""


def _crowns(trees: Trees | None) -> Crowns | None:
    if isinstance(trees, Result):
        trees = trees.table
    if trees is None:
        return None
    return read_crowns(trees if isinstance(trees, pd.DataFrame) else Path(trees))


def _survey_all(
    items: dict[str, Item], crowns: Crowns | None, overrides: Conditions, progress: Progress
) -> tuple[dict[str, list[Subject]], list[Failure]]:
    by_image, failures = {}, []
    for done, outcome in enumerate(each_thermal(items, overrides, partial(survey, crowns)), 1):
        if isinstance(outcome, Failure):
            failures.append(outcome)
        else:
            by_image[outcome[0].name] = outcome[1]
            progress(f"Reading {outcome[0].name}", done / len(items))
    return by_image, failures


def check_spray(
    inputs: Inputs,
    *,
    cards: PathLike | None = None,
    model: PathLike | Model | None = None,
    rate: float | None = None,
    threshold: float | None = None,
    trees: Trees | None = None,
    validate_by: str | None = None,
    dpi: float | None = None,
    card_size: str | Sequence[float] | None = None,
    spread: str = "accupatt",
    emissivity: float | None = None,
    distance: float | None = None,
    air: float | None = None,
    humidity: float | None = None,
    reflected: float | None = None,
    progress: Progress = silent,
) -> SprayResult:
    """Call each thermal frame, or each of `trees` in a thermal mosaic, sprayed, missed or unknown.

    `cards` is a table of readings to learn from; `model` is what an earlier call learnt. The other
    options are those of `measure_cards` and `read_thermal`. Arrays hold °C.
    """
    if (cards is None) == (model is None):
        raise OptionError("give either --cards, a table of readings to learn from, or --model")
    if validate_by not in (None, "tree", "date"):
        raise OptionError(f"validate by tree or by date, not by {validate_by!r}")
    passing = passing_deposit(rate, threshold)
    reader = Reader(Ruler.parse(dpi, card_size), check_spread(spread))
    overrides = Conditions(emissivity, distance, air, humidity, reflected).checked()
    loaded, crowns = None if model is None else load_thermal_model(model), _crowns(trees)
    table = Path(cards or "")
    pairings = read_pairings(table) if cards else []
    lessons.require_threshold(pairings, passing)
    files = lessons.card_files(table, pairings)
    items = list_thermal(inputs, but=list(files.values()))
    find = finder_among(items, table.parent)
    pairings = lessons.named_images(pairings, lambda name, where: find(name, table, where), items)
    pairings, notes = lessons.with_deposits(pairings, files, reader)
    # The table may name images that are there only to be learnt from.
    others = {
        p.image: Item(Path(p.image), Path()) for p in pairings if p.image and p.image not in items
    }
    by_image, failures = _survey_all(items | others, crowns, overrides, progress)
    asked = {name: subjects for name, subjects in by_image.items() if name in items}
    if not asked:
        raise ImageError("\n".join(map(str, failures)) or "no thermal images were given")
    if loaded is None:
        taught, is_celsius, more = lessons.label(pairings, by_image, passing)
        about = {"threshold_ul_cm2": passing, "spread_model": reader.spread if files else None}
        loaded, notes = (
            train_thermal(taught, is_celsius, validate_by, table.name, about),
            notes + more,
        )
    elif passing and passing != (
        learnt := loaded.card.validation.get("threshold_ul_cm2") or passing
    ):
        raise OptionError(
            f"the model learnt that {learnt:g} µL/cm² is sprayed, so it cannot judge by "
            f"{passing:g}; train it again with --cards"
        )
    seen = {subject.tree for subjects in asked.values() for subject in subjects}
    if crowns and (absent := len(crowns.shapes) - len(seen)):
        notes.append(
            f"{absent} of {len(crowns.shapes)} trees lie outside the images, and have no row."
        )
    named = [Path(each) for each in (cards, model, trees) if isinstance(each, str | Path)]
    read = [*named, *files.values(), *map(Path, others)]
    found = verdicts.findings(loaded, asked, failures=failures, notes=notes, also_read=read)
    return SprayResult(found, loaded)
