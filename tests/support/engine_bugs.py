"""Mistakes that engines make, planted by changing a transformers model's weights or settings."""

import copy

import torch

from tests.support.models import TOKENS


def named(model, *endings):
    found = [tensor for name, tensor in model.named_parameters() if name.endswith(endings)]
    assert found, endings
    return found


def swap(first, second):
    held = first.clone()
    first.copy_(second)
    second.copy_(held)


def by_head(model, *endings):
    size = model.model.layers[0].self_attn.head_dim
    return [tensor.unflatten(0, (-1, size)) for tensor in named(model, *endings)]


def swapped_norms(model):
    for layer in model.model.layers:
        swap(layer.input_layernorm.weight, layer.post_attention_layernorm.weight)


def norm_weights_ignored(model):
    for weight in named(model, "layernorm.weight"):
        weight.fill_(1)


def biases_dropped(model):
    for bias in named(model, "bias"):
        bias.zero_()


def rotary_pairs_interleaved(model):
    for heads in by_head(model, "q_proj.weight", "k_proj.weight", "q_proj.bias", "k_proj.bias"):
        heads.copy_(torch.cat([heads[:, 0::2], heads[:, 1::2]], dim=1))


def rotary_base_squared(model):
    model.model.rotary_emb.inv_freq.square_()


def scores_scaled_by_the_width(model):
    for layer in model.model.layers:
        layer.self_attn.scaling = model.config.hidden_size**-0.5


def query_heads_in_the_wrong_groups(model):
    for heads in by_head(model, "k_proj.weight", "v_proj.weight", "k_proj.bias", "v_proj.bias"):
        heads.copy_(heads.roll(1, 0))


def no_causal_mask(model):
    for layer in model.model.layers:
        layer.self_attn.is_causal = False


def gate_and_up_swapped(model):
    for layer in model.model.layers:
        if hasattr(layer.mlp, "experts"):
            swap(*layer.mlp.experts.gate_up_proj.chunk(2, dim=1))
        else:
            swap(layer.mlp.gate_proj.weight, layer.mlp.up_proj.weight)


def last_layer_skipped(model):
    del model.model.layers[-1]


def experts_off_by_one(model):
    for router in named(model, "mlp.gate.weight"):
        router.copy_(router.roll(1, 0))


def expert_weights_not_normalised(model):
    for layer in model.model.layers:
        layer.mlp.gate.norm_topk_prob = False


BUGS = (
    swapped_norms,
    norm_weights_ignored,
    biases_dropped,
    rotary_pairs_interleaved,
    rotary_base_squared,
    scores_scaled_by_the_width,
    query_heads_in_the_wrong_groups,
    no_causal_mask,
    gate_and_up_swapped,
    last_layer_skipped,
)
EXPERT_BUGS = (experts_off_by_one, expert_weights_not_normalised)


@torch.no_grad()
def tokens_changed(model, bug):
    """The share of the top tokens that `bug` changes."""
    bug(faulty := copy.deepcopy(model))
    right, wrong = (each(TOKENS, use_cache=False).logits.argmax(-1) for each in (model, faulty))
    return (right != wrong).float().mean().item()


@torch.no_grad()
def busiest_expert(model, tokens):
    """Its load over the mean load, in the layer where that is highest."""
    ratios = []

    def count(experts, arguments):
        loads = arguments[1].flatten().bincount(minlength=experts.num_experts).float()
        ratios.append((loads.max() / loads.mean()).item())

    experts = [module for name, module in model.named_modules() if name.endswith(".experts")]
    hooks = [module.register_forward_pre_hook(count) for module in experts]
    model(tokens)
    for hook in hooks:
        hook.remove()
    return max(ratios)
