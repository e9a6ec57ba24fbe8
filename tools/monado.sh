#!/bin/sh
# Runs tools/headset.py where Monado is not packaged, in a Debian 13 that it builds in ROOT (about
# 2 GB). It needs root and debootstrap. The pictures go to OUT.
#
#     sudo sh tools/monado.sh ROOT OUT
set -eu
[ $# = 2 ] || { echo "usage: $0 ROOT OUT" >&2; exit 2; }
mkdir -p "$1" "$2"
root=$(realpath "$1") out=$(realpath "$2")
[ "$root" != / ] || { echo "ROOT is a folder for a system of its own" >&2; exit 2; }
cd "$(dirname "$0")/.."

[ -x "$root/usr/bin/apt-get" ] || debootstrap --variant=minbase trixie "$root"
DEBIAN_FRONTEND=noninteractive chroot "$root" apt-get install -y -qq --no-install-recommends \
    monado-service libopenxr1-monado mesa-vulkan-drivers libgl1 libegl1 libgl1-mesa-dri \
    xvfb iproute2 python3-venv fonts-dejavu-core libxcursor1 libxinerama1 libxi6 libxrandr2

rm -rf "$root/oris"
mkdir -p "$root/oris" "$root/out"
git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$root/oris"
cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs"  # So pip there trusts what ours does.
[ -d "$root/venv" ] || chroot "$root" /usr/bin/python3 -m venv /venv
chroot "$root" /venv/bin/pip install -q -c /oris/constraints.txt '/oris[xr]'

# It runs with a network of its own, since Monado's remote driver listens on every address.
exec unshare --mount --net sh -ec '
    mount -t proc proc "$1/proc"; mount --rbind /dev "$1/dev"; mount --bind "$2" "$1/out"
    chroot "$1" ip link set lo up
    exec chroot "$1" /venv/bin/python /oris/tools/headset.py /out' - "$root" "$out"
