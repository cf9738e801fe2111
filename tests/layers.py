"""Checks that each folder includes only what docs/architecture.md allows. `make lint` runs it."""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

TABLE = ["variants/table.h", "variants/cpu_features.h"]
CLIENTS = ["dispatch/loader/", "dispatch/rows/", "dispatch/support/", *TABLE]
PACK = ["variants/", "dispatch/support/", "pack/base/"]
MODELS = [*PACK, "pack/signature.h", "pack/source.h"]
PROGRAMS = [*MODELS, "pack/program.h", "pack/codegen/", "llvm-c/"]
FOREST_IR = [
    "pack/forest/forest.h",
    "pack/forest/derived.h",
    "pack/forest/split.h",
    "pack/forest/reference.h",
]
TENSOR_IR = [
    "pack/tensor/ir.h",
    "pack/tensor/type.h",
    "pack/tensor/size.h",
    "pack/tensor/builder.h",
    "pack/tensor/model.h",
    "pack/tensor/scalar.h",
]

# What each may include besides itself and include/. A file belongs to its longest prefix here.
LAYERS = {
    "include/": [],
    "variants/": [],
    "dispatch/loader/": TABLE,
    "dispatch/support/": [],
    "dispatch/rows/": ["dispatch/support/decimal.h"],
    "dispatch/bind/": ["dispatch/support/", "dispatch/rows/"],
    "dispatch/trust/": [],
    "dispatch/cli/": [*CLIENTS, "dispatch/trust/"],
    "dispatch/python/": ["dispatch/support/", "dispatch/rows/"],
    "pack/base/": PACK,
    "pack/signature.h": PACK,
    "pack/source.h": MODELS,
    "pack/program.h": [*MODELS, "llvm-c/"],
    "pack/readers/": [*MODELS, "dispatch/rows/", *FOREST_IR, *TENSOR_IR],
    "pack/codegen/": PROGRAMS,
    "pack/forest/": PROGRAMS,
    "pack/tensor/": [*PROGRAMS, "pack/forest/"],
    "pack/llvm_ir/": [*PROGRAMS, "pack/readers/signature_file.h"],
    "pack/audit/": PROGRAMS,
    "pack/archive/": [*MODELS, "pack/program.h"],
    "pack/check/": [*MODELS, "pack/program.h", "pack/archive/"],
    "pack/export/": [*PROGRAMS, "pack/audit/"],
    "pack/driver/": [*PACK, "pack/"],
    "pack/command/": [*PACK, "pack/", "llvm-c/"],
    "wheels/": ["pack/codegen/"],
}


def layer_of(path):
    return max((layer for layer in LAYERS if path.startswith(layer)), key=len, default=None)


def includes(root, path):
    """Each line that includes a file of the project or of LLVM, with that file's path."""
    for number, line in enumerate((root / path).read_text().splitlines(), 1):
        if found := re.match(r'\s*#\s*include\s*["<](.+?)[">]', line):
            for folder in ((root / path).parent, root, root / "include"):
                if (folder / found[1]).is_file():
                    yield number, (folder / found[1]).resolve().relative_to(root).as_posix()
                    break
            if found[1].startswith("llvm-c/"):
                yield number, found[1]


def folder_of(path):
    """Each reader is a folder of its own; elsewhere a layer is one."""
    parts = path.split("/")
    return "/".join(parts[:3]) if parts[:2] == ["pack", "readers"] and parts[3:] else layer_of(path)


def faults(root):
    graph = TopologicalSorter()
    tops = {layer.split("/")[0] for layer in LAYERS}
    for file in sorted(file for top in tops for file in (root / top).rglob("*.[ch]")):
        path = file.relative_to(root).as_posix()
        if not (layer := layer_of(path)):
            yield f"{path}: is in no layer; add its folder to tests/layers.py"
            continue
        for number, included in includes(root, path):
            if not included.startswith((layer, "include/", *LAYERS[layer])):
                yield f"{path}:{number}: {layer} may not include {included}"
            elif folder_of(included) not in (folder_of(path), None):
                graph.add(folder_of(path), folder_of(included))
    try:
        graph.prepare()
    except CycleError as error:
        yield "these folders include each other: " + " <- ".join(error.args[1])


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parent.parent)) or 0)
