"""diffusers pipelines at their published sizes, as folders of configs with no weights."""

import json
import string

import diffusers
import torch
import transformers

from tests.support.command import tensorwell

CLIP_L = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_attention_heads": 12,
    "projection_dim": 768,
}
CLIP_G = {
    "hidden_size": 1280,
    "intermediate_size": 5120,
    "num_attention_heads": 20,
    "num_hidden_layers": 32,
    "projection_dim": 1280,
}
T5_XXL = {"d_model": 4096, "d_ff": 10240, "num_heads": 64, "num_layers": 24}


def _clip(model_class, sizes):
    return model_class(transformers.CLIPTextConfig(**sizes))


def _tokenizer(encoder):
    if isinstance(encoder, transformers.T5EncoderModel):
        tokens = ["<pad>", "</s>", "<unk>", "▁", *string.ascii_lowercase]
        return transformers.T5Tokenizer(vocab=[(token, 0.0) for token in tokens], extra_ids=0)
    letters = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    vocab = {token: number for number, token in enumerate(letters)}
    vocab |= {"<|startoftext|>": 49406, "<|endoftext|>": 49407}
    return transformers.CLIPTokenizer(vocab=vocab, merges=[], model_max_length=77)


def _vae(**settings):
    return diffusers.AutoencoderKL(
        block_out_channels=[128, 256, 512, 512],
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        layers_per_block=2,
        **settings,
    )


def _sdxl():
    return {
        "unet": diffusers.UNet2DConditionModel(
            sample_size=128,
            block_out_channels=[320, 640, 1280],
            down_block_types=["DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"],
            up_block_types=["CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"],
            attention_head_dim=[5, 10, 20],
            transformer_layers_per_block=[1, 2, 10],
            cross_attention_dim=2048,
            use_linear_projection=True,
            addition_embed_type="text_time",
            addition_time_embed_dim=256,
            projection_class_embeddings_input_dim=2816,
        ),
        "vae": _vae(),
        "text_encoder": _clip(transformers.CLIPTextModel, CLIP_L),
        "text_encoder_2": _clip(transformers.CLIPTextModelWithProjection, CLIP_G),
    }


def _sd3():
    return {
        "transformer": diffusers.SD3Transformer2DModel(
            num_layers=24, num_attention_heads=24, caption_projection_dim=1536
        ),
        "vae": _vae(latent_channels=16, shift_factor=0.0609),
        "text_encoder": _clip(transformers.CLIPTextModelWithProjection, CLIP_L),
        "text_encoder_2": _clip(transformers.CLIPTextModelWithProjection, CLIP_G),
        "text_encoder_3": transformers.T5EncoderModel(transformers.T5Config(**T5_XXL)),
    }


PIPELINES = {
    "StableDiffusionXLPipeline": (_sdxl, "EulerDiscreteScheduler"),
    "StableDiffusion3Pipeline": (_sd3, "FlowMatchEulerDiscreteScheduler"),
}


def make_tiny_pipeline(name, folder):
    """Runs the command, which writes `folder / "twin"`."""
    models, scheduler = PIPELINES[name]
    with torch.device("meta"):
        parts = models()
    parts |= {
        key.replace("text_encoder", "tokenizer"): _tokenizer(part)
        for key, part in parts.items()
        if "text" in key
    }
    parts["scheduler"] = getattr(diffusers, scheduler)()
    index, source = {"_class_name": name}, folder / "source"
    for key, part in parts.items():
        index[key] = [type(part).__module__.partition(".")[0], type(part).__name__]
        if isinstance(part, transformers.PreTrainedModel):
            part.config.architectures = [type(part).__name__]
            part.config.save_pretrained(source / key)
        elif isinstance(part, diffusers.ConfigMixin):
            part.save_config(source / key)
        else:
            part.save_pretrained(source / key)
    (source / "model_index.json").write_text(json.dumps(index))
    return tensorwell("twin", source, "--tiny", "-o", folder / "twin")


def run_pipeline(folder):
    """Two prompts must give two pictures from the same noise."""
    pipeline = diffusers.DiffusionPipeline.from_pretrained(folder)
    pipeline.set_progress_bar_config(disable=True)
    settings = {"height": 64, "width": 64, "num_inference_steps": 2, "output_type": "pt"}
    first, second = (
        pipeline(prompt, generator=torch.manual_seed(0), **settings).images
        for prompt in ("a cat", "the sea")
    )
    assert first.shape == (1, 3, 64, 64)
    assert first.isfinite().all()
    assert not first.equal(second)
    return pipeline
