"""Download a data set's files from Hugging Face, with progress, and with the true cause of a refusal."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from autoresearch.harness.profile import HarnessError

TOKEN_FIX = "Set HF_TOKEN to a token of your Hugging Face account"


class DownloadError(HarnessError):
    """A file could not be downloaded."""


def size(repository: str, name: str) -> int:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    with _explained(repository, name):
        return get_hf_file_metadata(hf_hub_url(repository, name, repo_type="dataset"), retry_on_errors=True).size or 0


def files(repository: str, folder: str) -> dict[str, int]:
    """Return the size of each file under a folder of the data set, by its path."""
    from huggingface_hub import HfApi
    from huggingface_hub.hf_api import RepoFile

    with _explained(repository, "the list of files"):
        entries = HfApi().list_repo_tree(repository, folder or None, recursive=True, repo_type="dataset")
        return {entry.path: entry.size for entry in entries if isinstance(entry, RepoFile)}


def download(repository: str, names: list[str], folder: Path) -> None:
    if not names:
        return
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        """A progress bar that stays on in a pipe, where `setup` runs. The library's own bar turns itself off there."""

        label = ""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            options.pop("name", None)
            options.update(desc=self.label, disable=False, mininterval=0.5)
            super().__init__(*arguments, **options)

    for position, name in enumerate(names, 1):
        Bar.label = f"Downloading {position} of {len(names)}"
        with _explained(repository, name):
            hf_hub_download(repository, name, repo_type="dataset", local_dir=folder, tqdm_class=Bar)


@contextmanager
def _explained(repository: str, name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's client passes on its transports' errors, which share no base
        raise DownloadError(f"Could not download {name} of {repository}: {_cause(error)}") from error


def _cause(error: BaseException) -> str:
    """Describe the root cause of a failed download, with its fix.

    The library wraps a refusal in advice to check the connection, so this follows the chain of errors down to it.
    """
    response = getattr(error, "response", None)
    if response is None:
        if error.__cause__:
            return _cause(error.__cause__)
        said = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        return f"{said}. Check the disk, the network, a proxy and HF_ENDPOINT."
    status = response.status_code
    said = f"the hub answered {status} {response.headers.get('x-error-message') or response.reason_phrase}".rstrip(".")
    if status == 429 and not os.environ.get("HF_TOKEN"):
        return f"{said}. It limits downloads by address, which rented machines share. {TOKEN_FIX}."
    if status in (401, 403):  # also for a name that does not exist
        return f"{said}. Check the name. {TOKEN_FIX}, or unset one that has expired."
    return f"{said}."
