"""Triggers by which a migration makes a table's rows final."""

from alembic import op


def forbid(table: str, *verbs: str) -> None:
    """Make the database refuse each of `verbs`, UPDATE or DELETE, on the table."""
    for verb in verbs:
        name = f"{table}_no_{verb.lower()}"
        trigger = f"CREATE TRIGGER {name} BEFORE {verb} ON {table} FOR EACH ROW"
        refusal = f"'{table} is append-only'"
        if op.get_bind().dialect.name == "sqlite":
            op.execute(f"{trigger} BEGIN SELECT RAISE(ABORT, {refusal}); END")
        else:
            body = f"BEGIN RAISE integrity_constraint_violation USING MESSAGE = {refusal}; END"
            op.execute(f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$")
            op.execute(f"{trigger} EXECUTE FUNCTION {name}()")
