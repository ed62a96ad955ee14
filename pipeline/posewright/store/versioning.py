"""Git and DVC: setting a project up under them, and recording its data and outputs."""

import logging
import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from posewright.errors import UserError
from posewright.store.layout import DATA, DVC_YAML, ENTRIES, FIXED_FILES, PARAMS

AUTHOR = ("-c", "user.name=Posewright", "-c", "user.email=posewright@posewright.invalid")
"""Of the commits that Posewright makes itself."""


class BusyError(Exception):
    """Another DVC command holds the repository."""


def git(root: Path, *arguments: str, **environment: str) -> subprocess.CompletedProcess[str]:
    if not shutil.which("git"):
        raise UserError("Posewright needs git, which is not on PATH.")
    command = ["git", "-C", str(root), *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, check=False, env=os.environ | environment
    )


def head(root: Path) -> str:
    if (done := git(root, "rev-parse", "--verify", "HEAD")).returncode:
        raise UserError(
            f"{root}: a DVC experiment starts from a git commit, and there is none. "
            'Make one: git add --all && git commit -m "Start"'
        )
    return done.stdout.strip()


def save_experiment(root: Path, name: str, params: str) -> None:
    """The project as it stands, but with `params` as its params.yaml. The workspace is untouched.

    `dvc exp save` would record the present outputs as those of the new parameters.
    """
    from dvc.repo.experiments.refs import ExpRefInfo

    with tempfile.TemporaryDirectory() as scratch:

        def plumb(*arguments: str) -> str:
            done = git(root, *arguments, GIT_INDEX_FILE=str(Path(scratch, "index")))
            if done.returncode:
                raise UserError(f"git {arguments[0]}: {done.stderr.strip()}")
            return done.stdout.strip()

        baseline, file = head(root), Path(scratch, PARAMS)
        file.write_text(params, encoding="utf-8", newline="\n")
        plumb("read-tree", baseline)
        plumb("add", "--update")
        own = (".dvc", ".gitignore", f"{DATA}.dvc", DVC_YAML, "dvc.lock", *FIXED_FILES)
        plumb("add", *(path for path in own if (root / path).exists()))
        entry = ("100644", plumb("hash-object", "-w", str(file)))
        path = plumb("rev-parse", "--show-prefix") + PARAMS
        plumb("update-index", "--add", "--cacheinfo", *entry, path)
        tree, message = plumb("write-tree"), "Take the tuned parameters"
        commit = plumb(*AUTHOR, "commit-tree", "--no-gpg-sign", tree, "-p", baseline, "-m", message)
        plumb("update-ref", str(ExpRefInfo(baseline, name)), commit)


def initialise(root: Path, *, own_git: bool) -> None:
    """Join the git repository around `root`, unless there is none or it ignores `root`."""
    if own_git or git(root, "check-ignore", "--quiet", ".dvc").returncode != 1:
        git(root, "init", "--quiet").check_returncode()
    with _dvc() as repo_class:
        if (root / ".dvc").exists():
            return
        repo = repo_class.init(str(root), subdir=not (root / ".git").exists())
        with repo, repo.config.edit() as config:
            config["core"] |= {"analytics": False, "check_update": False}


def record(root: Path, stages: Collection[str]) -> None:
    """Put the data, and the outputs of `stages`, in DVC's cache and in its files for git.

    The caller vouches that the stages are current: DVC would record stale outputs just as well.
    """
    with _dvc() as repo_class, chdir(root), repo_class(str(root)) as repo:
        from dvc.repo import lock_repo

        with lock_repo(repo):
            if (root / DATA / ENTRIES).exists():
                repo.add(DATA, relink=False)
            # `repo.commit` takes one stage or all, and rewrites dvc.lock on each call.
            chosen = [s for s in repo.index.stages if s.addressing in stages and s.changed()]
            for stage in chosen:
                stage.save()
                stage.commit(relink=False)
            if chosen:
                chosen[0].dvcfile.dump_stages(chosen, update_pipeline=False)


@contextmanager
def _dvc() -> Iterator[Any]:
    os.environ["DVC_NO_ANALYTICS"] = "1"
    from dvc.exceptions import DvcException
    from dvc.lock import LockError
    from dvc.repo import Repo

    logging.getLogger("dvc").setLevel(logging.ERROR)  # it would talk on standard output
    try:
        yield Repo
    except LockError as error:
        raise BusyError from error
    except DvcException as error:
        raise UserError(f"DVC: {error}") from error
