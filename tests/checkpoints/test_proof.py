"""A twin whose architecture changes is laid out by its own library, and every twin is proved."""

import json
import shutil
import subprocess
import sys

import diffusers
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import tensorwell as tw
from tests.support.command import tensorwell
from tests.support.folders import visible, write
from tests.support.models import SIZES, assert_speaks, language_model, loaded

MODEL = "model.safetensors"
EXPERTS = {"num_local_experts": 4, "num_experts": 4, "moe_intermediate_size": 16}


def config_of(folder, name="config.json"):
    return json.loads((folder / name).read_text())


def shapes_in(folder):
    return {name: tensor.shape for name, tensor in load_file(folder / MODEL).items()}


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    language_model().save_pretrained(folder)
    return folder


@pytest.fixture
def real(tmp_path):
    return tmp_path / "real"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "twin"


def assert_refused(run, out, status, *causes):
    assert (run.returncode, out.exists()) == (status, False), run.stderr
    assert all(cause in run.stderr for cause in causes), run.stderr


@pytest.mark.parametrize("name", ["config.json", "", "other.json"])
def test_a_config_alone_gives_a_tiny_twin(real, out, name):
    transformers.MistralConfig(vocab_size=512).save_pretrained(real)
    (real / "config.json").rename(real / (name or "config.json"))
    run = tensorwell("twin", real / name, "--tiny", "-o", out)
    assert run.stderr.endswith("; proof: loads and runs in transformers\n")
    model = loaded(out)
    assert model.num_parameters() < 5e6
    assert (model.config.head_dim, model.config.architectures) == (128, ["MistralForCausalLM"])
    assert_speaks(model)


@pytest.mark.parametrize(
    ("family", "changes"),
    [("mixtral", EXPERTS), ("gpt_neox", {}), ("llama", {"tie_word_embeddings": True})],
)
def test_the_names_are_those_that_save_pretrained_writes(real, out, local, family, changes):
    language_model(family, **changes).save_pretrained(real)
    tw.twin(real / "config.json", out, using=local)
    assert shapes_in(out) == shapes_in(real)
    with torch.device("meta"):
        specs = tw.like(language_model(family, **changes))["tensors"]
    assert {spec["name"]: tuple(spec["shape"]) for spec in specs} == shapes_in(real)


def test_a_config_gives_the_librarys_own_tables(real, out, local):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.MraConfig(num_hidden_layers=1, vocab_size=8, **sizes)
    transformers.MraModel(config).save_pretrained(real)
    tw.twin(real / "config.json", out, unchecked=True, using=local)
    ours, theirs = (load_file(folder / MODEL)["embeddings.position_ids"] for folder in (out, real))
    assert torch.equal(ours, theirs)


def test_the_last_block_of_sd3_keeps_its_own_shapes(real, out, local):
    widths = {"joint_attention_dim": 8, "caption_projection_dim": 16, "pooled_projection_dim": 8}
    heads = {"attention_head_dim": 8, "num_attention_heads": 2, "pos_embed_max_size": 8}
    model = diffusers.SD3Transformer2DModel(sample_size=8, num_layers=4, **widths, **heads)
    model.save_pretrained(real)
    assert tw.twin(real, out, layers=2, using=local).proof == "loads and runs in diffusers"
    assert len(loaded(out, type(model)).transformer_blocks) == 2


@pytest.mark.parametrize(
    "options",
    [
        {"layers": 2},
        {"layers": 2, "unchecked": True},
        {"tiny": True},
        {"set": {"decoder_layers": 1}},
    ],
)
def test_whispers_token_timestamps_use_layers_that_remain(real, out, local, options):
    sizes = {f"{side}_{key}": 4 for side in ("encoder", "decoder") for key in ("layers", "ffn_dim")}
    heads = {"encoder_attention_heads": 8, "decoder_attention_heads": 8, "d_model": 64}
    tokens = {f"{name}_token_id": 1 for name in ("pad", "bos", "eos", "decoder_start")}
    config = transformers.WhisperConfig(
        vocab_size=64,
        max_source_positions=50,
        begin_suppress_tokens=None,
        **sizes,
        **heads,
        **tokens,
    )
    transformers.WhisperForConditionalGeneration(config).save_pretrained(real)
    write(real, {"generation_config.json": {"alignment_heads": [[2, 0], [3, 7]], **tokens}})
    tw.twin(real, out, using=local, **options)
    model = loaded(out, transformers.WhisperForConditionalGeneration, attn_implementation="eager")
    sound = torch.randn(1, 80, 100, generator=torch.manual_seed(0))
    result = model.generate(sound, return_token_timestamps=True, min_new_tokens=4, max_new_tokens=4)
    assert result["token_timestamps"].isfinite().all()


