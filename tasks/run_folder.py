"""Claiming a run folder: the unfinished one of the same run, or else a new one."""

import re
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from numhal import runs
from numhal.errors import NumhalError
from numhal.files import staged
from numhal.suite import Question

_LOCK = ".lock"


class RunFolder:
    def __init__(self, parent: Path, manifest: runs.Manifest) -> None:
        self.manifest = manifest
        self.resumed = any(map(self._resume, sorted(parent.glob(f"*/{runs.MANIFEST}"), reverse=True)))
        if not self.resumed:
            self._create(parent)

    def save(self, replies: Mapping[Question, str]) -> None:
        try:
            runs.append_replies(self.path, replies)
        except OSError as error:
            raise NumhalError(f"cannot save replies in {self.path}: {error.strerror}") from None

    def correct_generation(self, **used: object) -> None:
        generation = self.manifest.settings["generation"]
        if generation != generation | used:
            generation |= used
            runs.write_manifest(self.path, self.manifest)

    def finish(self) -> None:
        self.manifest.finished = True
        runs.write_manifest(self.path, self.manifest)
        self.release()

    def release(self) -> None:
        self._lock.release()

    def _create(self, parent: Path) -> None:
        model = re.sub(r"[^\w.-]+", "-", Path(self.manifest.model.name or "model").name).strip(".-")[:60]
        model += "-blind" if self.manifest.settings["blind"] else ""
        started = re.sub(r"\D", "", self.manifest.started)
        self.path = parent / f"{model}_{started[:8]}-{started[8:14]}_{uuid.uuid4().hex[:6]}"
        with staged(self.path) as folder:
            folder.mkdir()
            (folder / runs.REPLIES).touch()
        # The manifest comes after the lock, so that no other job can take this run for an abandoned one.
        self._lock = FileLock(self.path / _LOCK)
        self._lock.acquire()
        runs.write_manifest(self.path, self.manifest)

    def _resume(self, manifest_file: Path) -> bool:
        path = manifest_file.parent
        if not self._continues(path):
            return False
        self._lock = FileLock(path / _LOCK)
        with suppress(Timeout):
            self._lock.acquire(timeout=0)
            # Its owner may have finished it just now.
            if self._continues(path):
                self.path, self.manifest = path, runs.read_manifest(path)
                runs.drop_torn_line(path)
                return True
            self.release()
        return False

    def _continues(self, path: Path) -> bool:
        with suppress(NumhalError, OSError):
            found = runs.read_manifest(path)
            return not found.finished and found.resume_key is not None and found.resume_key == self.manifest.resume_key
        return False
