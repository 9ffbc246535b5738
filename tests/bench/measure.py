"""The time and memory of one command."""

import subprocess
import time

from ..harness.servers import program


def measure(command, project):
    """Wall seconds, and the peak resident MiB of the largest process."""
    # A child's peak starts at its parent's size, so a small program stands between.
    started = time.perf_counter()
    result = subprocess.run(
        [program("time"), "-f", "%M", *command], env=project.environment, capture_output=True, text=True
    )
    seconds = time.perf_counter() - started
    assert result.returncode == 0, result.stderr
    return seconds, int(result.stderr.splitlines()[-1]) / 1024
