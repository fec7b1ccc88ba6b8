"""Files on Hugging Face. A source is `owner/name` or `owner/name@revision`."""

from pathlib import Path

from oof.errors import OutfoldError

CONFIG, WEIGHTS = "config.json", "model.safetensors"


class HubUnreachable(OutfoldError):
    """As against a name that the hub does not have."""


def cached_commit(source: str) -> str | None:
    """Where this machine's copy stands. It needs no network, and so no wait for an absent one."""
    kept = _cached(source, WEIGHTS) or _cached(source, CONFIG)
    return kept.parent.name if kept else None


def current_commit(source: str) -> str:
    return download(source, CONFIG).parent.name


def download(source: str, file: str) -> Path:
    from huggingface_hub import errors, hf_hub_download

    repository, _, revision = source.partition("@")
    try:
        return _cached(source, file) or Path(
            hf_hub_download(repository, file, revision=revision or None)
        )
    except Exception as error:  # the hub's own errors, and those of its HTTP client
        local = "set `weights` to a local copy of its model.safetensors"
        absent = (
            errors.RepositoryNotFoundError,
            errors.RevisionNotFoundError,
            errors.EntryNotFoundError,
        )
        if isinstance(error, absent) and not isinstance(error, errors.LocalEntryNotFoundError):
            message = f"Hugging Face has no {file} in {source}; check the name, or {local}"
            raise OutfoldError(message) from error
        raise HubUnreachable(
            f"cannot download {source} from Hugging Face ({type(error).__name__}); check the "
            f"connection, or {local}"
        ) from error


def _cached(source: str, file: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    repository, _, revision = source.partition("@")
    kept = try_to_load_from_cache(repository, file, revision=revision or None)
    return Path(kept) if isinstance(kept, str) else None
