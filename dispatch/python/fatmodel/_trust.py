"""Checks an archive's bytes against a SHA-256, or a signature that minisign made."""

import hashlib
import os
from base64 import b64decode, b64encode
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from fatmodel._errors import ArchiveError, Error

StrPath = str | os.PathLike[str]
_TRUSTED = b"trusted comment: "


@cache
def _system_sodium() -> Any:
    from ctypes import CDLL, c_char_p, c_ulonglong
    from ctypes.util import find_library

    if not (name := find_library("sodium")) or (library := CDLL(name)).sodium_init() < 0:
        raise Error("public_key needs libsodium: run `pip install PyNaCl`, which brings it")
    library.crypto_sign_verify_detached.argtypes = c_char_p, c_char_p, c_ulonglong, c_char_p
    return library


def _is_signed(text: bytes, mark: bytes, key: bytes) -> bool:
    """Asks the libsodium inside PyNaCl, or else the system's."""
    try:
        signing, exceptions = import_module("nacl.signing"), import_module("nacl.exceptions")
    except ModuleNotFoundError:
        return not _system_sodium().crypto_sign_verify_detached(mark, text, len(text), key)
    try:
        signing.VerifyKey(key).verify(text, mark)
    except exceptions.BadSignatureError:
        return False
    return True


def _lines(path: StrPath) -> list[bytes]:
    lines = map(bytes.lstrip, Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines())
    return [line for line in lines if line and not line.startswith(b"untrusted comment:")]


def _decode(line: bytes) -> bytes:
    """b64decode alone passes over stray characters and unused bits, which the command refuses."""
    decoded = b64decode(line)
    if b64encode(decoded) != b"".join(line.split()):
        raise ValueError("a key or signature is not base64")
    return decoded


def _check_signature(data: bytes, path: str, public_key: StrPath) -> None:
    key_lines = _lines(public_key)
    try:
        signature_lines = _lines(f"{path}.minisig")
    except OSError as error:
        raise ArchiveError(f"cannot read the signature {path}.minisig: {error.strerror}") from None
    try:
        if len(key_lines) != 1:
            raise ValueError("the key file does not hold one public key")
        if len(signature_lines) != 3 or not signature_lines[1].startswith(_TRUSTED):
            raise ValueError("the signature is not two lines around a trusted comment")
        first, comment, last = signature_lines
        key = _decode(key_lines[0])
        seal, comment_seal = _decode(first), _decode(last)
        if (len(key), len(seal), len(comment_seal)) != (42, 74, 64):
            raise ValueError("a key or signature has the wrong length")
        if seal[:2] not in (b"Ed", b"ED"):
            raise ValueError("the signature is of an unknown form")
    except ValueError as error:
        raise ArchiveError(
            f"{public_key} and {path}.minisig are no minisign pair: {error}"
        ) from None
    if seal[2:10] != key[2:10]:
        raise ArchiveError(f"{path} was signed with another key than {public_key}")
    signed = data if seal[:2] == b"Ed" else hashlib.blake2b(data).digest()
    commented = seal[10:] + comment.removeprefix(_TRUSTED)
    for mark, text in (seal[10:], signed), (comment_seal, commented):
        if not _is_signed(text, mark, key[10:]):
            raise ArchiveError(f"{path} does not match its signature under {public_key}")


def checked_bytes(
    source: StrPath | bytes | bytearray | memoryview, sha256: str | None, key: StrPath | None
) -> bytes:
    """Reads the archive once, so that what was checked is what runs."""
    if isinstance(source, bytes | bytearray | memoryview):
        if key is not None:
            raise ArchiveError("public_key needs a path, beside which the signature lies")
        path, data = "the archive", bytes(source)
    else:
        path, data = os.fspath(source), Path(source).read_bytes()
    if sha256 is not None and (got := hashlib.sha256(data).hexdigest()) != sha256.strip().lower():
        raise ArchiveError(f"{path}: its SHA-256 is {got}, not {sha256!r}")
    if key is not None:
        _check_signature(data, path, key)
    return data
