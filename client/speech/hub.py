"""Gets a model's files from Hugging Face, once."""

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
    """A file that is here already is used with no word to the hub."""

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": False})

        def display(self, *_: object, **__: object) -> None:
            if self.total:
                size = f" ({self.total / 1e6:.0f} MB)" if self.total > 1e6 else ""
                report(LoadProgress(f"Downloading {title}{size}", min(self.n / self.total, 1.0)))

    try:
        with suppress(LocalEntryNotFoundError):
            return Path(hf_hub_download(repository, file, local_files_only=True))
        report(LoadProgress(f"Downloading {title}", 0.0))
        return Path(hf_hub_download(repository, file, tqdm_class=Bar))
    except Exception as error:  # Those of the hub, of its HTTP client and of the disk.
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise OrisError(
            f"cannot download {title} from Hugging Face ({cause}): check its name and the network"
        ) from None
