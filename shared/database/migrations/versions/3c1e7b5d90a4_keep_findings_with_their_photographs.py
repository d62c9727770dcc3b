"""Keep clinicians' findings with their photographs, and each episode's decision as codes.

Every decision is left empty, so `migrate` triages each episode again.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "3c1e7b5d90a4"
down_revision = "f0da15c2d2f7"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_SIDES = ("right", "left")
_ACTIONS = ("immediate", "routine", "dilated_exam", "recall")
_FOR_OTHER_FINDINGS = {
    "vein occlusion": "immediate",
    "suspected glaucoma": "routine",
    "macular degeneration": "routine",
}
_Json = dict[str, Any]


def upgrade() -> None:
    connection = op.get_bind()
    _add_tables()
    _free_referrals_of_reviews(connection)
    _let_reviews_change_episode(connection)
    found = sa.MetaData()
    found.reflect(connection)
    tables = dict(found.tables)
    _drop_strays(connection, tables)
    _note_papers(connection, tables)
    _lay_findings_on_photographs(connection, tables)
    _withdraw_lost_referrals_of_recalls(connection, tables)


def _add_tables() -> None:
    def create(name: str, parent: str, *columns: sa.Column[Any]) -> None:
        key = f"{parent.removesuffix('s')}_id"
        op.create_table(
            name,
            sa.Column("id", _ID, nullable=False),
            sa.Column(key, _ID, nullable=False),
            *columns,
            sa.ForeignKeyConstraint([key], [f"{parent}.id"], name=op.f(f"fk_{name}_{key}")),
            sa.PrimaryKeyConstraint("id", name=op.f(f"pk_{name}")),
            sqlite_autoincrement=True,
        )

    create("findings", "jobs", sa.Column("finding", sa.JSON(), nullable=False))
    create(
        "papers",
        "episodes",
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("advice", sa.String(length=16), nullable=False),
        sa.Column("findings_digest", sa.String(length=16)),
    )
    create(
        "corrections",
        "sites",
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("operation", sa.String(length=32), nullable=False),
        sa.Column("from_episode", _ID),
        sa.Column("to_episode", _ID),
        sa.Column("lowered", sa.JSON(), nullable=False),
        sa.Column("before", sa.JSON()),
        sa.Column("after_digest", sa.String(length=64), nullable=False),
        sa.Column("undone_at", sa.DateTime()),
    )
    indexed = {"findings": ["job_id"], "papers": ["episode_id"], "corrections": ["from_episode", "to_episode"]}
    for table, columns in indexed.items():
        for column in columns:
            op.create_index(op.f(f"ix_{table}_{column}"), table, [column])
    op.add_column("reviews", sa.Column("earlier_notes", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("episodes", sa.Column("decision", sa.Text()))
    op.add_column("episodes", sa.Column("advice", sa.String(length=16)))
    op.add_column("episodes", sa.Column("findings_digest", sa.String(length=16)))
    op.add_column("episodes", sa.Column("referral_id", _ID))
    for flag in ("being_graded", "found_referable"):
        op.add_column("episodes", sa.Column(flag, sa.Boolean(), nullable=False, server_default=sa.false()))


def _free_referrals_of_reviews(connection: sa.Connection) -> None:
    """SQLite copies the table to drop a foreign key, and would forget the ids of rows that were erased."""
    is_sqlite = connection.dialect.name == "sqlite"
    last_id = is_sqlite and connection.scalar(sa.text("SELECT seq FROM sqlite_sequence WHERE name = 'referrals'"))
    with op.batch_alter_table("referrals", table_kwargs={"sqlite_autoincrement": True}) as referrals:
        referrals.drop_constraint(op.f("fk_referrals_review_id"), type_="foreignkey")
    if last_id:
        connection.execute(sa.text("DELETE FROM sqlite_sequence WHERE name = 'referrals'"))
        connection.execute(sa.text("INSERT INTO sqlite_sequence VALUES ('referrals', :id)"), {"id": last_id})


def _let_reviews_change_episode(connection: sa.Connection) -> None:
    fixed = [
        column["name"] for column in sa.inspect(connection).get_columns("reviews") if column["name"] != "episode_id"
    ]
    trigger = f"CREATE TRIGGER reviews_no_update BEFORE UPDATE OF {', '.join(fixed)} ON reviews FOR EACH ROW"
    if connection.dialect.name == "sqlite":
        op.execute("DROP TRIGGER reviews_no_update")
        op.execute(f"{trigger} BEGIN SELECT RAISE(ABORT, 'reviews is append-only'); END")
    else:
        op.execute("DROP TRIGGER reviews_no_update ON reviews")
        op.execute(f"{trigger} EXECUTE FUNCTION reviews_no_update()")


def _drop_strays(connection: sa.Connection, tables: dict[str, sa.Table]) -> None:
    """Cases that hold nothing but a rejected file with no patient."""
    episodes, jobs, results = tables["episodes"], tables["jobs"], tables["results"]
    alarming = sa.exists().where(results.c.id == jobs.c.result_id, results.c.referable)
    own = jobs.c.episode_id == episodes.c.id
    strays = sa.select(episodes.c.id).where(
        episodes.c.patient_id.is_(None),
        sa.exists().where(own),
        ~sa.exists().where(own, (jobs.c.status != "rejected") | alarming),
        *(~sa.exists().where(tables[name].c.episode_id == episodes.c.id) for name in ("reviews", "calls", "entries")),
    )
    for episode_id in connection.scalars(strays).all():
        connection.execute(jobs.update().where(jobs.c.episode_id == episode_id).values(episode_id=None))
        connection.execute(episodes.delete().where(episodes.c.id == episode_id))


def _note_papers(connection: sa.Connection, tables: dict[str, sa.Table]) -> None:
    """What a slip or a letter said was not kept. It is taken to be what it would have said just before this upgrade."""
    episodes, reviews, log = tables["episodes"], tables["reviews"], tables["audit_log"]
    opened = sa.select(log.c.episode_id, sa.func.max(log.c.at).label("at")).group_by(log.c.episode_id)
    papers = opened.where(log.c.action.in_(["view-slip", "view-letter"])).subquery()
    theirs = sa.select(episodes, papers.c.at, reviews.c.reading).join(papers, papers.c.episode_id == episodes.c.id)
    by_tier = {"urgent": "immediate", "refer": "routine", "audit": "awaiting_reader", "clear": "recall"}
    for row in connection.execute(theirs.outerjoin(reviews, reviews.c.id == episodes.c.decision_id)).all():
        advice = "immediate" if row.dme == 2 else by_tier.get(row.tier, "incomplete")
        if row.state == "reviewed":
            advice = json.loads(row.reading)["action"]
        connection.execute(tables["papers"].insert().values(episode_id=row.id, created_at=row.at, advice=advice))


def _lay_findings_on_photographs(connection: sa.Connection, tables: dict[str, sa.Table]) -> None:
    """Replay every review, which also brings back the findings that photographs lost when they were moved."""
    episodes, reviews, jobs, results = (tables[name] for name in ("episodes", "reviews", "jobs", "results"))
    findings, later = tables["findings"], reviews.alias()
    followed = sa.exists().where(
        later.c.episode_id == reviews.c.episode_id,
        later.c.read_round == reviews.c.read_round,
        later.c.id > reviews.c.id,
    )
    decides = (reviews.c.read_round < episodes.c.read_round) & ~followed
    referred = sa.exists().where(tables["referrals"].c.review_id == reviews.c.id)
    replayed = sa.select(reviews, decides.label("decides"), referred.label("referred"), episodes.c.decision_id)
    pictures = sa.select(jobs.c.id, *results.c["eye", "dme", "flagged", "referable"])
    pictures = pictures.outerjoin(results, results.c.id == jobs.c.result_id)
    for review in connection.execute(replayed.join_from(reviews, episodes).order_by(reviews.c.id)).all():
        reading = json.loads(review.reading)
        photographs = connection.execute(pictures.where(jobs.c.id.in_(map(int, reading["seen"]["sides"])))).all()
        if review.decides:
            connection.execute(findings.delete().where(findings.c.job_id.in_([p.id for p in photographs])))
        common = {"review_id": review.id, "read_on": review.created_at.date().isoformat()}
        common |= {"acted_on": bool(review.decides or review.referred), "other_findings": review.other_findings}
        laid = list(_findings(reading, review.other_findings, photographs))
        for job_id, finding in laid:
            connection.execute(findings.insert().values(job_id=job_id, finding=finding | common))
        if review.id == review.decision_id and _is_outdated(reading, review.other_findings, photographs):
            connection.execute(episodes.update().where(episodes.c.id == review.episode_id).values(decision_id=None))


def _findings(reading: _Json, others: list[str], photographs: Sequence[sa.Row[Any]]) -> Iterator[tuple[int, _Json]]:
    by_side = _by_side(reading, photographs)
    for_eyes = {side: _action_for_eye(reading[side], [*by_side[side], *by_side[None]]) for side in _SIDES}
    for_all = _most_pressing(*(_FOR_OTHER_FINDINGS.get(found, "recall") for found in others))
    for_history = ("immediate" if "sudden" in concern else "routine" for concern in reading["seen"]["concerns"])
    if _most_pressing(*for_eyes.values(), for_all, *for_history, "dilated_exam") in _milder_than(reading["action"]):
        for_all = reading["action"]
    for side in _SIDES:
        own = [*by_side[side], *by_side[None]]
        for photograph in own or (photographs if for_eyes[side] != "recall" else []):
            finding = {"eye": reading[side], "action": _most_pressing(for_eyes[side], for_all)}
            yield photograph.id, finding | ({} if photograph in by_side[side] else {"side": side})


def _is_outdated(reading: _Json, others: list[str], photographs: Sequence[sa.Row[Any]]) -> bool:
    """Whether it fell short of a rule that came with this version. Such a case is read again."""
    by_side = _by_side(reading, photographs)
    unjudged = [p for side in _SIDES if reading[side]["dme"] is None for p in (*by_side[side], *by_side[None])]
    needed = _most_pressing(
        *(_FOR_OTHER_FINDINGS.get(found, "recall") for found in others),
        *({1: "routine", 2: "immediate"}.get(photograph.dme, "recall") for photograph in unjudged),
    )
    return reading["action"] in _milder_than(needed)


def _by_side(reading: _Json, photographs: Sequence[sa.Row[Any]]) -> dict[str | None, list[sa.Row[Any]]]:
    by_side = defaultdict(list)
    for photograph in photographs:
        by_side[reading["seen"]["sides"][str(photograph.id)] or photograph.eye].append(photograph)
    return by_side


def _action_for_eye(eye: _Json, photographs: Sequence[sa.Row[Any]]) -> str:
    ungraded = [] if eye["grade"] is not None else photographs
    dme = max((p.dme or 0 for p in photographs), default=0) if eye["dme"] is None else eye["dme"]
    threatens = eye["treatment"] == "active" if eye["treatment"] else (eye["grade"] or 0) >= 3
    if threatens or dme == 2 or any(p.flagged for p in ungraded):
        return "immediate"
    referable = (eye["grade"] or 0) >= 2 or dme or eye["treatment"] or any(p.referable for p in ungraded)
    return "routine" if referable else "recall"


def _most_pressing(*actions: str) -> str:
    return min(actions, key=_ACTIONS.index, default="recall")


def _milder_than(action: str) -> tuple[str, ...]:
    return _ACTIONS[_ACTIONS.index(action) + 1 :]


def _withdraw_lost_referrals_of_recalls(connection: sa.Connection, tables: dict[str, sa.Table]) -> None:
    """A patient who declined or was unreachable, and was then amended to recall, stayed on the lost list."""
    episodes, reviews, referrals = tables["episodes"], tables["reviews"], tables["referrals"]
    lost = sa.select(referrals.c.id, reviews.c.reading).where(referrals.c.outcome.in_(["declined", "unreachable"]))
    decided = lost.join_from(referrals, episodes).join(reviews, reviews.c.id == episodes.c.decision_id)
    for row in connection.execute(decided.where(reviews.c.id > referrals.c.review_id)).all():
        if json.loads(row.reading)["action"] == "recall":
            connection.execute(referrals.update().where(referrals.c.id == row.id).values(outcome="withdrawn"))
