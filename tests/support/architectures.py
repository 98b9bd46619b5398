"""Small models of many architectures, each with inputs, to trace and to port."""

from functools import partial

import torch
import transformers

_WIDTHS = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 3}
_ENCODER = {**_WIDTHS, "num_attention_heads": 4}
_DECODER = {**_ENCODER, "num_key_value_heads": 2, "head_dim": 16, "vocab_size": 512}


def _tokens(length=48):
    return torch.randint(3, 512, (2, length))


def _text():
    mask = torch.ones(2, 48, dtype=torch.int64)
    mask[1, 40:] = 0
    return {"input_ids": _tokens(), "attention_mask": mask}


def _image(size=32):
    return {"pixel_values": torch.randn(2, 3, size, size)}


def _t5():
    return {**_text(), "decoder_input_ids": _tokens(20)}


def _speech():
    return {"input_features": torch.randn(2, 80, 100), "decoder_input_ids": _tokens(12)}


def _family(name, inputs, kind="AutoModel", **sizes):
    config = transformers.AutoConfig.for_model(name, **sizes)
    return _unlike_a_new_one(getattr(transformers, kind).from_config(config)), inputs()


def _causal(name, **changes):
    return _family(name, _text, "AutoModelForCausalLM", **{**_DECODER, **changes})


def _diffusion(kind, inputs, **sizes):
    import diffusers

    return _unlike_a_new_one(getattr(diffusers, kind)(**sizes)), inputs()


def _published(name, inputs):
    return transformers.AutoModel.from_pretrained(name), inputs()


@torch.no_grad()
def _unlike_a_new_one(model):
    """Biases of zero and norms of one would hide the faults that leave them out."""
    for weight in model.parameters():
        if weight.ndim == 1:
            weight += 0.1 * torch.randn_like(weight)
    return model


RANDOM = {
    "BERT": partial(_family, "bert", _text, vocab_size=512, **_ENCODER),
    "GPT-2": partial(_causal, "gpt2", bos_token_id=0, eos_token_id=0),
    "GPT-NeoX": partial(_causal, "gpt_neox"),
    "Llama": partial(_causal, "llama"),
    "Qwen3": partial(_causal, "qwen3"),
    "Gemma 2": partial(_causal, "gemma2", sliding_window=16),
    "T5": partial(_family, "t5", _t5, d_model=64, d_kv=16, d_ff=128, num_layers=2, vocab_size=512),
    "Mamba": partial(_causal, "mamba"),
    "Mixtral": partial(_causal, "mixtral"),
    "Qwen3-MoE": partial(
        _causal, "qwen3_moe", num_experts=16, num_experts_per_tok=4, moe_intermediate_size=32
    ),
    "ViT": partial(_family, "vit", _image, image_size=32, patch_size=8, **_ENCODER),
    "Swin": partial(
        _family,
        "swin",
        _image,
        image_size=32,
        patch_size=2,
        embed_dim=32,
        window_size=4,
        depths=[2, 2],
        num_heads=[2, 4],
    ),
    "ConvNeXt": partial(
        _family, "convnext", _image, num_stages=2, hidden_sizes=[32, 64], depths=[2, 2]
    ),
    "ResNet": partial(
        _family, "resnet", _image, embedding_size=16, hidden_sizes=[32, 64], depths=[2, 2]
    ),
    "Whisper": partial(
        _family,
        "whisper",
        _speech,
        d_model=96,
        encoder_layers=2,
        decoder_layers=2,
        encoder_ffn_dim=128,
        decoder_ffn_dim=128,
        max_source_positions=50,
    ),
    "wav2vec 2.0": partial(
        _family,
        "wav2vec2",
        lambda: {"input_values": torch.randn(2, 8000)},
        conv_dim=[32] * 7,
        num_conv_pos_embeddings=16,
        **_ENCODER,
    ),
    "diffusion U-Net": partial(
        _diffusion,
        "UNet2DModel",
        lambda: {"sample": torch.randn(2, 3, 16, 16), "timestep": torch.tensor([999, 10])},
        block_out_channels=(32, 64),
        layers_per_block=1,
        norm_num_groups=8,
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
    ),
}
PUBLISHED = {
    "distilgpt2": partial(_published, "distilbert/distilgpt2", lambda: {"input_ids": _tokens(6)}),
    "all-MiniLM-L6-v2": partial(_published, "sentence-transformers/all-MiniLM-L6-v2", _text),
    "dinov2-small": partial(_published, "facebook/dinov2-small", partial(_image, 56)),
}


def built(name, seed=0):
    """The model, in evaluation mode, and its inputs."""
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        model, inputs = (RANDOM | PUBLISHED)[name]()
    return model.eval(), inputs
