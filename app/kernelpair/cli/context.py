"""Creates the `RunContext` of a command."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kernelpair.cli.progress import show_progress_bar
from kernelpair.cli.terminal import EXIT_INTERRUPTED
from kernelpair.client.client import Client
from kernelpair.model.errors import StoppedError
from kernelpair.model.events import Event
from kernelpair.store.run import Run
from kernelpair.workflows.run import RunContext


@contextmanager
def open_context(
    consume_events: Callable[[Run, Iterator[Event]], None] = show_progress_bar,
) -> Iterator[RunContext]:
    """Yield a context that SIGINT and SIGTERM stop. `StoppedError` exits with `EXIT_INTERRUPTED`."""
    with Client() as client:
        context = RunContext(client, consume_events)
        previous_handlers = {
            signal_number: signal.signal(signal_number, lambda *_: context.stop.set())
            for signal_number in (signal.SIGINT, signal.SIGTERM)
        }
        try:
            yield context
        except StoppedError:
            raise SystemExit(EXIT_INTERRUPTED) from None
        finally:
            for signal_number, handler in previous_handlers.items():
                signal.signal(signal_number, handler)