@pytest.fixture
def llava(real):
    vision = {**SIZES, "image_size": 16, "patch_size": 8, "model_type": "clip_vision_model"}
    config = transformers.LlavaConfig(
        vision_config=vision, text_config=SIZES, vision_feature_layer=[1, 3], image_token_index=500
    )
    transformers.LlavaForConditionalGeneration(config).save_pretrained(real)
    return real


def test_a_vision_tower_is_read_at_a_layer_that_remains(llava, out, local):
    assert tw.twin(llava, out, layers=2, using=local).proof == "loads and runs in transformers"
    model = loaded(out, transformers.LlavaForConditionalGeneration)
    logits = model(torch.tensor([[1, 500, 500, 500, 500]]), torch.ones(1, 3, 16, 16)).logits
    assert logits.isfinite().all()


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("vision_feature_layer=9", "IndexError"),
        ("text_config.vocab_size=100", "'image_token_index' would be outside its vocabulary"),
    ],
)
def test_a_tower_that_the_config_cannot_reach_is_refused(llava, out, setting, cause):
    assert_refused(tensorwell("twin", llava, "--set", setting, "-o", out), out, 1, cause)


def test_a_backbones_outputs_are_stages_that_remain(real, out, local):
    config = transformers.Dinov2Config(
        hidden_size=16, num_attention_heads=2, num_hidden_layers=4, image_size=28
    )
    transformers.Dinov2Backbone(config).save_pretrained(real)
    tw.twin(real, out, layers=2, using=local)
    assert len(loaded(out, transformers.Dinov2Backbone)(torch.ones(1, 3, 28, 28)).feature_maps) == 1


def test_set_changes_the_config_and_what_is_sized_by_it(real, out):
    language_model("gemma3_text", num_hidden_layers=7).save_pretrained(real)
    settings = ["num_hidden_layers=8", "rope_parameters.full_attention.rope_theta=5e3"]
    settings += ["hidden_activation=relu", "tie_word_embeddings=False"]
    run = tensorwell("twin", real, "-o", out, *(f"--set={each}" for each in settings))
    assert run.returncode == 0, run.stderr
    config = loaded(out).config
    assert (len(config.layer_types), config.hidden_activation) == (8, "relu")
    assert config.rope_parameters["full_attention"]["rope_theta"] == 5000
    assert "lm_head.weight" in shapes_in(out)


def test_a_config_keeps_the_spellings_that_other_engines_read(real, out, local):
    stated = {"model_type": "llama", "rope_theta": 500.0, "torch_dtype": "bfloat16", **SIZES}
    tw.twin(write(real, {"config.json": stated}), out, layers=1, using=local)
    changed = {"num_hidden_layers": 1, "architectures": ["LlamaForCausalLM"]}
    assert config_of(out) == stated | changed
    assert {tensor.dtype for tensor in load_file(out / MODEL).values()} == {torch.bfloat16}


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ("--set hiden_size=64", 2, "did you mean 'hidden_size'"),
        ("--set hidden_size", 2, "must be KEY=VALUE"),
        ("--set hidden_size.x=1", 2, "'hidden_size' holds no settings"),
        ("--set hidden_size=wide", 1, "hidden_size"),
        ("--set num_key_value_heads=3", 1, "transformers cannot run LlamaForCausalLM"),
        ("--set rms_norm_eps=-1e9", 1, "is not finite"),
        ("--set rms_norm_eps=Infinity", 1, "does not depend on its input"),
        ("--dtype float8_e4m3fn", 2, "cannot build a model in float8_e4m3fn"),
    ],
)
def test_a_twin_that_would_not_work_is_refused(llama, out, options, status, cause):
    assert_refused(tensorwell("twin", llama, "-o", out, *options.split()), out, status, cause)


def test_a_failed_proof_keeps_the_earlier_twin_and_unchecked_makes_none(llama, out, local):
    tw.twin(llama, out, using=local)
    before, broken = visible(out), {"num_key_value_heads": 3}
    with pytest.raises(tw.TensorwellError, match="fails its proof"):
        tw.twin(llama, out, set=broken, specs=True, using=local)
    assert visible(out) == before
    assert tw.twin(llama, out, set=broken, unchecked=True, using=local).proof.startswith("none")
    assert config_of(out)["num_key_value_heads"] == 3


def test_a_file_in_the_way_is_refused_before_the_proof(llama, out, local):
    write(out, {"pytorch_model.bin": "real"})
    with pytest.raises(FileExistsError, match="pytorch_model"):
        tw.twin(llama, out, set={"num_key_value_heads": 3}, using=local)


