"""Run a command, and write what it cost to a file.

    python benchmarks/launcher.py FILE COMMAND ...

Linux starts a process's peak memory at that of its parent, so the parent must be this small.
"""

import json
import os
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    file, *command = sys.argv[1:]
    started = time.monotonic()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    seconds, gb = time.monotonic() - started, usage.ru_maxrss * 1024 / 1e9
    cost = {"seconds": seconds, "cpu": usage.ru_utime + usage.ru_stime, "gb": gb}
    Path(file).write_text(json.dumps({name: round(value, 2) for name, value in cost.items()}))
    sys.exit(bool(status))
