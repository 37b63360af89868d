"""The folder that `describe` fills."""

from pathlib import Path


def key_frame(folder: str | Path, session: int | str) -> Path | None:
    """The picture of a session, with gaze and boxes drawn in, if `describe` left one."""
    name = str(session)
    if not name.isdecimal():
        return None
    path = Path(folder) / "key_frames" / f"session-{int(name):04}.jpg"
    return path if path.is_file() else None
