"""Fetches published weights from Hugging Face, once; its client keeps a copy."""

from dataclasses import replace
from pathlib import Path

from huggingface_hub import hf_hub_download

from ..common.errors import InputError
from .pretrained import Weights, read_weights


def download_weights(repository: str) -> Weights:
    try:
        path = hf_hub_download(repository, "model.safetensors")
    except Exception as error:  # the client raises its own errors and its HTTP library's
        reason = str(error).partition("\n")[0]
        fix = f"Fetch model.safetensors from https://huggingface.co/{repository} and give its path as `weights`"
        raise InputError(f"cannot download {repository}: {reason}\n  {fix}") from None
    return replace(read_weights(Path(path)), source=f"{repository}/model.safetensors")
