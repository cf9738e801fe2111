"""What C and C++ users build with: CMake, plain gcc, and Microsoft's dialect."""

import os
import shutil

PROJECT = """
cmake_minimum_required(VERSION 3.15)
project(user C CXX)
find_package(fatmodel 99 QUIET)
if(fatmodel_FOUND)
  message(FATAL_ERROR "took an older release")
endif()
find_package(fatmodel 0.1 REQUIRED)
find_package(fatmodel REQUIRED)
add_executable(shared user.c)
target_link_libraries(shared fatmodel::fatmodel)
add_executable(static user.cpp)
target_link_libraries(static fatmodel::fatmodel_static)
foreach(library LIBRARIES)
  foreach(suffix "" _static)
    add_executable(${library}${suffix} user.c)
    target_link_libraries(${library}${suffix} fatmodel::${library}${suffix})
  endforeach()
endforeach()
target_link_options(bind_static PRIVATE -Wl,-u,fm_bind_new,-u,fm_bind_offer_json)
"""
PLAIN_TOOLS = "make sh gcc cc as ld ar mkdir rm ln install sed awk grep find realpath nproc uname"


def test_cmake_finds_every_library_after_a_move(run, root, build, fixtures, tmp_path):
    where = [f"BUILD={os.path.relpath(build, root)}", f"PREFIX={tmp_path}/first"]
    run("make", "-C", root, *where, "install-runtime", env={"MAKEFLAGS": ""})
    prefix = (tmp_path / "first").rename(tmp_path / "moved here")
    libraries = [path.stem.split("-")[1] for path in prefix.glob("lib/libfatmodel-*.a")]
    assert "bind" in libraries
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.replace("LIBRARIES", " ".join(libraries)))
    for name in ("user.c", "user.cpp"):
        shutil.copy(root / "tests/programs/library_user.c", tmp_path / name)
    out = tmp_path / "out"
    run("cmake", "-S", tmp_path, "-B", out, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", out, env={"MAKEFLAGS": ""})
    programs = ["shared", "static", *libraries, *(f"{name}_static" for name in libraries)]
    answers = {run(out / name, fixtures / "format-2/forest.fatm").stdout for name in programs}
    assert [len(answer.split()) for answer in answers] == [5]
    for name in programs:
        assert ("libfatmodel" in run("readelf", "-d", out / name).stdout) != ("static" in name)


def test_plain_gcc_builds_the_loader(run, root, fixtures, tmp_path):
    (tmp_path / "bin").mkdir()
    for tool in PLAIN_TOOLS.split():
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    bare = {"PATH": str(tmp_path / "bin"), "MAKEFLAGS": ""}
    where = [f"BUILD={tmp_path}/build", f"PREFIX={tmp_path}", "CFLAGS=-O1"]
    assert not run("make", "-C", root, *where, "install-loader", env=bare).stderr
    source, library = root / "tests/programs/library_user.c", tmp_path / "lib/libfatmodel.a"
    run("gcc", f"-I{tmp_path}/include", source, library, "-o", tmp_path / "user", env=bare)
    assert run(tmp_path / "user", fixtures / "format-2/forest.fatm").stdout.startswith("x86-64")


def test_the_headers_need_no_extension_of_gcc(run, root):
    for header in (root / "include").glob("*.h"):
        if "FM_API" in header.read_text():
            flags = ["--target=x86_64-pc-windows-msvc", "-ffreestanding", "-pedantic", "-Werror"]
            for language in ("c", "c++"):
                start = ["clang-19", *flags, f"-I{root}/include", "-x", language, "-"]
                source = f'#include "{header.name}"\n'
                run(*start, "-fsyntax-only", input=source)
                assert "__attribute__" not in run(*start, "-E", input=source).stdout
