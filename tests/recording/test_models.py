"""Real architectures, at small sizes."""

import base64
import json
import subprocess

import pytest
import torch
import transformers
from torch import nn

from tensorwell import record
from tools import clients

SIZES = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
TEXT = {**SIZES, "vocab_size": 99, "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
IMAGE = {**SIZES, "image_size": 16, "patch_size": 4}


def built(model, **config):
    def build():
        kind = getattr(transformers, model)
        return kind(kind.config_class(**config))

    return build


gpt2 = built(
    "GPT2LMHeadModel",
    **{"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 24, "vocab_size": 99},
    **{"bos_token_id": 0, "eos_token_id": 0},
)
bert = built("BertForMaskedLM", **TEXT, max_position_embeddings=24)

SAID_BY_OPS = {
    "LSTM": lambda: nn.LSTM(7, 9, num_layers=2, bidirectional=True),
    "TransformerEncoder": lambda: nn.TransformerEncoder(
        nn.TransformerEncoderLayer(16, 2, 24, batch_first=True), 3
    ),
    "MultiheadAttention": lambda: nn.MultiheadAttention(12, 3, add_bias_kv=True),
    "GPT-2": gpt2,
    "BERT": bert,
    "Llama": built("LlamaForCausalLM", **TEXT),
    "T5": built(
        "T5ForConditionalGeneration",
        **{"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4, "vocab_size": 99},
    ),
    "ViT": built("ViTForImageClassification", **IMAGE),
    "CLIP": built("CLIPModel", text_config=TEXT, vision_config=IMAGE, projection_dim=16),
    "Mixtral": built("MixtralForCausalLM", **TEXT, num_key_value_heads=2, num_local_experts=4),
    "BERT in bfloat16": lambda: bert().to(torch.bfloat16),
    "a convolution in float64": lambda: nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)
    ).double(),
}
PARTLY_COMPUTED = {
    "Whisper": built(
        "WhisperForConditionalGeneration",
        **{"d_model": 32, "num_mel_bins": 8, "max_source_positions": 20, "vocab_size": 99},
        **{"encoder_layers": 1, "encoder_attention_heads": 4, "encoder_ffn_dim": 48},
        **{"decoder_layers": 1, "decoder_attention_heads": 4, "decoder_ffn_dim": 48},
        **{"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2, "decoder_start_token_id": 0},
    ),
    "Mamba": built("MambaForCausalLM", hidden_size=32, num_hidden_layers=2, vocab_size=99),
    "Wav2Vec2": built(
        "Wav2Vec2Model",
        **SIZES,
        **{"conv_dim": (8, 8), "conv_stride": (2, 2), "conv_kernel": (3, 3)},
        **{"num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2},
    ),
}


def literal_share(specs, build):
    """Each overwrite counts too, as the eight bytes of its value."""
    data = sum(len(base64.b64decode(spec.get("data", ""))) for spec in specs.values())
    values = sum(8 * len(spec.get("overwrite", ())) for spec in specs.values())
    return (data + values) / sum(tensor.nbytes for tensor in build().state_dict().values())


@pytest.mark.parametrize("model", SAID_BY_OPS)
def test_a_model_is_exact_with_under_5_percent_literal(recorded, model):
    build = SAID_BY_OPS[model]
    assert literal_share(recorded(build, seed=7), build) < 0.05


@pytest.mark.parametrize("model", PARTLY_COMPUTED)
def test_a_model_with_computed_weights_is_exact_and_its_literals_are_listed(
    recorded, model, capsys
):
    specs = recorded(PARTLY_COMPUTED[model])
    listed = [line.split("'")[1] for line in capsys.readouterr().err.splitlines() if "', " in line]
    assert sorted(listed) == sorted(name for name in specs if specs[name]["op"] == "bytes")
    assert 0 < len(listed) < len(specs) / 4


@pytest.mark.parametrize("language", clients.TOOLCHAINS)
def test_a_client_fetches_a_recorded_gpt2(client, server, assert_same, tmp_path, language):
    if not clients.installed(language):
        pytest.skip(f"no toolchain for {language}")
    clients.make(language, "driver")
    request, out = tmp_path / "request.json", tmp_path / "gpt2.safetensors"
    request.write_text(json.dumps(client.plan(record(gpt2)).request))
    driver = clients.CLIENTS / language / "build/driver"
    subprocess.run([driver, "download", server.url, request, out], check=True)
    assert_same(out.read_bytes(), gpt2)
