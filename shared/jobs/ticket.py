"""All that a queue message holds."""

from typing import NamedTuple

from retinaq.shared.domain import Stage


class Ticket(NamedTuple):
    """The right to run one stage of one job. It is void once the job's attempt or stage has moved on."""

    job_id: int
    attempt: int
    stage: Stage
