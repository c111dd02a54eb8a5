# shellcheck shell=bash
# What ./dev installs, and how. This is shell because a new system may have no Python.

deps=${root:?}/.deps
venv=$deps/lint
# shellcheck source=scripts/debian_root.sh
source "$root/scripts/debian_root.sh"

declare -A packages=(
  [build]="g++ cmake ninja-build ccache llvm-22-dev liblld-22-dev lld-22 zlib1g-dev libzstd-dev
           libxml2-dev libz3-dev libspdlog-dev libfmt-dev libcli11-dev libxxhash-dev catch2
           libmpfr-dev spirv-headers spirv-tools libvulkan-dev libvulkan-volk-dev
           libdlpack-dev nlohmann-json3-dev libcpu-features-dev"
  [test]="clang-22 clang-tidy-22 clang-tools-22 python3 python3-numpy libvulkan1
          mesa-vulkan-drivers pkgconf gdb parallel"
  [lint]="clang-format-22 clang-tidy-22 clang-tools-22 shellcheck git"
  [bench]="opencl-headers ocl-icd-opencl-dev python3 glslang-tools libvulkan1"
  [release]="libclang-rt-22-dev"
  [root]="debootstrap debian-archive-keyring dpkg-dev file git"
  [examples]="libpcre2-dev libpng-dev libmpich-dev mpich"
  [bundle]="binutils libvulkan1 patchelf python3"
  [arm]="g++-12-aarch64-linux-gnu qemu-user"
  [docs]="g++ clang-format-22 python3-clang-22"
  [python]="python3-dev"
  [venv]="python3 python3-venv ca-certificates"
)

say() { echo "dev: $*" >&2; }

fail() {
  say "$@"
  exit 1
}

in_ci() { [[ ${CI:-} == true ]]; }

as_root() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" "$@"
}

