"""Asking servers that may accept a connection and then stay silent."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait

from retinaq.shared.errors import Outage

ANSWER_SECONDS = 3.0  # well inside the 10 that Prometheus waits for a scrape


def prompt_answers[T](questions: Mapping[str, Callable[[], T]]) -> dict[str, T]:
    """Ask them all at once. One that raises `Outage`, or has not returned in time, is left out of the answers."""
    asked = {name: _in_background(question) for name, question in questions.items()}
    done, _ = wait(asked.values(), ANSWER_SECONDS)
    return {
        name: answer.result()
        for name, answer in asked.items()
        if answer in done and not isinstance(answer.exception(), Outage)
    }


def _in_background[T](question: Callable[[], T]) -> Future[T]:
    """Not in a `ThreadPoolExecutor`, whose threads a command would wait for as it exits."""
    answer: Future[T] = Future()

    def ask() -> None:
        try:
            answer.set_result(question())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    return answer
