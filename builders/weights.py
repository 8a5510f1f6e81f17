"""Telling one set of weights from another without reading them."""

from pathlib import Path

from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import HFValidationError

from numhal.hashing import digest

_WEIGHTS = {".safetensors", ".bin", ".pt", ".pth", ".gguf", ".ckpt"}
_SETTINGS = {".json", ".jinja", ".model", ".py", ".txt", ".yaml"}


def weights_revision(name: str, revision: str | None = None) -> str | None:
    """A fingerprint of a local file or folder, or the commit of a model in the Hub's cache; None for anything else."""
    try:
        path = Path(name).expanduser()
        if name and path.exists():
            return f"files:{_fingerprint(path)}"
        config = try_to_load_from_cache(name, "config.json", revision=revision)
    except (HFValidationError, OSError, RuntimeError):
        return None
    return Path(config).parent.name if isinstance(config, str) else None


def _fingerprint(path: Path) -> str:
    # Results and logs are often written below a checkpoint, and are no part of it.
    files = [
        file
        for file in path.rglob("*")
        if file.is_file() and (file.suffix in _WEIGHTS or (file.parent == path and file.suffix in _SETTINGS))
    ]
    states = [(file.resolve(), file.stat()) for file in sorted(files) or [path]]
    # The change time also catches a copy that keeps the modification time.
    return digest(*((file, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for file, state in states))
