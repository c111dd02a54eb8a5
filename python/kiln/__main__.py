"""The `kiln` command, which the package carries."""

import os
import sys
from pathlib import Path

from kiln import _core


def main() -> None:
    command = Path(_core.library_path()).parents[1] / "bin/kiln"
    os.execv(command, [str(command), *sys.argv[1:]])


if __name__ == "__main__":
    main()
