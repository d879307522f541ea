"""Running a job over many inputs, so that one bad file costs only itself."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np

from croplens.core.errors import ImageError
from croplens.core.threads import ordered_map
from croplens.imagery.image import Image, Overrides, open_image
from croplens.imagery.inputs import Inputs, list_inputs
from croplens.outputs.findings import Failure

Prepared = TypeVar("Prepared")

_AHEAD = 2  # each image that waits holds its decoded pixels


class Batch:
    def __init__(self, inputs: Inputs, overrides: Overrides) -> None:
        self._items, self._overrides = list_inputs(inputs), overrides
        self._done = 0
        self.failures: list[Failure] = []

    def share(self, of_this_image: float) -> float:
        """How much of the whole batch is finished."""
        return (self._done + of_this_image) / len(self._items)

    def images(self, prepare: Callable[[Image], Prepared]) -> Iterator[tuple[Image, Prepared]]:
        """Each readable image with what `prepare` made of it, working ahead on threads.

        Raises at the end if every input has failed.
        """

        def start(item: tuple[str, Path | np.ndarray]) -> tuple[Image, Prepared] | Failure:
            try:
                image = open_image(item[1], self._overrides, item[0])
                return image, prepare(image)
            except ImageError as error:
                return Failure(item[0], error.cause)

        for outcome in ordered_map(start, self._items.items(), _AHEAD):
            if isinstance(outcome, Failure):
                self.failures.append(outcome)
            else:
                yield outcome
                outcome[0].pyramid.release()
            self._done += 1
        if len(self.failures) == len(self._items):
            raise ImageError("\n".join(map(str, self.failures)))
