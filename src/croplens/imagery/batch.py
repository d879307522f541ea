"""Running a job over many inputs, so that one bad file costs only itself."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from croplens.core.errors import ImageError
from croplens.core.progress import Progress
from croplens.core.threads import ordered_map
from croplens.imagery.image import Image, Overrides, open_image
from croplens.imagery.inputs import Inputs, Item, list_inputs

Prepared = TypeVar("Prepared")


class Failure(NamedTuple):
    image: str
    reason: str

    def __str__(self) -> str:
        return f"{self.image}: {self.reason}"


class Batch:
    def __init__(self, inputs: Inputs, overrides: Overrides) -> None:
        self.items, self._overrides = list_inputs(inputs), overrides
        self._done = 0
        self.failures: list[Failure] = []

    def share(self, of_this_image: float) -> float:
        """How much of the whole batch is finished."""
        return (self._done + of_this_image) / len(self.items)

    def headers(self) -> list[Image]:
        """The inputs that open, with no pixel read. Raises if none does, before any long work."""
        images, errors = [], []
        for name, item in self.items.items():
            try:
                images.append(open_image(item.source, self._overrides, name))
            except ImageError as error:
                errors.append(str(error).encode(errors="replace").decode())
        if not images:
            raise ImageError("\n".join(errors))
        return images

    def images(
        self, prepare: Callable[[Image], Prepared], ahead: int | None = None
    ) -> Iterator[tuple[Image, Prepared]]:
        """Each readable image with what `prepare` made of it, working ahead on threads.

        Raises at the end if every input has failed.
        """

        def start(item: tuple[str, Item]) -> tuple[Image, Prepared] | Failure:
            try:
                image = open_image(item[1].source, self._overrides, item[0])
                return image, prepare(image)
            except ImageError as error:
                return Failure(item[0].encode(errors="replace").decode(), error.cause)

        for outcome in ordered_map(start, self.items.items(), ahead):
            if isinstance(outcome, Failure):
                self.failures.append(outcome)
            else:
                yield outcome
                outcome[0].pyramid.release()
            self._done += 1
        if len(self.failures) == len(self.items):
            raise ImageError("\n".join(map(str, self.failures)))

    def each(
        self, work: Callable[[Image], Prepared], doing: str, progress: Progress
    ) -> Iterator[tuple[Image, Prepared]]:
        """Like `images`, for work that is done with an image's pixels when it returns."""

        def finish(image: Image) -> Prepared:
            outcome = work(image)
            image.pyramid.release()
            return outcome

        for image, outcome in self.images(finish):
            progress(f"{doing} {image.name}", self.share(1))
            yield image, outcome
