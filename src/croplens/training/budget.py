"""How long training may take."""

import time
from dataclasses import dataclass, field

from croplens.core.errors import OptionError, require_positive

DEFAULT_MINUTES = 3.0


@dataclass(frozen=True)
class Budget:
    """Minutes for the whole command, counted from `started`, or else a number of steps."""

    minutes: float | None = None
    steps: int | None = None
    started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        require_positive(minutes=self.minutes, steps=self.steps)
        if self.minutes and self.steps:
            raise OptionError("give minutes or steps, not both")

    def seconds_left(self) -> float:
        return 60 * (self.minutes or DEFAULT_MINUTES) - (time.monotonic() - self.started)
