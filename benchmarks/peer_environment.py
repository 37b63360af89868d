"""A peer's own Python, since its pins clash with gazelab's."""

import subprocess
import sys
from pathlib import Path


def peer_python(package, version):
    """The one named on the command line, or else that of .venv-PACKAGE, which is set up."""
    return sys.argv[1] if len(sys.argv) > 1 else install_peers(f"{package}=={version}")


def install_peers(*requirements):
    """The Python of an environment that has them, named after the first."""
    python = Path(f".venv-{requirements[0].partition('==')[0]}/bin/python")
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", *requirements], check=True)
    return python
