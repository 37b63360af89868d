"""What a participant's page sends, and a server in a process of its own to send it to."""

import io
import json
import secrets
import subprocess
import sys

import PIL.Image

PHONE = {
    "width_px": 375,
    "height_px": 667,
    "width_cm": 5.849,
    "height_cm": 10.405,
    "camera_cm": [1.861, -0.804],
}


def as_jpeg(image, **options):
    file = io.BytesIO()
    PIL.Image.fromarray(image).save(file, "JPEG", **{"quality": 92, **options})
    return file.getvalue()


def marked(jpeg, text):
    """The same picture with a comment segment, which tells it from every other frame."""
    comment = text.encode()
    return jpeg[:2] + b"\xff\xfe" + (len(comment) + 2).to_bytes(2) + comment + jpeg[2:]


def packed(jpegs, **changes):
    """The body of a dot's upload."""
    dot = {
        "device": "phone",
        "screen": PHONE,
        "quarter_turns": 0,
        "x": 100,
        "y": 200,
        "uncertainty_px": 0,
        "fixed": False,
        "onset": 60,
        "letter": "L",
        "letter_ms": 50,
        "reaction_ms": 400,
        "misses": [],
        "stamps": "capture",
        "frames": [{"time": 0.5 + i / 15, "n_bytes": len(jpeg)} for i, jpeg in enumerate(jpegs)],
        "motion": [],
    }
    description = json.dumps(dot | changes).encode()
    return len(description).to_bytes(4) + description + b"".join(jpegs)


def new_token():
    return secrets.token_hex(32)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def start_server(data, *options, **popen):
    """`gazelab capture serve`, and its address once it listens."""
    command = [sys.executable, "-m", "gazelab", "capture", "serve", "--data", data, *options]
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, **popen)
    line = process.stdout.readline()
    if not line.startswith("Participants:"):
        process.kill()
        raise RuntimeError(f"The server did not start: {line}")
    return process, line.split()[1].rstrip("/")
