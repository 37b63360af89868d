"""Run gazelab, and print its CPU seconds and peak MB; or what it said, if it failed."""

import resource
import signal
import subprocess
import sys

signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the server.
command = [sys.executable, "-m", "gazelab", *sys.argv[1:]]
run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
if run.returncode not in (0, 130):
    print(run.stdout)
    sys.exit(1)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)
