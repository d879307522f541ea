"""The models that were taught in a workspace, or brought into it."""

import json
from datetime import date
from pathlib import Path
from typing import Any

from croplens.core.errors import ModelError
from croplens.models import ground, thermal
from croplens.models.card import Card
from croplens.models.model import Model, load_model
from croplens.workspace.copies import read_model
from croplens.workspace.errors import ConflictError, MissingError
from croplens.workspace.home import Workspace


def _job_of(card: Card) -> str:
    special = {ground.ARCHITECTURE: "crops", thermal.ARCHITECTURE: "spray"}
    usual = {"detect": "trees", "segment": "heads", "classify": "leaves"}
    return special.get(card.architecture) or usual[card.task]


def path_of(home: Workspace, number: int) -> Path:
    return home.fence.data / "models" / f"{number}.onnx"


def _described(row: dict[str, Any]) -> dict[str, Any]:
    decoded = {name: row[name] and json.loads(row[name]) for name in ("classes", "scores")}
    return {**row, **decoded, "kept": bool(row["kept"])}


def listed(home: Workspace) -> list[dict[str, Any]]:
    return list(map(_described, home.database.rows("SELECT * FROM models ORDER BY id DESC")))


def about(home: Workspace, number: int) -> dict[str, Any]:
    for row in home.database.rows("SELECT * FROM models WHERE id = ?", number):
        return _described(row)
    raise MissingError("there is no such model; it may have been deleted")


def undecided(home: Workspace, survey: int) -> dict[str, Any] | None:
    """The model from this survey's last lesson, if it has been neither kept nor discarded."""
    rows = home.database.rows("SELECT * FROM models WHERE survey = ? AND NOT kept", survey)
    return _described(rows[0]) if rows else None


def load(home: Workspace, number: int | None, job: str) -> Model | None:
    if number is None:
        return None
    if about(home, number)["job"] != job:
        raise ModelError("that model is for another job")
    return load_model(path_of(home, number))


def add(home: Workspace, model: Model, name: str, **columns: Any) -> int:
    with home.database.transaction():
        number = home.database.insert(
            "models", job=_job_of(model.card), name=name, date=date.today().isoformat(),
            classes=json.dumps(model.card.classes), **{"kept": True, **columns},
        )  # fmt: skip
        model.save(path_of(home, number))
    return number


def bring_in(home: Workspace, file: str) -> int:
    return add(home, read_model(home.fence, file), Path(file).stem)


def delete(home: Workspace, number: int) -> None:
    with home.database.transaction():
        about(home, number)
        if users := home.database.rows("SELECT name FROM surveys WHERE model = ?", number):
            raise ConflictError(
                f"the survey {users[0]['name']!r} uses this model; delete that first"
            )
        home.database.rows("DELETE FROM models WHERE id = ?", number)
    path_of(home, number).unlink(missing_ok=True)
