"""The pages on the command line and the C API say what the product does."""

import re

import pytest


def flags(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def test_the_page_and_the_help_name_the_same_options(cli, root):
    page = (root / "docs/cli.md").read_text()
    sections = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", page, re.M))
    shared = flags(sections["Choosing a variant"])
    commands = re.findall(r"^  (\w+)  ", cli("--help").stdout, re.M)
    assert len(commands) >= 9
    offered = {"--help", "--version"}
    for command in commands:
        in_help = flags(cli(command, "--help").stdout)
        assert in_help <= flags(sections[command]) | shared, command
        offered |= in_help
    assert flags(page) <= offered


@pytest.mark.parametrize("compiler", [["cc", "-std=c11"], ["c++", "-std=c++11"]])
def test_the_header_serves_c_and_cpp(run, root, compiler):
    language = "c" if compiler[0] == "cc" else "c++"
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"]
    run(*compiler, *strict, "-x", language, root / "include/fatmodel.h")


def test_the_first_c_example_runs(run, pack, root, build, tmp_path):
    source = re.search(r"```c\n(.*?)```", (root / "docs/c-api.md").read_text(), re.S)[1]
    (tmp_path / "predict.c").write_text(source)
    run(
        *("cc", "-Wall", "-Werror", tmp_path / "predict.c", f"-I{root}/include"),
        *(f"-L{build}", "-lfatmodel", "-o", tmp_path / "predict"),
    )
    archive = pack(root / "docs/examples/delivery/model.txt")
    done = run(tmp_path / "predict", archive, env={"LD_LIBRARY_PATH": str(build)})
    assert re.fullmatch(r"x86-64\S* predicts [\d.]+\n", done.stdout)


def test_every_link_leads_to_a_file_and_a_heading(root):
    for page in [root / "README.md", *root.glob("docs/*.md")]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {name}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, f"{page.name} links to {name}#{anchor}"


def test_the_architecture_page_names_every_folder(root):
    page = (root / "docs/architecture.md").read_text()
    for top in ("dispatch", "include", "pack", "variants"):
        sources = [path for path in (root / top).rglob("*") if path.suffix in (".c", ".h", ".py")]
        assert sources
        for folder in {path.parent for path in sources}:
            assert re.search(rf"[`/]{folder.name}/", page), folder


def test_the_manual_names_the_make_targets(root):
    manual = "".join(
        (root / f"docs/{name}.md").read_text() for name in ("development", "performance")
    )
    paths = [root / "Makefile", *root.glob("[!b]*/**/*.mk"), root / "bench/build.mk"]
    rules = "".join(path.read_text() for path in paths)
    targets = re.findall(r"^((?:bench|demo|install|suite|test)[a-z0-9-]*):", rules, re.M)
    assert len(targets) > 30
    assert [name for name in targets if not re.search(rf"[ `]{name}[ `\n]", manual)] == []


def test_the_layer_check_notices_a_wrong_include(run, root, tmp_path):
    for name, text in {
        "tests/layers.py": (root / "tests/layers.py").read_text(),
        "pack/base/error.h": "",
        "dispatch/loader/open.c": '#include "pack/base/error.h"',
        "pack/readers/a/a.h": '#include "pack/readers/b/b.h"',
        "pack/readers/b/b.h": '#include "../a/a.h"',
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    message = run("python3", tmp_path / "tests/layers.py", status=1).stderr
    assert "open.c:1: dispatch/loader/ may not include pack/base/error.h" in message
    assert "include each other" in message
