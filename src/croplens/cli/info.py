"""`croplens info`."""

from dataclasses import asdict

import croplens
from croplens.cli import options
from croplens.cli.show import print_json


def info(model: options.Model = "trees") -> None:
    """Print a model's card: classes, threshold, validation scores, training data and licences."""
    print_json(asdict(croplens.load_model(model).card))
