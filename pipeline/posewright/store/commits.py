"""Committing a change of the served model, and nothing that is the user's."""

import logging
import re
from pathlib import Path

from posewright.store.history import History, Log
from posewright.store.layout import FIXED_FILES, HOLDS, PROMOTIONS, VERSIONED
from posewright.store.reviews import Reviews
from posewright.store.versioning import AUTHOR, git

log = logging.getLogger("posewright")

_SET_UP = (*FIXED_FILES, ".gitignore", ".dvcignore", ".dvc/.gitignore", ".dvc/config")


def commit_promotion(root: Path) -> None:
    """If git's last commit serves another model. Where git refuses, the next run tries again."""
    event, committed = History(root).log().last_switch, git(root, "show", f"HEAD:./{PROMOTIONS}")
    before = Log() if committed.returncode else Log.parse(committed.stdout, f"HEAD:{PROMOTIONS}")
    if event is None or event.model == before.served:
        return
    tracked = set(git(root, "ls-tree", "-r", "--name-only", "-z", "HEAD").stdout.split("\0"))
    # Later changes to these are the user's. So is a remote, whose settings may hold a password.
    paths = [name for name in (*VERSIONED, *_SET_UP) if (root / name).exists()]
    paths = [name for name in paths if name in VERSIONED or name not in tracked]
    if ".dvc/config" in paths and b"remote" in (root / ".dvc/config").read_bytes():
        paths.remove(".dvc/config")
    paths += Reviews(root).own_paths(tracked)
    marked = (file.relative_to(root).as_posix() for file in (root / HOLDS).glob("[!.]*.json"))
    paths += sorted({*marked, *(p for p in tracked if re.fullmatch(rf"{HOLDS}/[^/]+\.json", p))})
    verb = "Promote" if event.event == "promoted" else "Roll back to"
    message = f"{verb} model {event.model}\n\n{event.reason[0].upper()}{event.reason[1:]}."
    listed, names = ("--pathspec-from-file=-", "--pathspec-file-nul"), "\0".join(paths)
    present = "\0".join(path for path in paths if (root / path).exists())
    for arguments, stdin in (
        (("add", *listed), present),
        ((*AUTHOR, "commit", "--only", "--no-gpg-sign", "-m", message, *listed), names),
    ):
        if (done := git(root, *arguments, stdin=stdin)).returncode:
            said = " ".join((done.stderr or done.stdout).split())
            log.warning("Model %s is served, but git did not commit that: %s", event.model, said)
            return
    log.info("Committed: %s model %s.", verb, event.model)
