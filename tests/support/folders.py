"""Small folders of models, and what a folder holds."""

import json

import torch
from safetensors.torch import save_file


def write(folder, files):
    """A dict of tensors is saved as safetensors, text as it is, and anything else as JSON."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict) and any(map(torch.is_tensor, content.values())):
            save_file(content, path)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def everything(folder):
    """The bytes of each file, by its path."""
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def shown(files):
    return {path: data for path, data in files.items() if "/." not in f"/{path}"}


def visible(folder):
    return shown(everything(folder))
