"""Git and DVC: setting a project up under them, and recording its data and outputs."""

import logging
import os
import shutil
import sqlite3
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from posewright.errors import UserError
from posewright.store.files import replacing
from posewright.store.layout import DATA, DVC_LOCK, DVC_YAML, FIXED_FILES, PARAMS, PARTIAL

AUTHOR = ("-c", "user.name=Posewright", "-c", "user.email=posewright@posewright.invalid")
"""Of the commits that Posewright makes itself."""


class BusyError(Exception):
    """Another DVC command holds the repository."""


def git(
    root: Path, *arguments: str, stdin: str = "", **environment: str
) -> subprocess.CompletedProcess[str]:
    if not shutil.which("git"):
        raise UserError("Posewright needs git, which is not on PATH.")
    command = ["git", "-C", str(root), *arguments]
    # In a session of its own, git outlives a kill of this process, and leaves no lock file behind.
    return subprocess.run(
        command,
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
        env=os.environ | environment,
        start_new_session=True,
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
        own = (".dvc", ".gitignore", f"{DATA}.dvc", DVC_YAML, DVC_LOCK, *FIXED_FILES)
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
        with (root / ".dvcignore").open("a", encoding="utf-8") as ignored:
            ignored.write(f"{PARTIAL}\n")


def record(
    root: Path, stages: Collection[str], kept: Collection[str], alone: Collection[str]
) -> None:
    """Put the outputs of `stages`, and the outputs `kept`, in DVC's cache and files.

    Each folder in `alone` has no stage, and gets a `.dvc` file of its name.

    The caller vouches that the stages are current: DVC would record stale outputs just as well.
    Its own commands rewrite their files in place, where a kill or a full disk cuts them short.
    """
    with _dvc() as repo_class, chdir(root), repo_class(str(root)) as repo:
        from dvc.dvcfile import Lockfile, SingleStageFile
        from dvc.repo import lock_repo

        with lock_repo(repo):
            chosen = []
            for stage in repo.index.stages:
                outs = [out for out in stage.outs if out.def_path in kept and out.changed()]
                if stage.addressing in stages and _differs(stage):
                    stage.save_deps()
                    outs = stage.outs
                elif not all(out.hash_info for out in stage.outs):  # it has never been recorded
                    continue
                for out in outs:
                    _cache(out)
                chosen += [stage] if outs else []
            for path in alone:
                file = f"{Path(path).name}.dvc"
                own = repo.stage.create(single_stage=True, validate=False, fname=file, outs=[path])
                _cache(own.outs[0])
                with replacing(root / file) as partial:
                    SingleStageFile(repo, str(partial), verify=False).dump(own)
            if chosen:
                with replacing(root / DVC_LOCK) as partial:
                    if (root / DVC_LOCK).exists():
                        shutil.copyfile(root / DVC_LOCK, partial)
                    Lockfile(repo, str(partial)).dump_stages(chosen)


def _differs(stage: Any) -> bool:
    """`stage.changed()` would also rewrite DVC's `rwlock` file in place."""
    return stage.changed_stage() or any(entry.status() for entry in (*stage.deps, *stage.outs))


def _cache(out: Any) -> None:
    out.save()
    out.commit(relink=False)
    if out.use_cache and out.changed_cache():  # DVC only logs a file that it could not copy
        raise UserError(f"DVC could not copy {out} into its cache. Is the disk full?")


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
    except (DvcException, sqlite3.OperationalError) as error:
        raise UserError(f"DVC: {error}") from error
