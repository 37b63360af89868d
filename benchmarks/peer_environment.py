"""A peer's own Python, since its pins clash with gazelab's."""

import subprocess
import sys
from pathlib import Path


def peer_python(package, version):
    """The one named on the command line, or else that of .venv-PACKAGE, which is set up."""
    if len(sys.argv) > 1:
        return sys.argv[1]
    python = Path(f".venv-{package}/bin/python")
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", f"{package}=={version}"], check=True)
    return python
