"""Memory of `gazelab track` over an hour of video: one real run, repeated. Linux only.

python -m benchmarks.camera.memory [MINUTES]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av

from gazelab import read
from gazelab.camera import calibrate
from tests.camera import recordings


def repeat(video, path, minutes):
    with av.open(path, "w") as target:
        stream, elapsed, time_base = None, 0, 1
        while elapsed * time_base < minutes * 60:
            with av.open(video) as source:
                original = source.streams.video[0]
                stream = stream or target.add_stream_from_template(original)
                time_base = original.time_base
                for packet in source.demux(original):
                    if packet.dts is not None:
                        packet.pts, packet.dts = packet.pts + elapsed, packet.dts + elapsed
                        packet.stream = stream
                        target.mux(packet)
                elapsed += original.duration


def megabytes(process):
    """Resident now, and at its peak."""
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    status = dict(line.split(":", 1) for line in lines)
    return [int(status[key].split()[0]) / 1024 for key in ("VmRSS", "VmHWM") if key in status]


def main():
    minutes = float(sys.argv[1]) if len(sys.argv) > 1 else 60
    runs = [recordings.pursuit(f"A {motion}") for motion in ("horizontal", "vertical")]
    calibration = calibrate([r.frames for r in runs], [r.targets for r in runs], recordings.DESKTOP)
    with tempfile.TemporaryDirectory() as name:
        video, saved, output = (Path(name) / file for file in ("a.mp4", "a.cal", "a.gaze"))
        repeat(recordings.pursuit("A both").frames, video, minutes)
        calibration.save(saved)
        command = [sys.executable, "-m", "gazelab", "track", video, "--calibration", saved]
        process = subprocess.Popen([*command, "-o", output])
        readings = []
        while process.poll() is None:
            if reading := megabytes(process):
                readings.append(reading)
            time.sleep(0.05)
        print(f"{read(output).samples.height} frames")
    for share in (0.1, 0.5, 0.9):
        print(f"{share:.0%} through: {readings[int(share * len(readings))][0]:.0f} MB")
    print(f"peak: {max(peak for _, peak in readings):.0f} MB")


if __name__ == "__main__":
    main()
