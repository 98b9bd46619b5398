"""A twin's weights show the bugs of an engine that runs it."""

import itertools

import pytest
import torch
import transformers

import tensorwell as tw
from tests.support.engine_bugs import BUGS, EXPERT_BUGS, busiest_expert, tokens_changed
from tests.support.models import TOKENS, assert_speaks, language_model, loaded


@pytest.fixture(scope="module")
def twin_of(local, tmp_path_factory):
    def made(model):
        folder = tmp_path_factory.mktemp("fills")
        model.save_pretrained(folder / "real")
        tw.twin(folder / "real", folder / "twin", using=local)
        return loaded(folder / "twin", type(model))

    return made


@pytest.fixture(scope="module")
def dense(twin_of):
    return twin_of(language_model("qwen2", num_hidden_layers=2))


@pytest.fixture(scope="module")
def with_experts(twin_of):
    experts = {"num_experts": 8, "num_experts_per_tok": 2, "norm_topk_prob": True}
    return twin_of(language_model("qwen3_moe", moe_intermediate_size=64, **experts))


@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_changes_a_fifth_of_the_tokens(dense, bug):
    assert tokens_changed(dense, bug) >= 0.2


@pytest.mark.parametrize("bug", EXPERT_BUGS)
def test_a_bug_in_routing_changes_a_fifth_of_the_tokens(with_experts, bug):
    assert tokens_changed(with_experts, bug) >= 0.2


def test_rounding_to_float16_changes_few_tokens(dense):
    assert tokens_changed(dense, torch.nn.Module.half) < 0.03


def test_the_experts_share_the_load(with_experts):
    assert busiest_expert(with_experts, TOKENS) < 3


def test_architectures_that_share_their_first_weights_generate_different_tokens(twin_of):
    families = ["llama", "qwen2", "qwen3", "olmo2", "stablelm"]
    twins = [twin_of(language_model(family, num_hidden_layers=2)) for family in families]
    texts = [twin.generate(TOKENS[:, :8], max_new_tokens=6)[:, 8:] for twin in twins]
    for first, second in itertools.combinations(texts, 2):
        assert (first != second).float().mean() > 0.2


def test_a_model_that_normalises_after_each_sum_heeds_its_context(twin_of):
    sizes = {"hidden_size": 96, "intermediate_size": 128, "vocab_size": 512}
    assert_speaks(twin_of(transformers.BertForMaskedLM(transformers.BertConfig(**sizes))))


@torch.no_grad()
def test_a_network_with_batch_norms_tells_two_images_apart(twin_of):
    config = transformers.ResNetConfig(hidden_sizes=[64, 128, 256, 512], num_labels=100)
    twin = twin_of(transformers.ResNetForImageClassification(config))
    first, second = twin(torch.randn(2, 3, 224, 224, generator=torch.manual_seed(0))).logits
    assert (first - second).std() > 0.1 * first.std()
