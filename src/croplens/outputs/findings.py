"""What a job hands to the writers."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from croplens.models.card import Card
from croplens.outputs.rows import Rows

BOX = ("xmin", "ymin", "xmax", "ymax")


class Failure(NamedTuple):
    image: str
    reason: str

    def __str__(self) -> str:
        return f"{self.image}: {self.reason}"


@dataclass(frozen=True)
class Findings:
    title: str
    rows: Rows
    headlines: dict[str, Any]
    """The main figures, by name. None stands for a figure that cannot be known."""
    by_image: list[dict[str, Any]]
    """A few figures for each image, under the key `image` and others."""
    card: Card
    by_label: dict[str, dict[str, Any]] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What a reader must know before trusting the figures."""
    histogram: str | None = None
    """The column whose spread is worth a chart."""
    also_read: Collection[Path] = ()
    """Inputs other than the images, which no output may overwrite either."""

    @property
    def has_boxes(self) -> bool:
        return set(BOX) <= set(self.rows.schema.names)


def boxes_of(batch: pa.RecordBatch) -> np.ndarray:
    return np.column_stack([batch[name].to_numpy() for name in BOX])
