#!/bin/sh
# Make .venv and install the project into it. Usage: install.sh PYTHON
set -eu
python=${1:-python3}
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
    echo "autoresearch needs Python 3.11 or newer. Name one, as in: make run PYTHON=python3.12" >&2
    exit 2
}
[ -x .venv/bin/python ] || "$python" -m venv .venv
.venv/bin/python -m pip --version >/dev/null 2>&1 || .venv/bin/python -m ensurepip
pip=".venv/bin/python -m pip --disable-pip-version-check"

# On Linux, the default torch brings gigabytes of CUDA libraries. Without a GPU, take the CPU build if it is in reach.
if [ "$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1 && ! $pip show -q torch 2>/dev/null; then
    $pip install -q --no-deps --retries 0 --timeout 15 -c constraints.txt torch \
        --index-url https://download.pytorch.org/whl/cpu 2>/dev/null ||
        $pip install -q --no-deps -c constraints.txt torch || true
fi
$pip install -e '.[dev]'
