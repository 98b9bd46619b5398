"""The rules of `--tiny`, judged by the models that transformers and diffusers build from them."""

import json
import random

import pytest
import torch
import transformers

from tensorwell._twin.tiny import tiny_config
from tests.support import tiny_models as models
from tests.support import tiny_pipelines as pipelines
from tests.support.command import tensorwell

SMALL_VOCABULARY = {"vocab_size": 512, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
SAMPLE = random.Random(0).sample(sorted(models.CAUSAL), 6)


def tiny(folder, model_type, **settings):
    """The tiny twin of a default config, loaded, after it has generated."""
    config = transformers.AutoConfig.for_model(model_type, **SMALL_VOCABULARY, **settings)
    config.to_json_file(folder / "config.json")
    result = tensorwell("twin", folder / "config.json", "--tiny", "-o", folder / "twin")
    assert result.returncode == 0, result.stderr
    return models.run_causal(folder / "twin")


@pytest.mark.parametrize("model_type", SAMPLE)
def test_a_sampled_language_model_loads_and_generates(tmp_path, model_type):
    result = models.make_tiny(model_type, models.CAUSAL[model_type], tmp_path)
    assert result.returncode == 0, result.stderr
    model = models.run_causal(tmp_path / "twin")
    source = models.default_config(model_type, models.CAUSAL[model_type])
    assert model.config.get_text_config().vocab_size == source.get_text_config().vocab_size


def test_a_config_that_cannot_generate_is_refused(tmp_path):
    config = {"model_type": "deepseek_v2", "num_experts_per_tok": None, **SMALL_VOCABULARY}
    (tmp_path / "config.json").write_text(json.dumps(config))
    result = tensorwell("twin", tmp_path / "config.json", "--tiny", "-o", tmp_path / "twin")
    assert result.returncode == 1
    assert "cannot run DeepseekV2ForCausalLM" in result.stderr
    assert not [*tmp_path.glob("twin/*.safetensors")]


@pytest.mark.parametrize("model_type", ["qwen3_vl", "t5", "wav2vec2"])
def test_an_encoder_reaches_the_output(tmp_path, model_type):
    result = models.make_tiny(model_type, models.OTHERS[model_type], tmp_path)
    assert result.returncode == 0, result.stderr
    models.run_other(models.OTHERS[model_type], tmp_path / "twin")


def test_a_pipeline_joins_its_text_encoders(tmp_path):
    result = pipelines.make_tiny_pipeline("StableDiffusion3Pipeline", tmp_path)
    assert result.returncode == 0, result.stderr
    pipeline = pipelines.run_pipeline(tmp_path / "twin")
    joined = pipeline.text_encoder.config.hidden_size + pipeline.text_encoder_2.config.hidden_size
    assert pipeline.text_encoder_3.config.d_model >= joined
    assert pipeline.vae_scale_factor == 8


@pytest.mark.parametrize(("key_heads", "expected"), [(32, (2, 2)), (8, (4, 2)), (1, (2, 1))])
def test_heads_keep_their_size_and_their_grouping(tmp_path, key_heads, expected):
    attention = tiny(tmp_path, "llama", num_key_value_heads=key_heads).model.layers[0].self_attn
    assert attention.head_dim == 128
    widths = attention.q_proj.out_features, attention.k_proj.out_features
    assert widths == (expected[0] * 128, expected[1] * 128)


def test_a_vision_tower_that_derives_its_head_size_keeps_it():
    source = transformers.Mistral3Config().vision_config
    config = type(source).from_dict(tiny_config(source.to_dict()))
    with torch.device("meta"):
        attention = transformers.AutoModel.from_config(config).transformer.layers[0].attention
    assert (attention.num_heads, attention.head_dim) == (2, 64)


def test_dense_and_expert_layers_both_stay(tmp_path):
    layers = tiny(tmp_path, "deepseek_v3").model.layers
    assert [type(layer.mlp).__name__ for layer in layers] == ["DeepseekV3MLP", "DeepseekV3MoE"]
    assert layers[0].self_attn.kv_a_proj_with_mqa.out_features == 512 + 64


def test_a_kind_of_layer_that_comes_late_stays(tmp_path):
    model = tiny(tmp_path, "qwen2", use_sliding_window=True, max_window_layers=28)
    assert [layer.self_attn.sliding_window for layer in model.model.layers] == [None, 4096]
    assert model.config.max_window_layers == 1


def test_a_period_of_layers_stays_whole(tmp_path):
    layers = tiny(tmp_path, "gemma3_text").model.layers
    assert [layer.self_attn.is_sliding for layer in layers] == [True] * 5 + [False]


def test_state_space_heads_keep_their_size(tmp_path):
    mixer = tiny(tmp_path, "mamba2").backbone.layers[0].mixer
    assert (mixer.head_dim, mixer.num_heads, mixer.n_groups) == (64, 2, 2)


def test_sizes_left_to_their_defaults_shrink_too(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "llama"}))
    result = tensorwell("twin", tmp_path / "config.json", "--tiny", "-o", tmp_path / "twin")
    assert result.returncode == 0, result.stderr
    model = models.run_causal(tmp_path / "twin")
    assert model.model.layers[0].self_attn.head_dim == 128
    assert models.outside_vocabulary(model) < 300_000


@pytest.mark.parametrize("model_type", ["llama", "phi", "qwen2_moe", "deepseek_v3"])
def test_each_of_two_ranks_gets_whole_groups(model_type):
    source = transformers.AutoConfig.for_model(model_type)
    config = type(source).from_dict(tiny_config(source.to_dict(), multiple_of=128))
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config)
    for name, weight in model.model.layers.named_parameters():
        is_split_by_input = any(word in name for word in ("o_proj", "down_proj", "dense", "fc2"))
        if weight.dim() > 1:
            assert weight.shape[-1] % (256 if is_split_by_input else 128) == 0, name
