"""Where x86-64-v4 uses 64-byte vectors. One of them among scalar code slows all of it on Intel."""

import re
import tarfile

import lightgbm
import numpy as np
import pytest

MASK_KERNEL = re.compile(
    r"make_masks_|find_exits_|find_straight_exits$|add_run|bin_columns|mask_block"
)


@pytest.mark.parametrize(
    ("leaves", "has_wide_masks"),
    [(20, True), (200, True), (600, False)],
    ids=["reach table", "scan", "walks below the masks"],
)
def test_only_the_mask_kernel_has_wide_vectors(run, pack, tmp_path, leaves, has_wide_masks):
    x = np.random.default_rng(0).normal(size=(4000, 12))
    settings = {"num_leaves": leaves, "min_data_in_leaf": 2, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(x, np.sin(3 * x).sum(axis=1)), 40)
    booster.save_model(tmp_path / "model.txt")
    archive = pack(tmp_path / "model.txt", "--variants", "x86-64-v4", "--no-baseline")
    with tarfile.open(archive) as members:
        (tmp_path / "code").write_bytes(members.extractfile("x86-64-v4.so").read())
    listing = run("llvm-objdump-19", "-d", "--no-show-raw-insn", tmp_path / "code").stdout
    functions = dict(re.findall(r"<(\w+)>:\n((?:.+\n)+)", listing))
    assert "mask_block" in functions
    wide = {name for name, code in functions.items() if "zmm" in code}
    assert bool(wide) == has_wide_masks
    assert not {name for name in wide if not MASK_KERNEL.match(name)}
