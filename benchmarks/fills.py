"""`make bench-fills`: whether a twin's weights show the bugs of an engine that runs it."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import torch

import tensorwell
from benchmarks.report import Target, command_line, conclude, table
from tests.support.engine_bugs import BUGS, EXPERT_BUGS, busiest_expert, tokens_changed
from tests.support.models import TOKENS, language_model, loaded

QWEN_EXPERTS = {
    "num_experts": 8,
    "num_experts_per_tok": 2,
    "norm_topk_prob": True,
    "moe_intermediate_size": 64,
    "shared_expert_intermediate_size": 64,
}
WITH_BUGS = {
    "Qwen2, 2 layers": ("qwen2", {"num_hidden_layers": 2}),
    "Qwen2, 24 layers, tied": ("qwen2", {"num_hidden_layers": 24, "tie_word_embeddings": True}),
    "Qwen2-MoE, 2 layers": ("qwen2_moe", {"num_hidden_layers": 2, **QWEN_EXPERTS}),
    "Qwen2-MoE, 12 layers": ("qwen2_moe", {"num_hidden_layers": 12, **QWEN_EXPERTS}),
}
DEEP = {"num_hidden_layers": 12, "hidden_size": 256, "intermediate_size": 32, "vocab_size": 4096}
WITH_EXPERTS = {
    "mixtral": {"num_local_experts": 8, "num_experts_per_tok": 2},
    "qwen3_moe": {"num_experts": 64, "num_experts_per_tok": 8, "moe_intermediate_size": 32},
    "gpt_oss": {"num_local_experts": 32, "num_experts_per_tok": 4},
    "glm4_moe": {"n_routed_experts": 64, "num_experts_per_tok": 8, "moe_intermediate_size": 32},
}


def twin_of(family: str, settings: dict[str, Any]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        language_model(family, **settings).save_pretrained(Path(folder, "real"))
        tensorwell.twin(Path(folder, "real"), Path(folder, "twin"))
        return loaded(Path(folder, "twin"))


@torch.no_grad()
def main() -> int:
    options = command_line(__doc__).parse_args()
    twins = [twin_of(*each) for each in WITH_BUGS.values()]
    rows, shares = [], []
    for bug in (*BUGS, *EXPERT_BUGS):
        rows.append([bug.__name__.replace("_", " ")])
        for twin in twins:
            if bug in BUGS or hasattr(twin.config, "num_experts"):
                shares.append(tokens_changed(twin, bug))
                rows[-1].append(f"{shares[-1]:.0%}")
            else:
                rows[-1].append("")
    rounding = [tokens_changed(twin, torch.nn.Module.half) for twin in twins]
    rows.append(["no bug, in float16", *(f"{share:.0%}" for share in rounding)])
    targets = [Target("fewest top tokens that a bug changes", 100 * min(shares), 20, unit="%")]
    tokens = torch.randint(DEEP["vocab_size"], (16, 64), generator=torch.manual_seed(0))
    for family, settings in WITH_EXPERTS.items():
        twins.append(twin_of(family, DEEP | settings))
        load = busiest_expert(twins[-1], tokens)
        targets.append(Target(f"busiest expert / mean, `{family}`", load, 3, True))
    overflows = sum(not twin.half()(TOKENS[:1]).logits.isfinite().all() for twin in twins)
    targets.append(Target(f"twins not finite in float16, of {len(twins)}", overflows, 0, True, ""))
    return conclude("fills", table(["Bug", *WITH_BUGS], rows), targets, options.write)


if __name__ == "__main__":
    sys.exit(main())
