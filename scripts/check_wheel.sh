#!/usr/bin/env bash
# Installs the last commit's Python package from its wheel and from its git URL, each into a fresh
# virtual environment outside the checkout, and passes NumPy's and PyTorch's arrays through it.
#
# The environments see the library suite's NumPy and PyTorch. Both builds have the default preset's
# compiler and flags, so ccache serves them from build/.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
PYTHONPATH=$repository/bench python3 -B -c 'from library_suite import *
install_from_conda(PREFIX, COMMON_PACKAGES + PACKAGES, MARKER)'
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export CC=cc CXX=c++ KILN_CACHE_DIR=$work/cache
unset PYTHONPATH LD_LIBRARY_PATH
options=(--no-cache-dir --config-settings cmake.define.KILN_WERROR=ON)

git clone --quiet "$repository" clone
cp clone/tests/python/{kernels.cpp,check_installed.py} clone/examples/saxpy.cpp .
for name in from-wheel from-git; do
  "$repository/.deps/library-peers/bin/python" -m venv --system-site-packages "$name"
done

(cd clone && ../from-wheel/bin/pip wheel "${options[@]}" --wheel-dir .. .)
rm -rf clone
du -h kiln-*.whl
from-wheel/bin/pip install --no-index kiln-*.whl
from-wheel/bin/python check_installed.py

from-git/bin/pip install "${options[@]}" "git+file://$repository@$(git -C "$repository" rev-parse HEAD)"
from-git/bin/python check_installed.py