apt_get() { as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"; }

explain_missing_llvm() {
  local system
  system=$(sed -n 's/^PRETTY_NAME="\(.*\)"/\1/p' /etc/os-release)
  [[ $system == Debian*bookworm* ]] ||
    fail "apt has no LLVM 22 on $system, which is not Debian 12. Add a source of it, and try again."
  fail "apt has no LLVM 22. Debian 12 has it in the bookworm-security suite only." \
    "Turn that suite on in /etc/apt/sources.list or sources.list.d, and try again."
}

# Installs the missing packages of the named groups.
install_packages() {
  local group package wanted=() missing=()
  for group in "$@"; do
    for package in ${packages[$group]}; do
      [[ " ${wanted[*]} " == *" $package "* ]] || wanted+=("$package")
    done
  done
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    say "this system is not Debian, so nothing is installed. It needs its own of: ${wanted[*]}"
    return
  fi
  for package in "${wanted[@]}"; do
    [[ $(dpkg-query -Wf ' ${db:Status-Status}' "$package" 2>/dev/null) == *' installed'* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  ((EUID == 0)) || command -v sudo >/dev/null ||
    fail "packages are missing, and there is no sudo. As root, run:" \
      "apt-get update && apt-get install ${missing[*]}"
  say "installing ${missing[*]}"
  apt_get update || say "apt-get update failed; trying with the lists that are there."
  if [[ ${missing[*]} == *-22* && -z $(apt-cache madison llvm-22-dev) ]]; then
    explain_missing_llvm
  fi
  apt_get install -y --no-install-recommends "${missing[@]}" >/dev/null ||
    fail "apt-get could not install ${missing[*]}."
}

# Makes a virtual environment that holds what a requirements file names, unless it is there.
install_venv() {
  local folder=$1 requirements=$2 python=python3
  if cmp -s "$requirements" "$folder/requirements.txt" && [[ -x $folder/bin/python ]]; then
    return
  fi
  install_packages venv
  [[ ! -x /usr/bin/python3 ]] || python=/usr/bin/python3
  say "installing $(grep -v '^#' "$requirements" | xargs) into $folder"
  "$python" -m venv --clear "$folder"
  "$folder/bin/python" -m pip install --quiet --requirement "$requirements" ||
    fail "pip could not install what $requirements names."
  cp "$requirements" "$folder/requirements.txt"
}

# CMake builds the Python package for this environment, which has nanobind.
install_test_modules() {
  install_packages python
  install_venv "$deps/test" "$root/scripts/requirements-test.txt"
}

install_python_tools() { install_venv "$venv" "$root/scripts/requirements-lint.txt"; }

conda_client() { command -v micromamba mamba conda | head -n 1 || true; }

# Debian's lavapipe cuts loops short, and its validation layer does not follow timeline semaphores.
# scripts/on_lavapipe.sh runs a command on these.
install_lavapipe() {
  local prefix=$deps/vulkan tool layer=libVkLayer_khronos_validation.so
  [[ ! -f $prefix/layer/validation.json ]] || return 0
  tool=$(conda_client)
  [[ -n $tool ]] || return 0
  say "installing lavapipe and the Khronos validation layer into $prefix"
  if ! "$tool" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    'mesa-lavapipe=26.2' 'vulkan-validation-layers=1.4.341' >&2; then
    say "$tool could not install them."
    return
  fi
  # With a bare name in the manifest, the system's own layer would be loaded.
  mkdir -p "$prefix/layer"
  sed "s|\"$layer|\"$prefix/lib/$layer|" "$prefix"/share/vulkan/explicit_layer.d/*validation.json \
    >"$prefix/layer/validation.json"
}

# download_backports FOLDER MIRROR PACKAGE...: through an apt state of its own in that folder, so
# that the system gains no source and no package.
download_backports() {
  local folder=$1 mirror=$2 names=("${@:3}")
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder" -o APT::Sandbox::User=root)
  mkdir -p "$folder/lists/partial"
  echo "deb $mirror bookworm-backports main" >"$folder/sources.list"
  "${apt[@]}" update && (cd "$folder" && "${apt[@]}" download "${names[@]/%//bookworm-backports}")
}

# A real GPU driver's compiler, and the library that pretends a card to it. Debian 12 has that in
# its backports only. scripts/on_radv.sh runs a command on them.
install_radv() {
  local prefix=$deps/radv work=$deps/radv-unpacked mirror package
  [[ ! -f $prefix/radeon.json ]] && command -v dpkg-deb >/dev/null || return 0
  [[ -n $(mirror_of Debian) ]] || apt_get update || true
  mirror=$(mirror_of Debian)
  [[ -n $mirror ]] || return 0
  say "installing RADV from bookworm-backports into $prefix"
  rm -rf "$work"
  if ! download_backports "$work" "$mirror" mesa-vulkan-drivers mesa-drm-shim libdrm2 \
    libdrm-amdgpu1 >&2; then
    say "apt-get could not download it."
    return
  fi
  for package in "$work"/*.deb; do
    dpkg-deb --extract "$package" "$work"
  done
  mkdir -p "$prefix"
  mv "$work"/usr/lib/*/{libvulkan_radeon.so,libamdgpu_noop_drm_shim.so,libdrm*} "$prefix"
  sed -E 's|"[^"]*(libvulkan_radeon.so)"|"./\1"|' "$work"/usr/share/vulkan/icd.d/radeon_icd*.json \
    >"$prefix/radeon.json"
  rm -rf "$work"
}

# install_arm_libraries NAME PACKAGE...: unpacks Debian's arm64 builds into .deps/arm64, through an apt
# state of its own, so that dpkg gains no architecture. NAME marks the set as done.
install_arm_libraries() {
  local prefix=$deps/arm64 work=$deps/arm64-packages package link
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o APT::Sandbox::User=root)
  [[ ! -f $prefix/$1.done && $HOSTTYPE == x86_64 ]] && command -v dpkg-deb >/dev/null || return 0
  install_packages arm
  say "installing ${*:2} for arm64 into $prefix"
  mkdir -p "$work/lists/partial" "$prefix"
  if ! { "${apt[@]}" update && (cd "$work" && "${apt[@]}" download "${@:2}"); } >&2; then
    say "apt-get could not download them."
    return
  fi
  for package in "$work"/*.deb; do
    dpkg-deb --extract "$package" "$prefix"
  done
  # An absolute link would lead to this machine's own file.
  find "$prefix" -lname '/*' -print0 | while IFS= read -rd '' link; do
    ln -sfnr "$prefix$(readlink "$link")" "$link"
  done
  rm -rf "$work"
  touch "$prefix/$1.done"
}

install_arm_runtime() {
  install_arm_libraries runtime libfmt-dev libfmt9 libspdlog-dev libspdlog1.10 libcli11-dev \
    libxxhash-dev libdlpack-dev nlohmann-json3-dev libcpu-features-dev
}

install_arm_compiler() {
  install_arm_runtime
  install_arm_libraries compiler llvm-22{,-dev,-linker-tools,-runtime,-tools} libllvm22 liblld-22{,-dev} \
    zlib1g{,-dev} libzstd{1,-dev} libxml2{,-dev} libz3-{4,dev} libffi{8,-dev} libtinfo6 libncurses-dev \
    libicu72 liblzma5 spirv-{headers,tools} libvulkan{1,-dev,-volk-dev} catch2 libmpfr{6,-dev} \
    libgmp{10,-dev} libpcre2-{8-0,dev}
  # LLVM's package names Z3 by its installed path.
  sed -i "s|;/usr/lib/aarch64|;$deps/arm64/usr/lib/aarch64|" \
    "$deps/arm64/usr/lib/llvm-22/lib/cmake/llvm/LLVMExports.cmake"
}

# install_conda_package NAME PROOF SPEC: by itself into .deps/NAME, unless PROOF is there.
install_conda_package() {
  local prefix=$deps/$1 tool
  [[ ! -e $prefix/$2 ]] || return 0
  tool=$(conda_client)
  [[ -n $tool ]] || return 0
  say "installing $3 into $prefix"
  "$tool" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    --no-deps "$3" >&2 || say "$tool could not install it."
}

# The emulator is calibrated on kernels from CUTLASS's headers, and nvdisasm shows the matmul's SASS.
install_nvidia_extras() {
  install_conda_package cutlass include/cute 'cutlass=4.3.5'
  install_conda_package nvdisasm bin/nvdisasm 'cuda-nvdisasm=13.2.51'
}

have_cuda_tools() { command -v ptxas >/dev/null && command -v nvcc >/dev/null; }

# Puts ptxas and nvcc on PATH where they exist. Only CI installs them.
find_cuda_tools() {
  have_cuda_tools || PATH=$PATH:/usr/local/cuda/bin
  if ! have_cuda_tools && in_ci; then
    install_venv "$deps/cuda" "$root/scripts/requirements-cuda.txt"
  fi
  local installed=("$deps"/cuda/lib/python3*/site-packages/nvidia/cu13/bin)
  have_cuda_tools || PATH=${installed[0]}:$PATH
  have_cuda_tools || ! in_ci || fail "CI needs ptxas and nvcc, and they could not be installed."
}
