#!/usr/bin/env bash
# Installs what a Debian or Ubuntu machine lacks to build, test or lint Stoker, and says what it installs.
# Usage: setup.sh BUILD_FOLDER build|test|sanitize|lint|advise
# The last installs nothing, and only says what a build lacks. WITH_PYTHON=OFF leaves out what the Python package needs.
set -euo pipefail

build=$1
purpose=$2
scripts=$(dirname "$0")
venv=$build/venv
# The library looks here, beside itself, for NVIDIA's wheels.
wheels=$build/lib/cuda

is_installed() { [[ $(dpkg-query -W -f='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

has_gpu() { [[ -e /dev/nvidiactl ]] || nvidia-smi -L &>/dev/null; }

has_nvrtc() {
  local folder places=${STOKER_CUDA_LIBRARY_PATH:-}:${LD_LIBRARY_PATH:-}:${CUDA_HOME:-}/lib64:/usr/local/cuda/lib64
  local IFS=:
  for folder in $places "$wheels"/nvidia/*/lib; do
    compgen -G "$folder/libnvrtc.so.1[23]" >/dev/null && return
  done
  /sbin/ldconfig -p | grep 'libnvrtc\.so\.1[23] ' >/dev/null
}

# Each argument is a package, or PACKAGE:PROGRAM if that program will do wherever it came from.
install_packages() {
  local wanted missing=()
  for wanted in "$@"; do
    [[ $wanted == *:* ]] && command -v "${wanted#*:}" >/dev/null && continue
    is_installed "${wanted%:*}" || missing+=("${wanted%:*}")
  done
  ((${#missing[@]})) || return 0

  local command="apt-get update -qq && apt-get install -y -qq --no-install-recommends ${missing[*]}"
  if ((EUID != 0)) || [[ $purpose == advise ]]; then
    printf "Some packages are missing. Run this, then try again:\n\n  sudo sh -c '%s'\n\n" "$command" >&2
    exit 1
  fi
  echo "Installing Debian packages: ${missing[*]}"
  DEBIAN_FRONTEND=noninteractive sh -c "$command"
}

pip_install() {
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check "$@"
}

# The first argument is a file of requirements, and the rest are pip's options.
install_requirements() {
  cmp -s "$scripts/$1" "$venv/$1" && return
  echo "Installing into $venv: $(sed 's/#.*//' "$scripts/$1" | xargs)"
  pip_install -r "$scripts/$1" "${@:2}"
  cp "$scripts/$1" "$venv"
}

# CUDA 12's libraries work with more drivers than 13's. With no GPU, only the tests need one: they compile kernels.
nvidia=()
if [[ $purpose != advise ]] && ! has_nvrtc; then
  if has_gpu; then
    nvidia=('nvidia-cuda-nvrtc-cu12>=12.8' 'nvidia-cublas-cu12>=12.8' 'nvidia-cudnn-cu12>=9,<10')
  elif [[ $purpose == test || $purpose == sanitize ]]; then
    nvidia=('nvidia-cuda-nvrtc-cu12>=12.8')
  fi
fi

packages=(g++:g++ cmake:cmake ninja-build:ninja pkg-config:pkg-config flatbuffers-compiler libcli11-dev
  libflatbuffers-dev libfmt-dev libprotozero-dev libxxhash-dev libzip-dev nlohmann-json3-dev)
[[ $purpose == build || $purpose == advise ]] || packages+=(libgmock-dev libgtest-dev)
# For the test of the report's page. Ubuntu has only a snap of it, so there that test is skipped.
[[ $purpose != test ]] || ! grep -qsx ID=debian /etc/os-release || packages+=(chromium:chromium)
# Versions of clang-format disagree, and clang-tidy before 16 cannot read the standard ranges.
[[ $purpose != lint ]] || packages+=(clang-format-14 clang-tidy-16 libomp-16-dev)
[[ $purpose != sanitize ]] || packages+=(clang-16 libclang-rt-16-dev libomp-16-dev llvm-16)
[[ $purpose == advise || ($purpose == build && ${WITH_PYTHON:-ON} == OFF && ${#nvidia[@]} == 0) ]] ||
  packages+=(python3-dev python3-venv)

if command -v dpkg-query >/dev/null; then
  install_packages "${packages[@]}"
else
  echo "This is not Debian or Ubuntu, so see to the equivalents of these yourself: ${packages[*]%:*}"
fi
[[ $purpose != advise ]] || exit 0
[[ ${WITH_PYTHON:-ON} == OFF ]] || install_requirements build-requirements.txt
if [[ $purpose != build ]]; then
  install_requirements requirements.txt
  install_requirements client-requirements.txt --no-deps
fi
if ((${#nvidia[@]})); then
  echo "Installing NVIDIA's wheels into $wheels: ${nvidia[*]}"
  pip_install --upgrade --target "$wheels" "${nvidia[@]}"
fi
