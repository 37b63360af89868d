"""Many participants upload at once, and the server is killed half way and started again.

python -m benchmarks.capture.kill [--participants 50] [--dots 20] [--database URL]
"""

import argparse
import tempfile
from pathlib import Path

from gazelab import Screen
from gazelab.simulate import Participant, Sitting, dots
from tests.capture.killed_server import run
from tests.capture.uploads import as_jpeg


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--participants", type=int, default=50)
    parser.add_argument("--dots", type=int, default=20, help="a participant; at least 13")
    parser.add_argument("--database", help="an empty PostgreSQL database")
    options = parser.parse_args()
    sitting = Sitting(Participant(), Screen(1920, 1080, 34.4, 19.4), dots([(960, 540)]))
    with tempfile.TemporaryDirectory() as data:
        jpeg = as_jpeg(sitting.image(0))
        results = run(Path(data), jpeg, options.participants, options.dots, 15, options.database)
    for name, value in results.items():
        print(f"{name:30}{value:>8}")


if __name__ == "__main__":
    main()
