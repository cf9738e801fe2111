"""A variant's code keeps the rules of Windows and macOS, and the archive says so."""

import json
import re
import tarfile

import pytest
from ir_models import compile_c

FRAMES = """
__attribute__((noinline)) float small(float x, int at) {
    volatile float kept[4] = {x, 2 * x, 3 * x, 4 * x};
    return kept[at];
}
__attribute__((noinline)) float large(float x, int at) {
    volatile float kept[6000];
    kept[at] = x;
    return kept[at] + 10;
}
void kernel(const float *x, float *y) {
    for (int i = 0; i < 4; i++)
        y[i] = large(small(x[i], i), i);
}
"""


@pytest.fixture(scope="module")
def frames(pack, tmp_path_factory):
    return pack(compile_c(tmp_path_factory.mktemp("frames"), FRAMES))


def fits(cli, archive, folder, system, cpu):
    host = json.loads(cli("host", "--cpu", cpu, "--json").stdout) | {"os": system}
    (folder / "host.json").write_text(json.dumps(host))
    flags = ["--host", folder / "host.json", "--explain", "--json"]
    done = cli("select", archive, *flags, status=None)
    return set(re.findall(r'"fit": "([a-z-]+)"', done.stdout)) - {"other-arch"}, done.stderr


def test_x86_code_runs_on_a_stack_like_that_of_windows(run, root, build, frames, runners, tmp_path):
    source, program = root / "tests/programs/windows_stack.c", tmp_path / "windows_stack"
    flags = ["-D_GNU_SOURCE", f"-I{root}/include", "-Wl,-z,now"]
    run("cc", *flags, source, build / "libfatmodel.a", "-o", program)
    variants = [name for name in runners(frames) if name.startswith("x86")]
    assert variants
    for variant in variants:
        assert run(program, frames, env={"FATMODEL_VARIANT": variant}).stdout == "11 14 19 26\n"


def test_arm_code_touches_each_page_of_a_large_frame(run, frames, tmp_path):
    with tarfile.open(frames) as members:
        (tmp_path / "code").write_bytes(members.extractfile("armv8.so").read())
    listing = run("llvm-objdump-19", "-d", "--no-show-raw-insn", tmp_path / "code").stdout
    steps = re.findall(r"sub\s+sp, sp, #0x(\w+), lsl #12.*\n.*:\s+(.*)", listing)
    assert steps
    assert all(pages == "1" and "[sp]" in after for pages, after in steps), steps


@pytest.mark.parametrize("cpu", ["icelake", "apple-m1"])
def test_format_2_fits_every_system_and_format_1_linux(cli, archive, fixtures, tmp_path, cpu):
    for system in ("linux", "windows", "macos"):
        assert fits(cli, archive, tmp_path, system, cpu) == ({"fits"}, "")
    old = fixtures / "format-1/forest.fatm"
    assert fits(cli, old, tmp_path, "linux", cpu) == ({"fits"}, "")
    found, message = fits(cli, old, tmp_path, "macos", cpu)
    assert found == {"linux-only"}
    assert "format 1, so pack the model again" in message


def test_x18_is_left_alone_where_registers_run_short(cli, pack, tmp_path):
    names = [f"v{i}" for i in range(30)]
    loads = "".join(f"long {name} = *cell;" for name in names)
    stores = "".join(f"*cell = {name};" for name in names)
    source = f"""void kernel(const float *x, float *y) {{
        volatile long kept = (long)*x, *cell = &kept; {loads} {stores} *y = (float)kept; }}"""
    archive = pack(compile_c(tmp_path, source), "--variants", "armv8.2")
    assert fits(cli, archive, tmp_path, "macos", "apple-m1") == ({"fits"}, "")


def test_assembly_that_uses_the_red_zone_is_for_linux_only(cli, pack, tmp_path):
    source = 'void kernel(const float *x, float *y) { __asm__("movq $0, -8(%rsp)"); *y = *x; }'
    archive = pack(compile_c(tmp_path, source), "--variants", "x86-64")
    found, message = fits(cli, archive, tmp_path, "windows", "nehalem")
    assert found == {"linux-only"}
    assert "its assembly" in message


def test_os_names_the_system_of_a_described_host(cli, fixtures):
    hosts = {
        system: json.loads(cli("host", "--os", system, "--cpu", "haswell", "--json").stdout)
        for system in ("linux", "windows", "macos")
    }
    assert [host["os"] for host in hosts.values()] == list(hosts)
    assert len({host["fingerprint"] for host in hosts.values()}) == 3
    asked = ["--cpu", "apple-m1", "--os", "macOS"]
    assert cli("select", fixtures / "format-2/forest.fatm", *asked).stdout == "armv8.2\n"
    assert "Linux only" in cli("select", fixtures / "format-1/forest.fatm", *asked, status=3).stderr
    assert "windows or macos" in cli("host", "--os", "plan9", status=2).stderr


def test_a_static_command_reads_json(cli, run, build):
    described = cli("host", "--cpu", "apple-m1", "--os", "macos", "--json").stdout
    done = run(build / "musl/fatmodel", "host", "--host", "-", "--json", input=described)
    assert done.stdout == described
