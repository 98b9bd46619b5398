import json
import shutil

import diffusers
import pytest
import torch
import transformers
from safetensors import safe_open
from safetensors.torch import save_file

import tensorwell as tw
from tests.support.command import tensorwell
from tests.support.folders import visible
from tests.support.models import TOKENS, assert_speaks, language_model, loaded

INDEX = "model.safetensors.index.json"


def config_of(folder):
    return json.loads((folder / "config.json").read_text())


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    language_model().save_pretrained(folder, max_shard_size="700KB")
    (folder / "tokenizer.model").write_bytes(b"\0pieces")
    return folder


@pytest.fixture
def twin_of(local, tmp_path):
    def made(model, **options):
        model.save_pretrained(tmp_path / "real")
        tw.twin(tmp_path / "real", tmp_path / "twin", using=local, **options)
        return tmp_path / "twin"

    return made


def test_a_twin_has_the_sources_files_and_no_other_weights(llama, tmp_path):
    source = shutil.copytree(llama, tmp_path / "real")
    (source / "onnx").mkdir()
    for name in ("pytorch_model.bin", "pytorch_model.bin.index.json", "onnx/a.onnx", "onnx/a.json"):
        (source / name).write_text("{}")
    assert tensorwell("twin", source, "-o", tmp_path / "twin").returncode == 0
    ours, theirs = visible(tmp_path / "twin"), visible(llama)
    assert ours.keys() == theirs.keys()
    assert {name for name in ours if ours[name] != theirs[name]} == {
        name for name in ours if name.endswith(".safetensors")
    }
    assert tw.check(tmp_path / "twin", llama).ok
    assert_speaks(loaded(tmp_path / "twin"))


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("llama", {"tie_word_embeddings": True}),
        ("gpt2", {"bos_token_id": 0, "eos_token_id": 0}),
        ("gemma", {}),
        ("gemma2", {}),
        ("gemma3_text", {}),
    ],
)
def test_a_model_with_a_tied_head_does_not_repeat_its_input(twin_of, family, changes):
    model = loaded(twin_of(language_model(family, **changes)))
    assert_speaks(model)
    norm = next(
        m for name, m in model.named_modules() if name.endswith(("ln_1", "input_layernorm"))
    )
    gains = (norm(torch.ones(128).cumsum(0) % 2 * 2 - 1) - norm(torch.zeros(128))).abs()
    assert 0.49 < gains.min() < 0.6 < 1.4 < gains.max() < 1.51


def test_tokens_spread_over_64_experts(twin_of):
    sizes = {"num_experts": 64, "num_experts_per_tok": 8, "moe_intermediate_size": 16}
    model = loaded(twin_of(language_model("qwen3_moe", num_hidden_layers=8, **sizes)))
    assert_speaks(model)
    for logits in model(TOKENS, output_router_logits=True).router_logits:
        load = logits.topk(8).indices.flatten().bincount(minlength=64).float()
        assert 0 < load.min() <= load.max() < 3 * load.mean()


def test_a_diffusers_pipeline_loads_and_follows_its_prompt(twin_of):
    blocks = {"block_out_channels": (16, 32), "norm_num_groups": 8, "layers_per_block": 1}
    unet = diffusers.UNet2DConditionModel(
        sample_size=8,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=32,
        **blocks,
    )
    vae = diffusers.AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
        **blocks,
    )
    words = ["<|startoftext|>", "<|endoftext|>", "a</w>", "b</w>"]
    tokenizer = transformers.CLIPTokenizer({w: k for k, w in enumerate(words)}, model_max_length=8)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "vocab_size": 4}
    text = transformers.CLIPTextModel(
        transformers.CLIPTextConfig(bos_token_id=0, eos_token_id=1, **sizes)
    )
    scheduler = diffusers.DDIMScheduler(steps_offset=1, clip_sample=False)
    real = diffusers.StableDiffusionPipeline(
        vae, text, tokenizer, unet, scheduler, None, None, requires_safety_checker=False
    )
    folder = twin_of(real)
    for name, part in {"unet": unet, "vae": vae, "text_encoder": text}.items():
        loaded(folder / name, type(part))
    pipeline, latents = diffusers.DiffusionPipeline.from_pretrained(folder), torch.randn(1, 4, 8, 8)
    a, b = (
        pipeline(prompt, latents=latents, num_inference_steps=2, output_type="pt").images
        for prompt in "ab"
    )
    assert a.isfinite().all()
    assert (a - b).abs().mean() > 1e-3


def test_layers_and_dtype_rewrite_the_config_and_the_index(llama, local, tmp_path):
    tw.twin(llama, tmp_path, layers=1, dtype="bfloat16", using=local)
    model, index = loaded(tmp_path), json.loads((tmp_path / INDEX).read_text())
    assert (len(model.model.layers), model.dtype) == (1, torch.bfloat16)
    assert index["weight_map"].keys() == model.state_dict().keys()
    assert index["metadata"] == {"total_size": 2 * model.num_parameters()}
    shards = {path.name for path in tmp_path.glob("*.safetensors")}
    assert shards == {*index["weight_map"].values()} < visible(llama).keys()


