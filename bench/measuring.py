"""Time a command, and watch its memory."""

import contextlib
import subprocess
import time
from pathlib import Path

import psutil


def measured(*command, statuses=(0,), memory=False):
    """The seconds, and the peak of the summed PSS of all its processes, in GB."""
    began, peak = time.perf_counter(), 0
    with Path("output.log").open("w") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        while memory and process.poll() is None:
            with contextlib.suppress(psutil.Error):
                top = psutil.Process(process.pid)
                family = [top, *top.children(recursive=True)]
                peak = max(peak, sum(one.memory_full_info().pss for one in family))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
        assert process.wait() in statuses, Path("output.log").read_text()
    return time.perf_counter() - began, peak / 1e9
