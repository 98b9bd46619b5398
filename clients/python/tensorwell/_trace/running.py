"""One run of a copy of a module, in which each submodule's output is named as it is made."""

import copy
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import torch

from tensorwell._storage.traces import INPUT_PREFIX
from tensorwell._trace.arguments import Arguments, named_tensors
from tensorwell._trace.casting import cast, module_in
from tensorwell._trace.routing import Routing

_ROOT = "output"
Watcher = Callable[[str, torch.Tensor, bool], None]
"""Takes a tensor's name, the tensor, and whether it holds only rows that were routed to it."""


def run(
    module: torch.nn.Module,
    arguments: Arguments,
    dtype: torch.dtype,
    seed: int,
    routing: Routing,
    watch: Watcher,
    context: AbstractContextManager[object] | None = None,
) -> None:
    """`watch` must use each tensor at once, since the model may go on to change it in place."""
    calls: Counter[str] = Counter()

    def enter(*_: object) -> None:
        routing.depth += 1

    def leave(name: str, _module: object, _inputs: object, output: object) -> None:
        is_routed = routing.leave_module()
        calls[name] += 1
        # A submodule that is called `output` is always numbered, since the root has that name.
        label = f"{name}#{calls[name]}" if calls[name] > 1 or name == _ROOT else name
        with torch._C.DisableTorchFunction():  # The modes are for the model's code, not ours.
            for each, tensor in named_tensors(label if name else _ROOT + label, output):
                watch(each, tensor, is_routed)

    copies = {}
    for name, value in arguments.values.items():
        for each, tensor in named_tensors(INPUT_PREFIX + name, value):
            # The port reads its inputs from the trace, where they are float32.
            copies[id(tensor)] = cast(cast(tensor, torch.float32), dtype)
            watch(each, copies[id(tensor)], False)
    values = copy.deepcopy(arguments.values, dict(copies))
    module = module_in(module, dtype)
    for name, part in module.named_modules():
        part.register_forward_pre_hook(enter)
        part.register_forward_hook(partial(leave, name))
    positional = [values[name] for name in arguments.positional]
    keywords = {keyword: values[name] for keyword, name in arguments.keywords.items()}
    cards = sorted({weight.device.index for weight in module.parameters() if weight.is_cuda})
    with torch.random.fork_rng(cards), torch.no_grad():
        for generator in (
            torch.default_generator,
            *(torch.cuda.default_generators[c] for c in cards),
        ):
            generator.manual_seed(seed)
        with context or nullcontext(), routing:
            module(*positional, **keywords)
