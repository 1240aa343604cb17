#!/bin/sh
# Installs HSSM, with NumPyro and ArviZ, for benchmarks/posterior.py. Needs uv.
set -eu
peers="${BOLDTRACE_PEERS:-$(dirname "$0")/../.peers}"
uv venv -q --allow-existing "$peers/hssm"
uv pip install -q --python "$peers/hssm/bin/python" hssm==0.3.0 'matplotlib<3.11'
