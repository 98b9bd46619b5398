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


def visible(folder):
    """The bytes of each file that is not hidden, by its path."""
    paths = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {path: (folder / path).read_bytes() for path in paths if "/." not in f"/{path}"}