DEEPSEEK = {
    "first_k_dense_replace": 2,
    "n_routed_experts": 8,
    "n_group": 2,
    "topk_group": 1,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 16,
    "q_lora_rank": 16,
    "kv_lora_rank": 16,
    "qk_rope_head_dim": 32,
    "num_key_value_heads": 4,
}


@pytest.mark.parametrize(
    ("family", "changes", "needed"),
    [
        ("gemma3_text", {"num_hidden_layers": 7}, 6),
        ("smollm3", {"num_hidden_layers": 5, "pad_token_id": 0}, 4),
        ("deepseek_v3", DEEPSEEK, 3),
        ("qwen2_moe", {"mlp_only_layers": [0, 1, 3], "num_experts": 4}, 3),
    ],
)
def test_losing_a_kind_of_layer_is_a_warning(twin_of, caplog, family, changes, needed):
    real = language_model(family, **changes)
    assert len(loaded(twin_of(real, layers=2)).model.layers) == 2
    assert f"--layers {needed} keeps all kinds" in caplog.text
    caplog.clear()
    assert len(loaded(twin_of(real, layers=needed)).model.layers) == needed
    assert "kind" not in caplog.text


def test_each_stack_of_a_model_is_cut(twin_of):
    sizes = {"d_model": 16, "d_ff": 16, "d_kv": 4, "num_heads": 2, "vocab_size": 8}
    config = transformers.T5Config(num_layers=3, num_decoder_layers=4, **sizes)
    real = transformers.T5ForConditionalGeneration(config)
    model = loaded(twin_of(real, layers=1), type(real))
    assert (len(model.encoder.block), len(model.decoder.block)) == (1, 1)


def test_a_stack_is_cut_only_with_its_own_count(tmp_path, caplog):
    source = tmp_path / "real"
    source.mkdir()
    stacks = {"language_model.layers": 4, "vision_tower.layers": 3}
    names = [f"{stack}.{k}.bias" for stack, length in stacks.items() for k in range(length)]
    save_file({name: torch.ones(1) for name in names}, source / "model.safetensors")
    text = {"num_hidden_layers": 3, "num_nextn_predict_layers": 1, "eos_token_id": [1, 2, 3]}
    (source / "config.json").write_text(json.dumps({"text_config": text}))
    tw.twin(source, tmp_path / "twin", layers=2, specs=True, unchecked=True)
    spec = json.loads((tmp_path / "twin/model.safetensors.spec.json").read_text())
    assert [tensor["name"] for tensor in spec["tensors"]] == names[:2] + names[4:]
    changes = {"num_hidden_layers": 2, "num_nextn_predict_layers": 0}
    assert config_of(tmp_path / "twin") == {"text_config": text | changes}
    assert "'vision_tower.layers' stays whole" in caplog.text


def test_specs_make_the_same_files_and_keep_the_sources_format(local, tmp_path):
    real = tmp_path / "adapter.safetensors"
    save_file({"lora_A.weight": torch.ones(4, 4)}, real, {"format": "mlx"})
    [spec] = tw.twin(real, tmp_path / "specs", specs=True, seed=5)
    [weights] = tw.twin(real, tmp_path / "weights", using=local, seed=5)
    assert (spec.name, weights.name) == (real.name + ".spec.json", real.name)
    tw.make(spec.read_bytes(), tmp_path / "made", using=local)
    assert (tmp_path / "made").read_bytes() == weights.read_bytes()
    assert safe_open(weights, "pt").metadata()["format"] == "mlx"


def test_a_rerun_replaces_the_earlier_twin_only_if_it_succeeds(llama, local, tmp_path):
    tw.twin(llama, tmp_path, using=local)
    (tmp_path / "notes.md").write_text("mine")
    before = visible(tmp_path)

    def fail(done, total):
        if done > total // 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tw.twin(llama, tmp_path, seed=1, layers=3, using=local, progress=fail)
    assert visible(tmp_path) == before
    written = tw.twin(llama, tmp_path, layers=1, specs=True)
    assert visible(tmp_path).keys() == {"notes.md", *(path.name for path in written)}


def test_files_that_are_no_twins_are_never_replaced(llama, tmp_path):
    other = shutil.copytree(llama, tmp_path / "other")
    (tmp_path / "config.json").write_text("mine")
    before = visible(tmp_path)
    causes = {
        other: "model-00001-of-00005.safetensors",
        tmp_path: "'config.json' would be replaced",
        llama / "twin": "inside the source",
    }
    for folder, cause in causes.items():
        with pytest.raises(OSError, match=cause):
            tw.twin(llama, folder, specs=True)
    assert visible(tmp_path) == before


def test_a_second_writer_is_refused(llama, local, tmp_path):
    def intrude(done, total):
        with pytest.raises(BlockingIOError, match="Another command is writing"):
            tw.twin(llama, tmp_path, seed=1, specs=True)

    tw.twin(llama, tmp_path, using=local, progress=intrude)
    assert visible(tmp_path).keys() == visible(llama).keys()


@pytest.mark.hub
def test_a_published_models_twin_loads_with_its_tokenizer(local, tmp_path):
    tw.twin("hf://distilbert/distilgpt2", tmp_path, layers=2, using=local)
    model = loaded(tmp_path)
    assert len(model.transformer.h) == 2
    assert_speaks(model)
    assert transformers.AutoTokenizer.from_pretrained(tmp_path)("Hello").input_ids == [15496]
