#!/usr/bin/env bash
# Runs a command with the lavapipe and the validation layer that ./dev installs from conda-forge.
# Exits with 77, which tests take as a skip, where they are missing.
set -euo pipefail

prefix=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/.deps/vulkan
if [[ ! -f $prefix/layer/validation.json ]]; then
  echo "SKIPPED: the tests on vulkan: a current lavapipe needs micromamba, mamba or conda"
  exit 77
fi
export KILN_DEVICE=vulkan VK_DRIVER_FILES=$prefix/share/vulkan/icd.d/lvp_icd.$HOSTTYPE.json
export VK_LAYER_PATH=$prefix/layer
# The layer needs a newer C++ library than the system's, and fails to load without a word.
export LD_PRELOAD=${LD_PRELOAD:+$LD_PRELOAD:}$prefix/lib/libstdc++.so.6
exec "$@"
