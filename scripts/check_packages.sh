#!/usr/bin/env bash
# Packs build/, and uses the tarball and then the .deb in a fresh root that has no LLVM.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/debian_root.sh
source scripts/debian_root.sh

make_root
cpack --config build/CPackConfig.cmake -B "$jail/root/packages"
cp -R tests/packages/found examples/saxpy.cpp examples/saxpy.c "$jail/root"
in_root <<'END'
cd /root
export DEBIAN_FRONTEND=noninteractive
apt-get -qq update
apt-get -qq install --no-install-recommends g++ cmake make pkgconf >/dev/null
cp saxpy.cpp found

# use KILN FOLDER [CMAKE OPTION]
use() {
  cmake -S found -B "$2" "${@:3}" >/dev/null
  cmake --build "$2" >/dev/null
  "$2/saxpy" | grep -F '12 24 36 (right)'
  "$1" dump saxpy.cpp --emit ptx | grep -F '.entry kiln_saxpy'
  "$1" build saxpy.cpp --target cpu,sm_75,gfx942,vulkan -o "$2/saxpy.kbin"
  cc saxpy.c $("$1" flags --runtime) -o "$2/from_c"
  "$2/from_c" "$2/saxpy.kbin" | grep -F '12 24 36'
}

test -z "$(ldconfig -p | grep -E 'LLVM|libfmt|libspdlog')"
tar -xf packages/kiln-*.tar.gz
mv kiln-*-linux-"$(uname -m)" 'a moved tree'
use '/root/a moved tree/bin/kiln' tarball '-Dkiln_ROOT=/root/a moved tree'
test -s 'a moved tree/share/doc/kiln/notices/llvm-22-dev.txt'
rm -r 'a moved tree'

apt-get -qq install --no-install-recommends ./packages/kiln_*.deb >/dev/null
use kiln deb
g++ saxpy.cpp $(pkg-config --cflags --libs kiln) -o deb/by_pkg_config
deb/by_pkg_config
test -s /usr/share/doc/kiln/notices/llvm-22-dev.txt
test -z "$(ldconfig -p | grep LLVM)"
dpkg-query -Wf '${Depends}\n' kiln
ls -l packages/kiln* /usr/lib/libkiln*
END
