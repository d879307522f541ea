"""What the jobs share that are taught from examples."""

from pathlib import Path

from croplens.core.errors import OptionError
from croplens.core.files import files_under
from croplens.imagery.batch import Batch
from croplens.imagery.image import IMAGE_SUFFIXES
from croplens.labels.dataset import SUFFIXES
from croplens.labels.splits import Data, paths_of


def require_one(**sources: object) -> None:
    if sum(value is not None for value in sources.values()) != 1:
        *others, last = (f"--{name.replace('_', '-')}" for name in sources)
        raise OptionError(f"give exactly one of {', '.join(others)} and {last}")


def require_examples(examples: object, **options: object) -> None:
    """Refuse options for teaching where nothing is taught."""
    given = [name for name, value in options.items() if value is not None]
    if examples is None and given:
        raise OptionError(f"--{given[0].replace('_', '-')} applies only with --examples")


def files_of(batch: Batch) -> list[Path]:
    return [item.source for item in batch.items.values() if isinstance(item.source, Path)]


def files_in(examples: Data) -> list[Path]:
    """Every file that may be read as an example, which no output may overwrite."""
    kinds = (*IMAGE_SUFFIXES, *SUFFIXES)
    return [f for p in paths_of(examples) for f in (files_under(p, kinds) if p.is_dir() else [p])]
