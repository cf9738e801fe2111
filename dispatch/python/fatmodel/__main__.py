"""The `fatmodel` command, which is a C program inside the package."""

import os
import signal
import subprocess
import sys

from fatmodel._pack import NO_PACKER, ORIGIN, PACKER, PROGRAMS


def main() -> None:
    if sys.argv[1:2] in (["pack"], ["export"]) and not PACKER.exists():
        sys.exit(f"fatmodel: {NO_PACKER}")
    if sys.platform == "win32":
        # There execv would return to the shell at once. Ctrl-C reaches the program by itself.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call([PROGRAMS / "fatmodel.exe", *sys.argv[1:]]))
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    command = str(PROGRAMS / "fatmodel")
    os.execve(command, [command, *sys.argv[1:]], os.environ | ORIGIN)


if __name__ == "__main__":
    main()
