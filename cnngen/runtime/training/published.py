"""Fetches published weights from Hugging Face, once; its client keeps a copy."""

from dataclasses import replace
from pathlib import Path

from huggingface_hub import hf_hub_download

from ..common.errors import InputError
from .pretrained import Weights, read_weights

FILES = ("config.json", "model.safetensors")  # the input statistics, and the tensors


def download_weights(name: str) -> Weights:
    """`name` is a repository of timm's, and may end in `@` and a revision."""
    repository, _, revision = name.partition("@")
    try:
        paths = [hf_hub_download(repository, file, revision=revision or None) for file in FILES]
    except Exception as error:  # the client raises its own errors and its HTTP library's
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"cannot download {repository}: {reason}\n"
            f"  Check the name and the connection. Or save {' and '.join(FILES)} from\n"
            f"  https://huggingface.co/{repository}/tree/{revision or 'main'}\n"
            '  in a folder, write `weights = "FOLDER/model.safetensors"` in the spec, and render again.\n'
            "  Without `weights`, the model trains from scratch."
        ) from None
    path = Path(paths[-1])  # its folder is named after the commit
    return replace(read_weights(path), source=f"{repository}@{path.parent.name}")
