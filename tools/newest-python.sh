#!/bin/sh
# Installs oris as a user would, on conda-forge's newest Python and with the newest packages, and
# runs tools/smoke.py there. It needs micromamba. The picture and the video go to OUT. A VERSION
# such as 3.13 chooses another Python.
#
#     sh tools/newest-python.sh OUT [VERSION]
set -eu
[ $# = 1 ] || [ $# = 2 ] || { echo "usage: $0 OUT [VERSION]" >&2; exit 2; }
command -v micromamba >/dev/null || { echo "$0 needs micromamba on the PATH" >&2; exit 1; }
project=$(dirname "$0")/..
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM

micromamba create -q -y -p "$work/python" --override-channels -c conda-forge "python${2:+=$2}" pip
"$work/python/bin/python" -m venv "$work/venv"

# pip builds in the folder that it is given, and the checkout's own build must stay as it is.
mkdir "$work/source"
tar -c -C "$project" --exclude='./.*' --exclude=./build --exclude='*.egg-info' . |
    tar -x -C "$work/source"
"$work/venv/bin/python" -m pip install -q "$work/source"

"$work/venv/bin/python" -P "$project/tools/smoke.py" "$1"
