"""Settings for a process that is gazelab's own: a command, or a study's worker."""

import gc


def tune_memory() -> None:
    gc.set_threshold(100_000)  # Imports and plots make many objects, and few are garbage.
    # Having freed a block of this size, glibc keeps smaller ones for the next array. Otherwise
    # each array's pages come from the system anew, which takes a tenth of an analysis.
    bytes(30_000_000)
