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
.venv/bin/python -m scripts.install_torch
.venv/bin/python -m pip --disable-pip-version-check install -e '.[dev]'
