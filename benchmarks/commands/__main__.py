"""Every command as users call it, start-up included: CPU seconds and peak memory.

    python -m benchmarks.commands [targets] [small] [large] [--only WORD] [--folder DIR]

`targets` are timed in turns with the released commit. The `small` inputs are those of the manual's
examples, and the `large` ones are in `inputs`. `--folder` keeps the large ones for another run.
"""

import argparse
import compileall
import contextlib
import io
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import typer

from benchmarks.commands import inputs
from gazelab.cli import app
from tests.manual.inputs import provide
from tests.manual.pages import FOLLOWED, ROOT, run_page

RELEASED = "5e58f54"
# The most that each may take of the released commit's CPU time, and how often to try it.
TARGETS = {
    "info small.asc": (0.55, 5),
    "report small.asc -o out.html": (0.5, 3),
    "info hour.csv": (0.3, 3),
    "events hour.csv -o out.csv": (0.4, 1),
    "fatigue perclos hour.csv -o out.csv": (0.4, 1),
    "report hour.csv -o out.html": (0.45, 1),
    "saliency predict pictures/1501.jpg -o out": (0.4, 2),
    "saliency predict pictures -o out": (0.5, 1),
    "run study -o out": (0.5, 1),
    "attention describe minute/looped.csv -o out": (0.5, 1),
}
SERVERS = ("live --no-browser -o live", "capture serve --data crowd", "online serve site")


def measure(arguments, source=ROOT / "src", port=None):
    """CPU seconds with those of its workers, and the peak MB of its largest process.

    A server is stopped once it answers at its `port`.
    """
    # A child starts with its parent's peak memory, so a small process stands between the two.
    command = [sys.executable, "-S", Path(__file__).with_name("usage.py"), *arguments]
    settings = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"PYTHONPATH": str(source)}
    with subprocess.Popen(command, env=environment, start_new_session=True, **settings) as child:
        while port and child.poll() is None:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                os.killpg(child.pid, signal.SIGINT)
                break
            time.sleep(0.05)
        printed = child.communicate("y\n")[0]
    if child.returncode:
        sys.exit(f"Failed: gazelab {shlex.join(arguments)}\n{printed}")
    return tuple(map(float, printed.split()))


def show(arguments, *cells):
    print(f"{shlex.join(arguments)[:64]:<66}", *cells, file=sys.__stdout__, flush=True)


def timed(arguments, port=None):
    show(arguments, "{:6.2f} s {:5.0f} MB".format(*measure(arguments, port=port)))


def beside_the_release(lines, scratch):
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASED, "src"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(scratch, filter="data")
    compileall.compile_dir(scratch / "src", quiet=1)
    for line in lines:
        inputs.provide(arguments := shlex.split(line), measure)
        target, tries = TARGETS[line]
        runs = {scratch / "src": [], ROOT / "src": []}
        for source in [*runs] * tries:
            for earlier in Path().glob("out*"):
                shutil.rmtree(earlier) if earlier.is_dir() else earlier.unlink()
            runs[source].append(measure(arguments, source))
        (then, then_mb), (now, now_mb) = map(min, runs.values())
        cells = f"{then:6.2f} s {then_mb:5.0f} MB, now {now:6.2f} s {now_mb:5.0f} MB:"
        show(arguments, cells, f"{now / then:.2f} (target {target})")


def small(word, scratch):
    """The first example of each command is timed, and the others run as later ones need them."""
    seen = set()

    def invoke(arguments):
        if (name := command_of(arguments)) in seen or word not in name:
            measure(arguments)
        else:
            timed(arguments)
        seen.add(name)

    for number, page in enumerate(FOLLOWED):
        text = page.read_text()
        if any(f"gazelab {name}" in text and word in name for name in commands() - seen):
            (folder := scratch / str(number)).mkdir()
            provide(page, folder)
            with contextlib.redirect_stdout(None):  # What its Python examples print
                run_page(page, folder, invoke)
    for line in (*inputs.SMALL, *SERVERS):
        if word in line:
            inputs.provide(arguments := shlex.split(line), measure)
            port = free_port() if line in SERVERS else None
            timed([*arguments, *(["--port", str(port)] if port else [])], port)
        seen.add(command_of(line.split()))
    return seen


def large(word):
    for line in inputs.LARGE:
        if word in line:
            inputs.provide(arguments := shlex.split(line), measure)
            timed(arguments)
    return {command_of(line.split()) for line in (*inputs.LARGE, *TARGETS)}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def commands():
    names = set()
    for name, command in typer.main.get_command(app).commands.items():
        names |= {f"{name} {inner}" for inner in getattr(command, "commands", ())} or {name}
    return names


def command_of(arguments):
    return two if (two := " ".join(arguments[:2])) in commands() else arguments[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["targets", "small", "large"])
    parser.add_argument("--only", default="")
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    compileall.compile_dir(ROOT / "src", quiet=1)  # as pip does
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        (folder := options.folder or scratch / "inputs").mkdir(exist_ok=True)
        with contextlib.chdir(folder):
            if "targets" in options.parts:
                beside_the_release([line for line in TARGETS if options.only in line], scratch)
            if "small" in options.parts and not options.only:
                print("Not timed when small:", *commands() - small("", scratch) or ["none"])
            elif "small" in options.parts:
                small(options.only, scratch)
            if "large" in options.parts:
                print("With no large input:", ", ".join(sorted(commands() - large(options.only))))


if __name__ == "__main__":
    main()
