"""First tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "event",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("subject", sa.String(), nullable=False),
        sa.Column("boot", sa.String(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("at_ms", sa.Integer(), nullable=False),
        sa.Column("known", sa.Boolean(), nullable=False),
        sa.Column("acknowledged_ms", sa.Integer(), nullable=True),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_event")),
        sa.UniqueConstraint("id", name=op.f("uq_event_id")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("event", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_event_boot"), ["boot"], unique=False)
        batch_op.create_index(
            "ix_event_pending",
            ["number"],
            unique=False,
            sqlite_where=sa.text("acknowledged_ms IS NULL"),
        )
        batch_op.create_index(
            batch_op.f("ix_event_subject_at_ms"), ["subject", "at_ms"], unique=False
        )

    op.create_table(
        "roster",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.CheckConstraint("id = 1", name=op.f("ck_roster_one_row")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_roster")),
    )
    op.create_table(
        "sync_state",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("pushed_position", sa.Integer(), nullable=False),
        sa.Column("pushed_stamp", sa.String(), nullable=False),
        sa.Column("pulled_position", sa.Integer(), nullable=False),
        sa.Column("pulled_stamp", sa.String(), nullable=False),
        sa.Column("roster_stamp", sa.String(), nullable=False),
        sa.Column("owner", sa.String(), nullable=False),
        sa.Column("waiting", sa.String(), nullable=False),
        sa.CheckConstraint("id = 1", name=op.f("ck_sync_state_one_row")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_sync_state")),
    )
    op.execute(
        "CREATE TRIGGER event_no_update BEFORE UPDATE OF number, id, subject, boot, body ON event "
        "BEGIN SELECT RAISE(ABORT, 'events never change'); END"
    )
    op.execute(
        "CREATE TRIGGER event_no_loss BEFORE DELETE ON event WHEN old.acknowledged_ms IS NULL "
        "BEGIN SELECT RAISE(ABORT, 'the server does not have this event yet'); END"
    )
    op.execute("INSERT INTO sync_state VALUES (1, 0, '', 0, '', '', '', '')")
