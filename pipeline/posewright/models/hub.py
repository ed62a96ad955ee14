"""Pretrained weights from the Hugging Face hub."""

from pathlib import Path

from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

from posewright.errors import UserError

_LONGEST_WAIT = 86_400  # seconds. Some mirrors ask for decades, on which httpcore2 2.19 overflows.


def download(what: str, name: str, file: str, remedy: str) -> Path:
    """A file of the model `name`. Once it is cached, nothing is asked of the network."""
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    try:
        cached = try_to_load_from_cache(name, file)
        return Path(cached if isinstance(cached, str) else hf_hub_download(name, file))
    except Exception as error:  # the hub's client raises its HTTP library's errors as they are
        raise UserError(
            f"Cannot get the weights of the {what} {name} from the Hugging Face hub "
            f"({type(error).__name__}). Check the name and the connection, or {remedy}."
        ) from error
