"""Teaching from a survey's corrections. The model waits until the user keeps or discards it."""

import json
from collections.abc import Callable
from functools import partial

import croplens
from croplens.core.errors import OptionError, TrainingError
from croplens.core.progress import Progress
from croplens.jobs.review import canopies, lessons
from croplens.models.model import Model
from croplens.training.budget import Budget
from croplens.workspace import models, running
from croplens.workspace.catalogue import JOBS
from croplens.workspace.home import Workspace
from croplens.workspace.pictures import admit
from croplens.workspace.results import Standing, standing

_TEACHERS = {
    "trees": lessons.teach_trees,
    "heads": lessons.teach_heads,
    "crops": lessons.teach_crops,
    "leaves": lessons.teach_leaves,
}


def _teach_spray(
    home: Workspace, now: Standing, progress: Progress
) -> tuple[Model, lessons.Scores]:
    if not (judged := canopies.judged(now.review)):
        raise TrainingError("mark some canopies as sprayed and some as missed, about 30 in all")
    with home.scratch() as scratch:
        model = croplens.check_spray(
            admit(home.fence, *now.survey.inputs),
            cards=running.card_table(home, now.survey, judged, scratch),
            progress=progress,
            **running.keywords(home, now.survey),
        ).model
    return model, canopies.thermal_scores(now.review, model)


def _teach(
    home: Workspace, now: Standing, steps: int | None, minutes: float | None, progress: Progress
) -> Callable[[], None]:
    survey = now.survey
    if survey.job == "spray":
        model, scores = _teach_spray(home, now, progress)
    else:
        model, scores = _TEACHERS[survey.job](
            lessons.Lesson(
                now.review, models.load(home, survey.model, survey.job), steps, minutes, progress,
                lambda name: admit(home.fence, name)[0],
            )
        )  # fmt: skip

    def record() -> None:
        earlier = models.undecided(home, survey.id)
        name = ", ".join(filter(None, [survey.farm, survey.name]))
        models.add(
            home, model, name, survey=survey.id, scores=json.dumps(scores._asdict()), kept=False
        )
        if earlier:
            models.delete(home, earlier["id"])

    return record


def start(home: Workspace, number: int, steps: int | None, minutes: float | None) -> None:
    """From the corrections as they are now."""
    now = standing(home, number)
    Budget(minutes, steps)
    if not JOBS[now.survey.job].teaching:
        raise OptionError("this job has no model to teach")
    home.tasks.start(number, "teach", partial(_teach, home, now, steps, minutes))
