"""A run that a page has started. It is a process of its own, so the pages stay quick."""

import subprocess
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from posewright.store.layout import LOCAL


@dataclass
class Retraining:
    root: Path
    _process: subprocess.Popen[bytes] | None = None
    _starting: threading.Lock = field(default_factory=threading.Lock)

    def start(self) -> None:
        with self._starting:
            if not self.state()["running"]:
                self._log.parent.mkdir(exist_ok=True)
                command = [sys.executable, "-P", "-m", "posewright", "-C", str(self.root), "run"]
                with self._log.open("wb") as log:
                    self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()

    def state(self) -> dict[str, Any]:
        if self._process is None:
            return {"running": False, "failed": False, "said": ""}
        status = self._process.poll()
        lines = self._log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
        return {"running": status is None, "failed": bool(status), "said": "".join(lines[-1:])}

    @property
    def _log(self) -> Path:
        return self.root / LOCAL / "retraining.log"
