"""Studies, participants and dots."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "capture_studies",
        sa.Column("id", sa.String(32)),
        sa.PrimaryKeyConstraint("id", name="capture_studies_pk"),
    )
    op.create_table(
        "capture_participants",
        sa.Column("number", sa.Integer),
        sa.Column("token_sha256", sa.String(64), nullable=False),
        sa.Column("code_id", sa.String(32)),
        sa.Column("joined_at", sa.Double, nullable=False),
        sa.Column("seen_at", sa.Double, nullable=False),
        sa.Column("finished_at", sa.Double),
        sa.Column("dots_planned", sa.Integer, nullable=False),
        sa.Column("dots_done", sa.Integer, nullable=False),
        sa.Column("split", sa.String(8)),
        sa.PrimaryKeyConstraint("number", name="capture_participants_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "capture_participants_token_sha256_ix",
        "capture_participants",
        ["token_sha256"],
        unique=True,
    )
    op.create_index("capture_participants_code_id_ix", "capture_participants", ["code_id"])
    op.create_table(
        "capture_dots",
        sa.Column("participant", sa.Integer),
        sa.Column("number", sa.Integer),
        sa.Column("sha256", sa.String(64), nullable=False),
        sa.Column("n_frames", sa.Integer, nullable=False),
        sa.Column("n_bytes", sa.Integer, nullable=False),
        sa.Column("device", sa.String(16), nullable=False),
        sa.Column("orientation", sa.Integer, nullable=False),
        sa.Column("fixed", sa.Boolean, nullable=False),
        sa.Column("x_cm", sa.Double, nullable=False),
        sa.Column("y_cm", sa.Double, nullable=False),
        sa.Column("n_errors", sa.Integer, nullable=False),
        sa.Column("reaction_ms", sa.Double, nullable=False),
        sa.Column("yaw_deg", sa.Double),
        sa.Column("pitch_deg", sa.Double),
        sa.PrimaryKeyConstraint("participant", "number", name="capture_dots_pk"),
        sa.ForeignKeyConstraint(
            ["participant"], ["capture_participants.number"], name="capture_dots_participant_fk"
        ),
    )
