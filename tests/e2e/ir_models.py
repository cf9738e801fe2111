"""Models in LLVM IR, made from C by clang."""

import json
import subprocess

import numpy as np


def tensor(name, dtype, *shape):
    return {"name": name, "dtype": dtype, "shape": list(shape)}


FOUR_FLOATS = {
    "inputs": [tensor("x", "float32", "batch", 4)],
    "outputs": [tensor("y", "float32", "batch", 4)],
}


def compile_c(folder, source, *flags, suffix=".ll", **signature):
    """Writes kernel.ll or .bc and kernel.json. The entry is `kernel`, of four floats a row."""
    model = folder / f"kernel{suffix}"
    form = "-S" if suffix == ".ll" else "-c"
    command = ["clang-19", "-x", "c", "-O2", *flags, "-emit-llvm", form, "-", "-o", model]
    subprocess.run(command, input=source, text=True, check=True)
    signature = {"entry": "kernel", **FOUR_FLOATS, **signature}
    model.with_suffix(".json").write_text(json.dumps(signature))
    return model


def run_archive(cli, archive, inputs, folder, *flags):
    folder.mkdir(exist_ok=True)
    paths = [folder / f"input_{i}.npy" for i in range(len(inputs))]
    for path, array in zip(paths, inputs, strict=True):
        np.save(path, array)
    for earlier in list(folder.glob("output_*.npy")):
        earlier.unlink()
    cli("run", archive, *paths, "-o", folder, *flags)
    count = len(list(folder.glob("output_*.npy")))
    outputs = [np.load(folder / f"output_{i}.npy") for i in range(count)]
    assert outputs
    return outputs


def bits(array):
    """The array's bytes, with every NaN made the same."""
    if array.dtype.kind == "f":
        array = np.where(np.isnan(array), array.dtype.type("nan"), array)
    return array.tobytes()
