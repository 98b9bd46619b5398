"""`make bench-twins`: twins of published models, and of a layout with 250,000 tensors."""

import json
import logging
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
import transformers

import tensorwell
from benchmarks.checkpoints import peak_anonymous
from benchmarks.report import Target, command_line, conclude, machine, table
from tensorwell._storage.remote import WebFile
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.header import Entry, write_header
from tests.support.server import COMMAND

MODELS = [
    "distilbert/distilgpt2",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-t5/t5-small",
    "google/flan-t5-small",
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "microsoft/resnet-50",
    "google/vit-base-patch16-224",
    "facebook/dinov2-small",
    "facebook/detr-resnet-50",
    "openai/whisper-tiny",
    "facebook/wav2vec2-base-960h",
]
SHARD_TENSORS = 1000


def inputs_for(model: Any) -> dict[str, torch.Tensor]:
    """A batch of two. Token sequences end alike, so only context can tell them apart."""
    name, generator = model.main_input_name, torch.manual_seed(0)
    tokens = torch.randint(5, 500, (2, 16), generator=generator)
    tokens[1, -1] = tokens[0, -1]
    shapes = {"pixel_values": (3, 224, 224), "input_features": (80, 3000), "input_values": (16000,)}
    given = {name: torch.randn(2, *shapes[name]) if name in shapes else tokens}
    if model.config.is_encoder_decoder and name != "pixel_values":
        given["decoder_input_ids"] = tokens[:1].expand(2, -1)
    return given


@torch.no_grad()
def tried(repository: str) -> tuple[list[str], float, float]:
    """A row of the table, the percentage of the weights that was read, and the least change."""
    fetch, read, sizes = WebFile._fetch, Counter[str](), {}

    def counted(file: WebFile, start: int, stop: int) -> Iterator[bytes]:
        for chunk in fetch(file, start, stop):
            if file.name.endswith(".safetensors"):
                read[file.name], sizes[file.name] = read[file.name] + len(chunk), file.size
            yield chunk

    with tempfile.TemporaryDirectory() as folder:
        with patch.object(WebFile, "_fetch", counted):
            tensorwell.twin(f"hf://{repository}", folder)
        [name] = json.loads(Path(folder, "config.json").read_text())["architectures"]
        model_class = getattr(transformers, name, transformers.AutoModel)
        model, report = model_class.from_pretrained(folder, output_loading_info=True)
        outputs = model.eval()(**inputs_for(model))
    changes = []
    for key in ("logits", "pred_boxes") if "logits" in outputs else ("last_hidden_state",):
        if key in outputs:
            first, second = (each[-1] if each.dim() > 1 else each for each in outputs[key].float())
            changes.append(((first - second).std() / first.std()).item())
    keys = f"{len(report['missing_keys'])}, {len(report['unexpected_keys'])}"
    share = 100 * read.total() / sum(sizes.values())
    listed = ", boxes ".join(f"{change:.2g}" for change in changes)
    return [repository, f"{share:.2g}%", keys, listed], share, min(changes)


def write_layout(folder: Path, count: int) -> None:
    """FP8 experts with their scales, in sparse files."""
    folder.mkdir()
    kinds = [
        ("weight", DType.FLOAT8_E4M3FN, (256, 512)),
        ("weight_scale_inv", DType.FLOAT32, (2, 4)),
    ]
    weight_map = {}
    for shard in range(count // SHARD_TENSORS):
        entries, offset, path = [], 0, folder / f"model-{shard:05}.safetensors"
        for number in range(SHARD_TENSORS):
            leaf, dtype, shape = kinds[number % 2]
            name = f"model.layers.{shard}.mlp.experts.{number // 2}.down_proj.{leaf}"
            entries.append(Entry(name, dtype, shape, offset))
            offset, weight_map[name] = offset + entries[-1].length, path.name
        with path.open("wb") as file:
            file.truncate(file.write(write_header(entries, {})) + offset)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))


def seconds_and_mib(*arguments: str) -> tuple[float, float]:
    start = time.perf_counter()
    peak = peak_anonymous([*COMMAND, *arguments])
    return time.perf_counter() - start, peak


def scaling() -> Iterator[Target]:
    with tempfile.TemporaryDirectory() as name:
        small, large = Path(name, "small"), Path(name, "large")
        write_layout(small, 25_000)
        write_layout(large, 250_000)
        commands = {
            "twin --specs": ["twin", "{}", "--specs", "-o", "{}-twin"],
            "check": ["check", "{}", "--against", "{}"],
        }
        for what, words in commands.items():
            (few, _), (many, mib) = (
                seconds_and_mib(*(word.format(folder) for word in words))
                for folder in (small, large)
            )
            yield Target(f"`{what}`, 250,000 tensors ({many:.1f} s) / 25,000", many / few, 12, True)
            yield Target(f"`{what}`, 250,000 tensors, memory", mib, 1024, True, "MiB")


def main() -> int:
    options = command_line(__doc__).parse_args()
    logging.getLogger("transformers").setLevel(logging.ERROR)
    targets = [*scaling()]
    rows, shares, changes = zip(*map(tried, MODELS), strict=True)
    targets.append(Target("most read of a model's weights", max(shares), 1, True, "%"))
    targets.append(Target("least change with the input", min(changes), 0.1, unit=""))
    models = table(["Model", "Read", "Missing, unexpected keys", "Change with the input"], rows)
    return conclude("twins", f"On {machine()}.\n\n{models}", targets, options.write)


if __name__ == "__main__":
    sys.exit(main())