def test_a_smaller_vocabulary_than_the_tokenizers_is_refused(llama, real, out):
    write(shutil.copytree(llama, real), {"tokenizer.json": {}})
    assert_refused(
        tensorwell("twin", real, "--set", "vocab_size=9", "-o", out), out, 2, "tokenizer"
    )


def test_a_large_twin_is_proved_by_its_names_and_shapes(real, out):
    transformers.MixtralConfig(num_hidden_layers=2).save_pretrained(real)
    proof = tw.twin(real, out, specs=True).proof
    assert proof == "transformers accepts its names and shapes; not run, as it is over 1 GiB"
    homes = config_of(out, "model.safetensors.index.json")["weight_map"].values()
    assert {f"{home}.spec.json" for home in homes} == {p.name for p in out.glob("*.spec.json")}


def test_a_large_twin_whose_sizes_disagree_is_refused(real, out):
    transformers.LlamaConfig(num_hidden_layers=2).save_pretrained(real)
    run = tensorwell("twin", real, "--specs", "--set", "num_key_value_heads=5", "-o", out)
    assert_refused(run, out, 1, "cannot run LlamaForCausalLM")


def test_set_can_choose_another_class(llama, out, local):
    tw.twin(llama, out, set={"architectures": ["LlamaForSequenceClassification"]}, using=local)
    assert loaded(out, transformers.LlamaForSequenceClassification).score.out_features == 2


def test_a_quantised_config_alone_gives_only_a_plain_twin(llama, real, out):
    fp8 = {"quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}}
    write(real, {"config.json": config_of(llama) | fp8})
    assert_refused(tensorwell("twin", real, "-o", out), out, 1, "--set quantization_config=null")
    assert tensorwell("twin", real, "-o", out, "--set", "quantization_config=null").returncode == 0
    assert_speaks(loaded(out))


def test_a_kernel_that_a_config_names_is_not_fetched(llama, real, out, local):
    write(real, {"config.json": config_of(llama) | {"attn_implementation": "someone/kernel"}})
    assert tw.twin(real, out, using=local).proof == "loads and runs in transformers"


@pytest.mark.parametrize("family", ["llama", "unheard_of"])
def test_a_repositorys_code_is_never_run(llama, real, out, tmp_path, family):
    named = {"AutoConfig": "theirs.Config", "AutoModelForCausalLM": "theirs.Model"}
    config = config_of(llama) | {"model_type": family, "auto_map": named}
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    write(shutil.copytree(llama, real), {"config.json": config, "theirs.py": code})
    run = tensorwell("twin", real, "--layers", 1, "-o", out)
    if family == "llama":
        assert (run.returncode, (out / "theirs.py").exists()) == (0, True)
    else:
        assert_refused(run, out, 1, "own code is never run", "Use a library", "--unchecked")
        assert "not run, as transformers" in tensorwell("twin", real, "-o", out).stderr
    assert not (tmp_path / "ran").exists()


def test_weights_that_the_library_cannot_resize_are_left_out(llama, real, out, local, caplog):
    native = {"consolidated.safetensors": {"w": torch.ones(1)}, "params.json": {"n_layers": 4}}
    tw.twin(write(shutil.copytree(llama, real), native), out, layers=1, using=local)
    assert visible(out).keys() == visible(llama).keys()
    assert "'consolidated': left out" in caplog.text


def test_a_layout_that_is_not_the_librarys_is_not_resized(llama, real, out):
    tensors = {f"theirs.{name}": each for name, each in load_file(llama / MODEL).items()}
    save_file(tensors, shutil.copytree(llama, real) / MODEL)
    run = tensorwell("twin", real, "--tiny", "-o", out)
    assert_refused(run, out, 1, "does not give the source's")
    assert "rejects the source's names" in tensorwell("twin", real, "-o", out).stderr


WITHOUT_LIBRARIES = """
import sys
sys.modules.update(torch=None, transformers=None)
from tensorwell._cli import main
source, *lines = sys.argv[1:]
print([main(["twin", source, "--specs", "-o", "twin", *line.split()]) for line in lines])
"""


def test_with_no_torch_only_an_unchanged_or_unchecked_twin_is_written(llama, tmp_path):
    lines = ["", "--tiny", "--layers 1", "--layers 1 --unchecked"]
    command = [sys.executable, "-c", WITHOUT_LIBRARIES, llama, *lines]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout == "[0, 1, 1, 0]\n", run.stderr
    assert "proof: names and shapes are the source's; not run, as transformers is not" in run.stderr
    assert config_of(tmp_path / "twin")["num_hidden_layers"] == 1
