"""fatmodel export: objects are linked and run, and must give the archive's bits."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from ir_models import bits, compile_c, run_archive, tensor
from quantized_models import add_convolution, add_product, narrow_weights

CORTEX_M = "thumbv7em-none-eabihf"
BOARD = "qemu-system-arm -M mps2-an386 -nographic -semihosting -monitor none -serial none -kernel"
BARE = "clang-19 -ffreestanding -nostdlib -static -fuse-ld=lld --target="
BOARD_MEMORY = "-Wl,--section-start=.vectors=0,--image-base=0,-Ttext=0x400,--nmagic"

# For each target: how to link, and each way to run with the variant that it must choose.
RUNNABLE = {
    "x86_64-linux-gnu": (
        "gcc",
        {
            "qemu-x86_64 -cpu qemu64": "x86-64",
            "qemu-x86_64 -cpu Nehalem": "x86-64-v2",
            "qemu-x86_64 -cpu Haswell,-xsave": "x86-64-v2",
            "qemu-x86_64 -cpu Haswell": "x86-64-v3",
        },
    ),
    "aarch64-linux-gnu": (
        "aarch64-linux-gnu-gcc -static",
        {"qemu-aarch64 -cpu cortex-a53": "armv8", "qemu-aarch64 -cpu neoverse-n1": "armv8.2"},
    ),
    "armv7-linux-gnueabihf": (
        "arm-linux-gnueabihf-gcc -static",
        {"qemu-arm -cpu cortex-a8": "generic"},
    ),
    # Debian's libc for 32-bit Arm needs Armv7.
    "armv6-linux-gnueabihf": (
        BARE + "armv6-linux-gnueabihf",
        {"qemu-arm -cpu arm1176": "arm1176jzf-s"},
    ),
    CORTEX_M: (f"{BARE}{CORTEX_M} -mcpu=cortex-m4 {BOARD_MEMORY}", {BOARD: "cortex-m4"}),
}
LINK_ONLY = {
    "aarch64-linux-android": "ld.lld-19 -shared --no-undefined -z text",
    "armv7-linux-androideabi": "ld.lld-19 -shared --no-undefined -z text",
    "arm64-apple-ios": "ld64.lld-19 -dylib -arch arm64 -platform_version ios 12.0 12.0",
    "arm64-apple-macos": "ld64.lld-19 -dylib -arch arm64 -platform_version macos 11.0 11.0",
}


@dataclass
class Case:
    model: Path
    inputs: list
    batch: int
    outputs: list


def make_case(cli, pack, folder, model, inputs, batch):
    archive = pack(model, "--variants", "x86-64")
    return Case(model, inputs, batch, run_archive(cli, archive, inputs, folder))


@pytest.fixture(scope="module")
def forest(cli, pack, root, tmp_path_factory):
    example = root / "docs/examples/delivery"
    rows = np.load(example / "rows.npy")[:70].astype(np.float64)
    folder = tmp_path_factory.mktemp("forest")
    return make_case(cli, pack, folder, example / "model.txt", [rows], len(rows))


@pytest.fixture(scope="module")
def controller(cli, pack, tmp_path_factory):
    import jax
    import jax.numpy as jnp

    def control(state, gains):
        def step(state, _):
            force = jnp.tanh(gains @ state).sum()
            return state + 0.02 * jnp.stack([state[1], force - jnp.sin(state[0])]), force

        last, forces = jax.lax.scan(step, state, length=10)
        return jnp.linalg.solve(gains.T @ gains, last), forces, state * 1e-20 * 1e-20

    random = np.random.default_rng(0)
    inputs = [random.normal(size=shape).astype(np.float32) for shape in [(2,), (8, 2)]]
    folder = tmp_path_factory.mktemp("controller")
    model = folder / "controller.mlir"
    model.write_text(jax.export.export(jax.jit(control))(*inputs).mlir_module())
    return make_case(cli, pack, folder, model, inputs, 1)


@pytest.fixture(scope="module")
def helpers(cli, pack, root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("helpers")
    model = compile_c(
        folder,
        (root / "tests/programs/helpers_kernel.c").read_text(),
        "-fno-math-errno",
        inputs=[tensor("x", "float64", "batch", 2), tensor("n", "int64", "batch", 2)],
        outputs=[
            tensor("doubles", "float64", "batch", 30),
            tensor("floats", "float32", "batch", 14),
            tensor("integers", "int64", "batch", 16),
        ],
    )
    random = np.random.default_rng(0)
    edges = [0, -0.0, 0.5, -1.5, 2.5, 5e-324, 1e-40, 6e-8, 65520, -3e9, 1e19, np.inf, np.nan]
    x = np.concatenate([edges, random.normal(size=20) * 10.0 ** random.integers(-3, 12, 20)])
    x = np.stack([np.tile(x, 2), random.choice(x, 2 * len(x))], axis=1)
    n = random.integers(-(2**63), 2**63, x.shape) >> random.integers(0, 63, x.shape)
    return make_case(cli, pack, folder, model, [x, n], len(x))


@pytest.fixture(scope="module")
def quantized(cli, pack, tmp_path_factory):
    net, folder = narrow_weights(0), tmp_path_factory.mktemp("quantized")
    for _ in range(3):
        add_product(net)
        add_convolution(net)
    return make_case(cli, pack, folder, net.save(folder / "model.onnx"), [*net.inputs.values()], 1)


def write_case_header(case, path):
    lines = ["#include <stddef.h>", f"#define BATCH {case.batch}"]
    for i, array in enumerate(case.inputs):
        values = ",".join(map(str, array.tobytes()))
        lines.append(f"static _Alignas(8) const unsigned char input_{i}[] = {{{values}}};")
    for i, array in enumerate(case.outputs):
        lines.append(f"static _Alignas(8) unsigned char output_{i}[{array.nbytes}];")
    inputs = ",".join(f"input_{i}" for i in range(len(case.inputs)))
    outputs = ",".join(f"output_{i}" for i in range(len(case.outputs)))
    sizes = ",".join(str(array.nbytes) for array in case.outputs)
    lines.append(f"static const void *const inputs[] = {{{inputs}}};")
    lines.append(f"static void *const outputs[] = {{{outputs}}};")
    lines.append(f"static const size_t output_sizes[] = {{{sizes}}};")
    path.write_text("\n".join(lines))


def export(cli, model, target, folder, *flags, name="model", status=0):
    return cli(
        "export", model, "--target", target, "--name", name, "-o", folder, *flags, status=status
    )


def link_driver(run, root, case, target, folder, link=None):
    write_case_header(case, folder / "case.h")
    sources = [root / "tests/programs/export_driver.c", folder / "model.o"]
    link = (link or RUNNABLE[target][0]).split()
    run(*link, "-Wl,--fatal-warnings", "-I", folder, *sources, "-o", folder / "driver")
    return folder / "driver"


def drive(run, emulator, driver):
    done = run(*emulator.split(), driver, timeout=60)
    return (done.stdout or done.stderr).split()


@pytest.mark.parametrize("target", RUNNABLE)
@pytest.mark.parametrize("kind", ["forest", "controller", "helpers", "quantized"])
def test_same_bits_as_the_archive(cli, run, root, request, tmp_path, kind, target):
    case = request.getfixturevalue(kind)
    export(cli, case.model, target, tmp_path)
    imports = run("llvm-nm-19", "--undefined-only", "-j", tmp_path / "model.o").stdout.split()
    assert imports == (["getauxval"] if target == "aarch64-linux-gnu" else [])
    driver = link_driver(run, root, case, target, tmp_path)
    for emulator, variant in RUNNABLE[target][1].items():
        chosen, statuses, *outputs = drive(run, emulator, driver)
        assert (chosen, statuses) == (variant, "000000")
        for text, want in zip(outputs, case.outputs, strict=True):
            got = np.frombuffer(bytes.fromhex(text), want.dtype).reshape(want.shape)
            np.testing.assert_array_equal(got, want)
            assert bits(got) == bits(want)


def test_a_cortex_m55_keeps_its_loop_state_under_flush_to_zero(cli, run, root, pack, tmp_path):
    source = """void kernel(const float *x, float *y) {
        for (int i = 0; i < 100; i++) y[i] = x[i] * x[i]; }"""
    shapes = {name + "s": [tensor(name, "float32", 100)] for name in ("input", "output")}
    x = np.linspace(1e-22, 1e-18, 100, dtype=np.float32)
    case = make_case(cli, pack, tmp_path, compile_c(tmp_path, source, "-O1", **shapes), [x], 1)
    export(cli, case.model, CORTEX_M, tmp_path, "--cpu", "cortex-m55")
    assert re.search(r"\sle\s", run("llvm-objdump-19", "-d", tmp_path / "model.o").stdout)
    link = f"{BARE}thumbv8.1m.main-none-eabihf -mcpu=cortex-m55 {BOARD_MEMORY}"
    driver = link_driver(run, root, case, CORTEX_M, tmp_path, link)
    printed = drive(run, BOARD.replace("mps2-an386", "mps3-an547"), driver)
    assert printed == ["cortex-m55", "000000", (x * x).tobytes().hex()]


def test_an_arm_host_that_reports_no_features_gets_armv8(cli, run, root, forest, tmp_path):
    export(cli, forest.model, "aarch64-linux-gnu", tmp_path)
    (tmp_path / "none.c").write_text("long __wrap_getauxval(long type) { return 0; }")
    link = f"aarch64-linux-gnu-gcc -static -Wl,--wrap=getauxval {tmp_path}/none.c"
    driver = link_driver(run, root, forest, "aarch64-linux-gnu", tmp_path, link)
    assert drive(run, "qemu-aarch64 -cpu neoverse-n1", driver)[:2] == ["armv8", "000000"]


@pytest.mark.parametrize(
    ("target", "marks"), [("x86_64-linux-gnu", "IBT, SHSTK"), ("aarch64-linux-gnu", "BTI, GCS")]
)
def test_an_object_keeps_its_programs_protections(cli, run, forest, tmp_path, target, marks):
    export(cli, forest.model, target, tmp_path)
    assert marks in run("llvm-readelf-19", "--notes", tmp_path / "model.o").stdout


@pytest.mark.parametrize(
    "command",
    [
        "pack --variants armv8",
        "export --target aarch64-linux-gnu",
        "export --target aarch64-linux-android",
        "export --target aarch64-linux-gnu --cpu cortex-a72",
    ],
)
def test_no_multiply_add_follows_a_load_where_a_cortex_a53_may_run(cli, run, tmp_path, command):
    source = """void kernel(const long *x, long *y) {
        const volatile long *in = x; long a = in[0], b = in[1], c = in[2];
        for (int i = 0; i < 4; i++) { long d = in[3]; a = a * b + c; c = d; y[i] = a; } }"""
    shapes = {name + "s": [tensor(name, "int64", 4)] for name in ("input", "output")}
    model, out = compile_c(tmp_path, source, **shapes), tmp_path / "out"
    if command.startswith("pack"):
        cli(*command.split(), model, "-o", out)
        run("tar", "-C", tmp_path, "-xf", out, "armv8.so")
        code = [tmp_path / "armv8.so"]
    else:
        cli(*command.split(), model, "--name", "model", "-o", out)
        code = ["-j", ".text.armv8", "-j", ".text.cortex-a72", out / "model.o"]
    listing = run("llvm-objdump-19", "-d", "--no-show-raw-insn", *code).stdout
    assert re.search(r"nop\n.*\smadd\s+x", listing)
    assert not re.search(r"\s(ld|st)\w+\s.*\n.*\s(madd|msub|[su]m(add|sub)l)\s+x", listing)


def test_helpers_agree_with_the_instructions_that_they_stand_for(
    cli, pack, runners, helpers, tmp_path
):
    archive = pack(helpers.model)
    for variant, runner in runners(archive).items():
        got = run_archive(runner, archive, helpers.inputs, tmp_path / variant, "--variant", variant)
        assert list(map(bits, got)) == list(map(bits, helpers.outputs)), variant


@pytest.mark.parametrize("target", LINK_ONLY)
def test_phone_objects_link_with_nothing_else(cli, run, helpers, tmp_path, target):
    export(cli, helpers.model, target, tmp_path)
    assert not run("llvm-nm-19", "--undefined-only", tmp_path / "model.o").stdout
    run(*LINK_ONLY[target].split(), tmp_path / "model.o", "-o", tmp_path / "library")
    assert "model_run" in run("llvm-nm-19", "--extern-only", tmp_path / "library").stdout


def test_only_products_of_bytes_are_exported_for_vnni(cli, forest, quantized, tmp_path):
    for case in forest, quantized:
        export(cli, case.model, "x86_64-linux-gnu", tmp_path)
        assert (b"x86-64-v4-vnni" in (tmp_path / "model.o").read_bytes()) == (case is quantized)


def test_list_targets(cli):
    assert sorted(cli("export", "--list-targets").stdout.split()) == sorted(RUNNABLE | LINK_ONLY)


def test_self_test_notices_damage(cli, run, root, helpers, tmp_path):
    target = "x86_64-linux-gnu"
    export(cli, helpers.model, target, tmp_path, "--cpu", "x86-64")
    code = (tmp_path / "model.o").read_bytes()
    divide, multiply = b"\xf2\x0f\x5e", b"\xf2\x0f\x59"
    assert divide in code
    (tmp_path / "model.o").write_bytes(code.replace(divide, multiply))
    assert drive(run, "", link_driver(run, root, helpers, target, tmp_path))[1] == "040000"


TWO_MODELS = r"""
#include <cstdio>
#include "fatmodel_bind.h"
#include "trees.h"
#include "Odd_2.h"
static unsigned char scratch[TREES_SCRATCH_SIZE + ODD_2_SCRATCH_SIZE];
int main() {
    float row[TREES_N_FEATURES] = {}, x = 21, y;
    double out[TREES_RAW_WIDTH];
    const void *inputs[] = {&x};
    void *outputs[] = {&y};
    if (trees_predict_f32(row, 1, out, TREES_RAW, scratch) || trees_self_test(scratch) ||
        Odd_2_run(inputs, outputs, 1, scratch) || y != 42 ||
        !Odd_2_run(inputs, outputs, 2, scratch) ||
        !trees_predict_f32(row, 1, out, 3, scratch) || !trees_predict_f32(row, 1, out, 0, nullptr))
        return 1;
    std::printf("%a %s %s", out[0], trees_feature_names()[0], Odd_2_linked()->inputs[0].name);
}
"""


def test_two_models_in_one_cpp_program_and_names_stay_text(cli, run, root, pack, forest, tmp_path):
    name = '*/ #error "\\ ??/\n%s @^ /* é'
    source = "void kernel(const float *x, float *y) { *y = 2 * *x; }"
    signature = {"inputs": [tensor(name, "float32")], "outputs": [tensor("y", "float32")]}
    odd = compile_c(tmp_path, source, **signature)
    out = tmp_path / "new/folder"
    export(cli, odd, "x86_64-pc-linux-gnu", out, name="Odd_2")
    export(cli, forest.model, "x86_64-linux-gnu", out, "--cpu", "nehalem", name="trees")
    assert sorted(path.name for path in out.iterdir()) == [
        "Odd_2.h",
        "Odd_2.o",
        "trees.h",
        "trees.o",
    ]
    strict = [
        "-Wall",
        "-Wextra",
        "-pedantic",
        "-Werror",
        "-trigraphs",
        "-I",
        root / "include",
        "-I",
        out,
    ]
    run("gcc", "-std=c99", *strict, "-fsyntax-only", "-xc", "-", input='#include "trees.h"')
    objects = [out / "trees.o", out / "Odd_2.o"]
    run("g++", *strict, *objects, "-xc++", "-", "-o", tmp_path / "both", input=TWO_MODELS)
    raw, column, echoed = run(tmp_path / "both").stdout.split(" ", 2)
    assert echoed == name

    archive = pack(forest.model, "--variants", "x86-64")
    assert json.dumps(column) in cli("inspect", archive, "--json").stdout
    np.save(tmp_path / "row.npy", np.zeros_like(forest.inputs[0][:1]))
    cli("predict", archive, tmp_path / "row.npy", "--raw", "-o", tmp_path / "raw.npy")
    assert float.fromhex(raw) == np.load(tmp_path / "raw.npy").flat[0]


@pytest.mark.parametrize(
    ("target", "flags", "words"),
    [
        ("armv7-linux-gnueabi", [], "did you mean armv7-linux-gnueabihf?"),
        ("riscv64-linux-musl", [], "--list-targets"),
        ("aarch64-linux-gnu", ["--cpu", "cortex-a722"], "cortex-a72"),
        ("aarch64-linux-gnu", ["--cpu", "haswell"], "unknown processor"),
        ("aarch64-linux-gnu", ["--features", "-neon"], "baseline"),
        ("x86_64-linux-gnu", ["--features", "+fma,+avx22"], "'avx22'; did you mean avx2?"),
        (CORTEX_M, ["--cpu", "cortex-m0"], "cortex-m4"),
        (CORTEX_M, ["--name", "a-b"], "--name"),
        (CORTEX_M, ["--name", "fm"], "clash"),
    ],
)
def test_unknown_names_are_errors(cli, forest, tmp_path, target, flags, words):
    assert words in export(cli, forest.model, target, tmp_path, *flags, status=2).stderr
    assert not any(tmp_path.iterdir())


def test_ir_for_64_bit_pointers_is_refused_for_32(cli, tmp_path):
    source = """__attribute__((noinline)) float get(const float *volatile *p) { return **p; }
        void kernel(const float *x, float *y) { const float *volatile p = x; *y = get(&p); }"""
    message = export(cli, compile_c(tmp_path, source), CORTEX_M, tmp_path, status=1).stderr
    assert "64-bit pointers" in message


def test_apple_triples_as_rust_spells_them(cli, forest, tmp_path):
    export(cli, forest.model, "aarch64-apple-darwin", tmp_path)
    assert "arm64-apple-macos" in next(tmp_path.glob("*.h")).read_text()


def test_output_that_is_a_file(cli, forest, tmp_path):
    (tmp_path / "taken").touch()
    message = export(cli, forest.model, CORTEX_M, tmp_path / "taken", status=1).stderr
    assert "taken: Not a directory" in message
