"""Downloads or exports the networks that networks.py times, unless FOLDER has them already."""

import argparse
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download


class Exported(torch.nn.Module):  # type: ignore[misc,unused-ignore]
    """A network behind a function of plain tensors."""

    def __init__(self, network: Any, call: Callable[[Any, list[Any]], Any]) -> None:
        super().__init__()
        self.network, self.call = network, call

    def forward(self, tensors: list[Any]) -> Any:
        return self.call(self.network, tensors)

    def save(self, path: Path, tensors: list[Any], axes: list[dict[int, str]]) -> None:
        options = {"dynamic_shapes": (axes,), "external_data": False, "verbose": False}
        torch.onnx.export(self.eval(), (tensors,), path, **options)


def minilm(file: str, path: Path) -> None:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}.onnx"), path)


def vision(name: str, path: Path, *, trained: bool) -> None:
    """Random weights are scaled by one batch, so that no layer works on denormals."""
    network, pictures = timm.create_model(name, pretrained=trained), torch.randn(4, 3, 224, 224)
    if not trained:
        for layer in network.modules():
            layer.momentum = 1.0
        network.train()(pictures)
    Exported(network, lambda net, tensors: net(*tensors)).save(path, [pictures], [{0: "batch"}])


def distilbert(path: Path) -> None:
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    network = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    tensors = [torch.ones(2, 9, dtype=torch.int64) for _ in range(2)]
    model = Exported(network, lambda net, tensors: net(*tensors).logits)
    model.save(path, tensors, [{0: "batch", 1: "seq"}] * 2)


def next_logits(network: Any, tensors: list[Any]) -> list[Any]:
    ids, mask, positions, *past = tensors
    cache = transformers.DynamicCache()
    for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
        cache.update(keys, values, layer)
    logits = network(ids, attention_mask=mask, position_ids=positions, past_key_values=cache).logits
    return [logits[:, -1], *(part for layer in cache.layers for part in (layer.keys, layer.values))]


def distilgpt2(path: Path) -> None:
    network = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    tensors = [torch.ones(1, length, dtype=torch.int64) for length in (4, 11, 4)]
    tensors += [torch.zeros(1, 12, 7, 64) for _ in range(12)]
    axes = [{1: "seq"}, {1: "total"}, {1: "seq"}, *[{2: "past"}] * 12]
    Exported(network, next_logits).save(path, tensors, axes)


MAKERS: dict[str, Callable[[Path], None]] = {
    "minilm": partial(minilm, "model"),
    "minilm_int8": partial(minilm, "model_quantized"),
    "sst2": distilbert,
    "resnet18": partial(vision, "resnet18.a1_in1k", trained=True),
    "mobilenetv3": partial(vision, "mobilenetv3_large_100", trained=False),
    "gpt2": distilgpt2,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    for name, make in MAKERS.items():
        if not (folder / f"{name}.onnx").exists():
            make(folder / "partial.onnx")
            (folder / "partial.onnx").rename(folder / f"{name}.onnx")


if __name__ == "__main__":
    main()
