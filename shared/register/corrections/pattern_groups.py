"""Dividing a change of pattern into parts that can be made one after the other."""

from collections import defaultdict
from collections.abc import Hashable
from itertools import batched

from sqlalchemy import Connection

from retinaq.shared.database.batches import jobs
from retinaq.shared.register.corrections.photographs import details_of, find_jobs
from retinaq.shared.register.details import Identity
from retinaq.shared.register.file_names import NamePattern

_LARGEST_GROUP = 16  # more come only of a pattern that took a whole camp for one patient


def groups_to_read_again(connection: Connection, batch_id: int, old_pattern: str | None) -> list[list[int]]:
    """The ids of the jobs whose names now say something else.

    Those that share an episode, or a patient before or after, are in one group. Apart, a patient whose photographs
    are only being exchanged would seem to be left with none.
    """
    old, leaders, changed = NamePattern(old_pattern), dict[Hashable, Hashable](), []

    def leader(member: Hashable) -> Hashable:
        while (above := leaders.get(member, member)) != member:
            leaders[member] = member = leaders.get(above, above)
        return member

    for job in find_jobs(connection, jobs.c.batch_id == batch_id):
        identity = Identity.load(job.identity)
        before, after = identity.resolve(old.read(job.path)), details_of(job, identity)
        if before != after:
            changed.append(job.id)
            for tie in (("episode", job.episode_id), ("patient", before.patient), ("patient", after.patient)):
                if tie[1]:
                    leaders[leader(job.id)] = leader(tie)
    groups = defaultdict(list)
    for job_id in changed:
        groups[leader(job_id)].append(job_id)
    return [list(some) for ids in groups.values() for some in batched(ids, _LARGEST_GROUP)]
