"""The model that docs/porting.md ports to Rust: transformers' GPT-2, with one narrow block."""

from transformers import GPT2Config, GPT2Model


def gpt2() -> GPT2Model:
    return GPT2Model(GPT2Config(n_layer=1, n_embd=128, n_head=2))
