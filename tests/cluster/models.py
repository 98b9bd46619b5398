"""The models whose twins the tests make."""

import transformers

from tests.support.models import SIZES


def write_config(folder, **changes):
    config = transformers.LlamaConfig(architectures=["LlamaForCausalLM"], **SIZES | changes)
    config.save_pretrained(folder)
    return folder / "config.json"
