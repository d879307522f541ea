"""Data sets that come divided into train, validation and test folders."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Protocol, TypeVar

from croplens.core.errors import LabelError
from croplens.core.files import PathLike

Data = PathLike | Iterable[PathLike]
SPLITS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


class HasPath(Protocol):
    @property
    def path(self) -> Path: ...


Item = TypeVar("Item", bound=HasPath)


def paths_of(data: Data) -> list[Path]:
    paths = [Path(path) for path in ([data] if isinstance(data, str | os.PathLike) else data)]
    if missing := [path for path in paths if not path.exists()]:
        raise LabelError(f"{missing[0]}: no such file or folder")
    return paths


def _split(path: Path, data: Path) -> str:
    root, path = (
        (data if data.is_dir() else data.parent).resolve(),
        path.parent.resolve() / path.name,
    )
    folders = path.relative_to(root).parent.parts if path.is_relative_to(root) else ()
    return next((SPLITS[name.lower()] for name in folders if name.lower() in SPLITS), "")


def read_splits(data: Data, read: Callable[[Path], list[Item]]) -> list[dict[str, list[Item]]]:
    """For each path in `data`, its items under "train", "val", "test" or "", by subfolder."""
    sets = []
    for path in paths_of(data):
        splits = defaultdict(list)
        for item in read(path):
            splits[_split(item.path, path)].append(item)
        sets.append(dict(splits))
    return sets


def pick(splits: dict[str, list[Item]], *preferred: str) -> list[Item]:
    """The first of the `preferred` splits that a set has."""
    return next((splits[name] for name in preferred if name in splits), [])


def to_score(data: Data, read: Callable[[Path], list[Item]]) -> list[Item]:
    """Everything; but of a set with split folders only its test, or else its validation, part."""
    sets = read_splits(data, read)
    return [item for splits in sets for item in pick(splits, "test", "val", "", "train")]
