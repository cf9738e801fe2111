"""--sha256 and --public-key, with signatures by stock minisign."""

import contextlib
import ctypes
import hashlib
import os
import re
import shutil
import threading

import fatmodel
import pytest


@pytest.fixture(params=[[], ["-l"]], ids=["prehashed", "legacy"])
def sign(request, run, tmp_path):
    """sign(archive) returns the paths of a copy, of the public key and of the signature."""

    def copy_and_sign(archive):
        path, key, secret = tmp_path / "m.fatm", tmp_path / "key.pub", tmp_path / "key.sec"
        shutil.copy(archive, path)
        run("minisign", "-G", "-W", "-p", key, "-s", secret)
        run("minisign", "-S", *request.param, "-s", secret, "-m", path)
        return path, key, tmp_path / "m.fatm.minisig"

    return copy_and_sign


@pytest.fixture
def signed(sign, pack, example):
    return sign(pack(example / "model.txt", "--variants", "x86-64", "--iterations", 1))


@pytest.fixture(scope="module")
def tiny(pack, tmp_path_factory):
    """About the smallest archive that there is, as each of its bits costs a check."""
    source = tmp_path_factory.mktemp("tiny") / "twice.mlir"
    source.write_text(
        "func.func @main(%x: tensor<i32>) -> tensor<i32> {\n"
        "  %0 = stablehlo.add %x, %x : tensor<i32>\n"
        "  return %0 : tensor<i32>\n}\n"
    )
    return pack(source, "--variants", "x86-64")


def flips(data):
    for bit in range(8 * len(data)):
        yield data[: bit // 8] + bytes([data[bit // 8] ^ 1 << bit % 8]) + data[bit // 8 + 1 :]


def leaves_the_signature_as_it_was(seal, bit):
    """The untrusted comment, a line's end, or base64 that decodes to the same bytes."""
    is_slash = seal[bit // 8] == ord("/") and bit % 8 == 7  # libsodium may read it as "/" still
    return bit // 8 < seal.index(b"\n") or seal[bit // 8] == ord("\n") or is_slash


def test_every_command_checks(cli, signed, example, tmp_path):
    path, key, signature = signed
    key.write_bytes(b"\xef\xbb\xbf" + key.read_bytes().replace(b"\n", b"\r\n\r\n"))
    digest = hashlib.sha256(path.read_bytes()).hexdigest().upper()
    rows = example / "rows.npy"
    commands = [("predict", path, rows), ("run", path, rows, "-o", tmp_path), ("verify", path)]
    commands.append(("bench", path, "--seconds", 0.01))
    for command in commands:
        cli(*command, "--sha256", digest, "--public-key", key)
    assert fatmodel.load(path, sha256=digest, public_key=key).variant == "x86-64"
    cli("verify", path, "--sha256", "", status=2)
    cli("verify", path, "--sha256", digest, "--shared", status=2)
    with pytest.raises(ValueError, match="shared"):
        fatmodel.load(path, sha256=digest, shared=True)
    path.write_bytes(path.read_bytes()[:-1] + b"x")
    for command in commands:
        assert "its SHA-256 is" in cli(*command, "--sha256", digest, status=1).stderr
        assert "does not match" in cli(*command, "--public-key", key, status=1).stderr
    for option in {"sha256": digest}, {"sha256": ""}, {"public_key": key}:
        with pytest.raises(fatmodel.ArchiveError):
            fatmodel.load(path, **option)
    signature.write_text(signature.read_text().replace("\ntrusted comment: ", "\n"))
    assert "not a minisign" in cli("verify", path, "--public-key", key, status=1).stderr
    with pytest.raises(fatmodel.ArchiveError, match="around a trusted comment"):
        fatmodel.load(path, public_key=key)
    signature.unlink()
    assert "m.fatm.minisig" in cli("verify", path, "--public-key", key, status=1).stderr
    with pytest.raises(fatmodel.ArchiveError, match=r"cannot read the signature .*No such file"):
        fatmodel.load(path, public_key=key)


def test_a_build_without_libsodium_refuses(qemu, archive):
    assert "no libsodium" in qemu("max")("verify", archive, "--sha256", "0" * 64, status=1).stderr


def test_flipped_bits_and_the_c_recipe(run, root, build, sign, tiny, tmp_path):
    path, key, signature = sign(tiny)
    recipe = re.search(r"```c\n(.*?)```", (root / "docs/trust.md").read_text(), re.S)[1]
    (tmp_path / "recipe.c").write_text(recipe)
    run(
        *("cc", "-shared", "-fPIC", "-Wall", "-Werror", tmp_path / "recipe.c"),
        *(f"-I{root}/include", f"-I{root}/dispatch/trust", root / "dispatch/trust/minisign.c"),
        *(build / "libfatmodel.a", "-lsodium", "-o", tmp_path / "recipe.so"),
    )
    open_signed = ctypes.CDLL(tmp_path / "recipe.so").open_signed
    open_signed.restype = ctypes.c_void_p
    data, seal, public = path.read_bytes(), signature.read_bytes(), key.read_bytes()

    def opens(archive, text):
        texts = map(ctypes.create_string_buffer, (public, text))
        return bool(open_signed(archive, ctypes.c_size_t(len(archive)), *texts))

    assert opens(data, seal)
    assert not any(opens(bad, seal) for bad in flips(data))
    for bit, bad in enumerate(flips(seal)):
        assert not opens(data, bad) or leaves_the_signature_as_it_was(seal, bit)


def test_flipped_bits_of_the_signature_in_python(sign, tiny):
    path, key, signature = sign(tiny)
    seal = signature.read_bytes()
    for bit, bad in enumerate(flips(seal)):
        signature.write_bytes(bad)
        with contextlib.suppress(fatmodel.ArchiveError):
            fatmodel.load(path, public_key=key)
            assert leaves_the_signature_as_it_was(seal, bit), bad


def test_a_file_rewritten_during_loading(cli, signed, archive, example):
    """The key is a pipe, which is opened after the archive is read and before it is loaded."""
    path, key, _ = signed
    data, pipe, rows = path.read_bytes(), key.with_name("pipe"), example / "rows.npy"
    want = cli("predict", path, rows).stdout
    os.mkfifo(pipe)

    def swap():
        with pipe.open("wb") as file:
            path.write_bytes(archive.read_bytes())
            file.write(key.read_bytes())

    threading.Thread(target=swap, daemon=True).start()
    assert cli("predict", path, rows, "--public-key", pipe).stdout == want
    assert cli("predict", path, rows).stdout != want
    path.write_bytes(data)
    threading.Thread(target=swap, daemon=True).start()
    assert fatmodel.load(path, public_key=pipe).__reduce__()[1] == (data,)
