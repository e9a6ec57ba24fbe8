"""This module downloads model files from the Hugging Face Hub into its local cache."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError
from tqdm import tqdm

from oris.client.speech.messages import LoadProgress
from oris.common.errors import OrisError

ProgressCallback: TypeAlias = Callable[[LoadProgress], None]


def fetch_model_file(repository: str, file: str, title: str, report: ProgressCallback) -> Path:
    """Returns a file's local path. The hub is contacted only if it is not cached."""

    class Bar(tqdm):  # type: ignore[misc]
        """This progress bar reports to the client, and draws nothing."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": False})  # Even with no terminal.

        def display(self, *_: object, **__: object) -> None:
            if self.total:
                size = f" ({self.total / 1e6:.0f} MB)" if self.total > 1e6 else ""
                report(LoadProgress(f"Downloading {title}{size}", min(self.n / self.total, 1.0)))

    try:
        with suppress(LocalEntryNotFoundError):
            return Path(hf_hub_download(repository, file, local_files_only=True))
        report(LoadProgress(f"Downloading {title}", 0.0))
        return Path(hf_hub_download(repository, file, tqdm_class=Bar))
    except Exception as error:  # The hub, its HTTP client and the disk each raise their own.
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise OrisError(
            f"cannot download {title} from Hugging Face ({cause}): check its name and the network"
        ) from None
