"""Scoring a model on labelled data."""

from collections.abc import Sequence

import pyarrow as pa

from croplens.core.errors import ImageError, OptionError
from croplens.core.files import PathLike
from croplens.core.progress import Progress, silent
from croplens.imagery.image import Overrides
from croplens.labels.dataset import Data, read_examples
from croplens.models.model import Model, load_model
from croplens.models.scores import IOU, figures, match_model, summarise
from croplens.outputs.findings import Failure, Findings
from croplens.outputs.result import Result
from croplens.outputs.rows import Rows

_COLUMNS = {
    **dict.fromkeys(("labelled", "count"), pa.int64()),
    **dict.fromkeys(("count_error_percent", "precision", "recall", "f1", "ap"), pa.float64()),
}


def evaluate(
    model: PathLike | Model,
    data: Data,
    *,
    iou: float = IOU,
    threshold: float | None = None,
    images: PathLike | None = None,
    gsd: float | None = None,
    bands: str | Sequence[int] | None = None,
    progress: Progress = silent,
) -> Result:
    """Score a model at its own threshold. One row is an image; the summary pools them all.

    The main figures ignore class names. A model with several classes is also scored on each.
    """
    if not 0 < iou <= 1:
        raise OptionError(f"iou must lie between 0 and 1, not {iou}")
    detector = load_model(model).with_threshold(threshold)
    card = detector.card
    examples = read_examples(data, images, Overrides.parse(bands, gsd))
    rows, matches, by_image, failures = Rows(_COLUMNS), [], [], []
    for number, example in enumerate(examples):
        name = example.image.name
        progress(f"Scoring {name}", number / len(examples))
        try:
            matches.append(match_model(detector, example, iou))
        except ImageError as error:
            failures.append(Failure(name, error.cause))
            continue
        scores = figures(matches[-1:], card.threshold)
        rows.add(example.image, {column: [value] for column, value in scores.items()})
        by_image.append({"image": name, **scores})
    if not matches:
        raise ImageError("\n".join(map(str, failures)))
    headlines = {**summarise(matches, card.threshold, card.classes), "iou": iou}
    by_label = headlines.pop("classes", {})
    labels = {path for example in examples for path in example.label_files}
    return Result(
        Findings("Scores", rows, headlines, by_image, card, by_label, failures, also_read=labels)
    )
