"""The tables. They hold numbers and random ids alone. A change needs a file in migrations/."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, MetaData, String, Table

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "ix": "%(table_name)s_%(column_0_name)s_ix",
    }
)

studies = Table("capture_studies", metadata, Column("id", String(32), primary_key=True))

participants = Table(
    "capture_participants",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("token_sha256", String(64), nullable=False, unique=True, index=True),
    Column("code_id", String(32), index=True),
    Column("joined_at", Double, nullable=False),  # Unix time
    Column("seen_at", Double, nullable=False),
    Column("finished_at", Double),
    Column("dots_planned", Integer, nullable=False),
    Column("dots_done", Integer, nullable=False),  # on the device, as the page reports
    Column("split", String(8)),
    sqlite_autoincrement=True,  # An erased participant's number is never given again.
)

dots = Table(
    "capture_dots",
    metadata,
    Column("participant", ForeignKey(participants.c.number), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("sha256", String(64), nullable=False),
    Column("n_frames", Integer, nullable=False),
    Column("n_bytes", Integer, nullable=False),
    Column("device", String(16), nullable=False),
    Column("orientation", Integer, nullable=False),
    Column("fixed", Boolean, nullable=False),
    Column("x_cm", Double, nullable=False),  # from the camera, y up
    Column("y_cm", Double, nullable=False),
    Column("n_errors", Integer, nullable=False),
    Column("reaction_ms", Double, nullable=False),
    Column("yaw_deg", Double),  # of the head in the middle frame; null if it shows no face
    Column("pitch_deg", Double),
)
