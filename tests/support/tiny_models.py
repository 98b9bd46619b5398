"""Tiny twins of transformers' default configs, put to work as their users would."""

import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from tests.support.command import tensorwell

CAUSAL = dict(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES)
OTHERS = {
    "llava": "LlavaForConditionalGeneration",
    "paligemma": "PaliGemmaForConditionalGeneration",
    "mistral3": "Mistral3ForConditionalGeneration",
    "internvl": "InternVLForConditionalGeneration",
    "qwen2_vl": "Qwen2VLForConditionalGeneration",
    "qwen2_5_vl": "Qwen2_5_VLForConditionalGeneration",
    "qwen3_vl": "Qwen3VLForConditionalGeneration",
    "clip": "CLIPModel",
    "t5": "T5ForConditionalGeneration",
    "bart": "BartForConditionalGeneration",
    "whisper": "WhisperForConditionalGeneration",
    "wav2vec2": "Wav2Vec2ForCTC",
}
PUBLISHED = {
    "llava": {"text_config": {"model_type": "llama", "vocab_size": 32064}},
    "t5": {"decoder_start_token_id": 0},
}
"""Settings of published models, without which the default config cannot run at any size."""
PROMPT = [5, 6, 7, 8]
NEW_TOKENS = 3


def default_config(model_type, class_name):
    config = transformers.AutoConfig.for_model(model_type, **PUBLISHED.get(model_type, {}))
    config.architectures = [class_name]
    return config


def builds(model_type):
    try:
        config = default_config(model_type, CAUSAL[model_type])
        with torch.device("meta"):
            transformers.AutoModelForCausalLM.from_config(config)
    except Exception:
        return False
    return True


def make_tiny(model_type, class_name, folder):
    """Runs the command, which writes `folder / "twin"`."""
    default_config(model_type, class_name).to_json_file(folder / "config.json")
    return tensorwell("twin", folder / "config.json", "--tiny", "-o", folder / "twin")


def loaded(loader, folder):
    model, report = loader.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values()), report
    return model


def generate(model, **inputs):
    output = model.generate(
        **inputs,
        min_new_tokens=NEW_TOKENS,
        max_new_tokens=NEW_TOKENS,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )
    assert len(output.logits) == NEW_TOKENS
    return torch.stack(output.logits)


def run_causal(folder):
    model = loaded(transformers.AutoModelForCausalLM, folder)
    assert generate(model, input_ids=torch.tensor([PROMPT])).isfinite().all()
    return model


@torch.no_grad()
def run_other(class_name, folder):
    """The image, the sound or the encoder's text must reach the output."""
    model = loaded(getattr(transformers, class_name), folder)
    torch.manual_seed(0)
    first, second = (_output(model, _inputs(model)) for _ in range(2))
    assert first.isfinite().all()
    assert not first.equal(second)
    return model


def _output(model, inputs):
    if model.can_generate():
        return generate(model, **inputs)
    output = model(**inputs)
    return output.logits if "logits" in output else output.logits_per_image


def _inputs(model):
    config = model.config
    if model.main_input_name == "input_features":
        frames = 2 * config.max_source_positions
        return {"input_features": torch.randn(1, config.num_mel_bins, frames)}
    if model.main_input_name == "input_values":
        return {"input_values": torch.randn(1, 4000)}
    if not hasattr(config, "vision_config"):
        return {"input_ids": torch.randint(5, 500, (1, 8))}
    image = _image(config.vision_config)
    if not model.can_generate():
        return {"input_ids": torch.tensor([PROMPT]), **image}
    features = model.get_image_features(**image).pooler_output[0]
    ids = torch.tensor([[PROMPT[0], *[config.image_token_id] * len(features), *PROMPT]])
    if "image_grid_thw" in image:
        image["mm_token_type_ids"] = (ids == config.image_token_id).int()
    return {"input_ids": ids, **image}


def _image(vision):
    if hasattr(vision, "temporal_patch_size"):
        patch = 3 * vision.temporal_patch_size * vision.patch_size**2
        return {"pixel_values": torch.randn(16, patch), "image_grid_thw": torch.tensor([[1, 4, 4]])}
    if vision.model_type == "pixtral":
        return {"pixel_values": torch.randn(1, 3, 56, 56), "image_sizes": torch.tensor([[56, 56]])}
    size = vision.image_size
    return {"pixel_values": torch.randn(1, 3, *([size, size] if type(size) is int else size))}


def outside_vocabulary(model):
    """The number of parameters in tensors that have no row or column for each token."""
    tokens = model.config.get_text_config().vocab_size
    return sum(each.numel() for each in model.parameters() if tokens not in each.shape)
