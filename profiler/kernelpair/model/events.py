"""The events that the engine sends to the GUI, the CLI and the API. `job` is a pair's index in the run."""

from dataclasses import dataclass

from kernelpair.model.result import Result, Update


@dataclass(frozen=True)
class Started:
    """A job has started. The event is sent again if the pair is retried in isolation."""

    job: int
    result: Result


@dataclass(frozen=True)
class Updated:
    job: int
    update: Update


@dataclass(frozen=True)
class Finished:
    job: int
    result: Result


Event = Started | Updated | Finished
