"""Prints the request for a random checkpoint with Llama 3 70B's layout: 723 tensors, 141 GB."""

import json
from typing import Any

LAYERS, WIDTH, KEY_WIDTH, HIDDEN, VOCABULARY = 80, 8192, 1024, 28672, 128256
LAYER = {
    "self_attn.q_proj": [WIDTH, WIDTH],
    "self_attn.k_proj": [KEY_WIDTH, WIDTH],
    "self_attn.v_proj": [KEY_WIDTH, WIDTH],
    "self_attn.o_proj": [WIDTH, WIDTH],
    "mlp.gate_proj": [HIDDEN, WIDTH],
    "mlp.up_proj": [HIDDEN, WIDTH],
    "mlp.down_proj": [WIDTH, HIDDEN],
    "input_layernorm": [WIDTH],
    "post_attention_layernorm": [WIDTH],
}


def weight(module: str, shape: list[int]) -> dict[str, Any]:
    fill = {"op": "ones"} if len(shape) == 1 else {"op": "randn", "std": 0.02}
    return {"name": f"{module}.weight", **fill, "shape": shape, "dtype": "bfloat16"}


REQUEST: dict[str, Any] = {
    "rng": "portable",
    "seed": 0,
    "metadata": {"recipe": "A 70B Llama checkpoint"},
    "tensors": [
        weight("model.embed_tokens", [VOCABULARY, WIDTH]),
        *(
            weight(f"model.layers.{layer}.{module}", shape)
            for layer in range(LAYERS)
            for module, shape in LAYER.items()
        ),
        weight("model.norm", [WIDTH]),
        weight("lm_head", [VOCABULARY, WIDTH]),
    ],
}

if __name__ == "__main__":
    print(json.dumps(REQUEST))
