"""Runs the code samples of the README and docs/. scenes.toml supplies what one takes for granted.

A sample is a fenced block of Python, C or sh, or an indented block of our commands.
"""

import re
import shutil
import textwrap
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SETTINGS = tomllib.loads(Path(__file__).with_name("scenes.toml").read_text())
FENCED = r"^```(python|c|sh)\n((?:.*\n)*?)```"
COMMANDS = r"(?<=\n\n)(?=    (?:\$ )?(?:fatmodel|minisign|tar) )((?:    .*\n)+)"
# A sample finds no other program, so none can install anything or reach another machine.
TOOLS = [
    "arm-linux-gnueabihf-gcc",
    "cat",
    "clang-19",
    "gzip",
    "ld.lld-19",
    "minisign",
    "objdump",
    "tar",
    "zcat",
]


def find_samples():
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        page = path.read_text()
        blocks = re.findall(FENCED, page, re.M)
        prose = re.sub(r"^```.*?^```", "", page, flags=re.M | re.S)
        blocks += [("sh", textwrap.dedent(text)) for text in re.findall(COMMANDS, prose)]
        for language, text in blocks:
            if not re.match(r"fatmodel (COMMAND|\w+ (MODEL|ARCHIVE|\[))", text):  # a synopsis
                yield path.stem, language, text


def fits(scene, page, language, text):
    return scene["page"] == page and scene.get("in", language) == language and scene["has"] in text


def scene_of(sample):
    return next((scene for scene in SETTINGS["scene"] if fits(scene, *sample)), {})


def name_of(sample):
    needs = scene_of(sample).get("needs")
    return f"{sample[0]}: {f'needs_{needs}' if needs else ' '.join(sample[2].split())[:50]}"


SAMPLES = list(find_samples())


def test_each_scene_has_a_sample():
    for scene in SETTINGS["scene"]:
        assert any(fits(scene, *sample) for sample in SAMPLES), scene
        if "tested_by" in scene:
            file, name = scene["tested_by"].split("::")
            assert f"def {name}(" in (ROOT / "tests" / file).read_text()


def run_shell(text, run, build):
    """After `$ `, a line is a command and the others are what the last one prints."""
    Path("bin").mkdir()
    for tool in filter(None, map(shutil.which, TOOLS)):
        Path("bin", Path(tool).name).symlink_to(tool)
    commands = "".join(re.findall(r"^\$ (.*\n)", text, re.M)) or text
    env = {"PATH": f"{build}:{Path('bin').resolve()}"}
    printed = run(shutil.which("bash"), "-eo", "pipefail", "-c", commands, env=env).stdout
    assert commands == text or printed.endswith(re.sub(r"^\$ .*\n", "", text, flags=re.M))


def run_c(text, run, build):
    if "int main(" not in text:
        includes = "".join(re.findall(r"^#include.*\n", text, re.M))
        body = re.sub(r"^#include.*\n", "", text, flags=re.M)
        text = includes + SETTINGS["c_program"].replace("SAMPLE", body)
    Path("sample.c").write_text(text)
    libraries = [build / f"libfatmodel{name}.a" for name in ("-bind", "-rows", "")]
    flags = "-Wall", "-Werror", "-Wno-unused", f"-I{ROOT}/include", "-Iout", "-lm"
    run("cc", "sample.c", *Path().glob("out/*.o"), *libraries, *flags)
    run("./a.out")


@pytest.mark.parametrize(("page", "language", "text"), SAMPLES, ids=map(name_of, SAMPLES))
def test_sample(page, language, text, run, build, archive, example, tmp_path, monkeypatch):
    scene = scene_of((page, language, text))
    if "tested_by" in scene:
        pytest.skip(f"{scene['tested_by']} runs it")
    if "needs" in scene:
        pytest.importorskip(scene["needs"], reason="`make test-torch test-newest-graphs` runs it")
    monkeypatch.chdir(shutil.copytree(example, tmp_path / "work"))
    shutil.copy(archive, "model.fatm")
    Path("docs").symlink_to(ROOT / "docs")
    names = {"__name__": "sample", "ROOT": ROOT}
    exec(SETTINGS["python"], names)
    for setup in scene.get("uses", ["delivery"] * (language == "python")):
        exec(SETTINGS["setups"][setup], names)
    exec(scene.get("setup", ""), names)
    for old, new in scene.get("replace", {}).items():
        assert old in text
        text = text.replace(old, new)
    text = f"{scene.get('before', '')}{text}{scene.get('after', '')}"
    if language == "python":
        exec(text, names)
    else:
        (run_shell if language == "sh" else run_c)(text, run, build)
