#!/bin/sh
# Make .venv and install the project into it. Usage: install.sh PYTHON REQUIREMENT
set -eu
python=$1
log=.venv/install.log
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
    echo "autoresearch needs Python 3.11 or newer. Name one, as in: make run PYTHON=python3.12" >&2
    exit 2
}
echo "Installing into .venv, which takes a few minutes the first time."
[ -x .venv/bin/python ] || "$python" -m venv .venv
.venv/bin/python -m pip --version >/dev/null 2>&1 || .venv/bin/python -m ensurepip >/dev/null
.venv/bin/python -m scripts.install_torch
echo "Installing the other packages. Their log is $log."
.venv/bin/python -m pip --disable-pip-version-check install -e "$2" >"$log" 2>&1 || {
    tail -n 20 "$log" >&2
    echo "The install failed. Check the disk and the network, and run this again." >&2
    exit 1
}
echo "Installed."
