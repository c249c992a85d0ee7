#!/usr/bin/env bash
# An aarch64 node under qemu against this machine's fusion center. It says nothing about speed.
# Needs root, debootstrap and qemu-user-static, and `make test` to have set up .venv.
set -euo pipefail
source=$(cd "$(dirname "$0")/../.." && pwd)
bin=${BIN:-$source/.venv/bin}
version=$(<"$source/.python-version")
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$work"' EXIT
cd "$work"

# Unpacked only, so that nothing foreign has to run until the node does.
debootstrap --arch=arm64 --variant=minbase --download-only --include="python$version,libstdc++6,libsndfile1" \
    sid debs >/dev/null
for package in debs/var/cache/apt/archives/*.deb; do dpkg-deb -x "$package" root; done
ln -s usr/lib root/lib
git -C "$source" archive --prefix=copy/ HEAD | tar -x
"$bin/pip" wheel --quiet --no-deps ./copy
"$bin/pip" install --quiet --no-compile --target packages --python-version "$version" --only-binary :all: \
    --platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 --platform manylinux_2_26_aarch64 \
    --platform manylinux2014_aarch64 hydrofix-*.whl
on_arm() { PYTHONPATH=$work/packages qemu-aarch64-static -cpu cortex-a72 -L root "root/usr/bin/python$version" "$@"; }
on_arm -c 'import platform; print("The node runs on", platform.machine())'

"$bin/python" -c 'from pathlib import Path
from hydrofix.cli.demo_network import site_on_free_ports
site_on_free_ports(Path("site"), "harbour")'
"$bin/hydrofix" sim site --render audio --duration 20 --rate 16000 --seed 5
"$bin/hydrofix" enroll site --id h5 --server 127.0.0.1 -o bundle
"$bin/hydrofix" fusion site &
start=$(($(date +%s) + 45))
"$bin/hydrofix" node site --id h1,h2,h3,h4,h6,h7,h8,h9,h10 --file audio --start $start 2>/dev/null &
on_arm -m hydrofix node bundle --id h5 --file audio --start $start
sleep 2

"$bin/python" - <<PYTHON
from pathlib import Path

import numpy as np

import hydrofix
from hydrofix.fusion_center.history import History

site = hydrofix.load_site("site")
live = [fix for fix in History(Path("site/hydrofix.sqlite")).fixes(($start + 0.5, $start + 20.5))]
stored = [fix for fix in hydrofix.track(site, "site/hydrofix.sqlite") if fix.position_m]
native = list(hydrofix.track(site, "audio"))
apart_m = np.abs(np.subtract([f.position_m for f in stored], [f.position_m for f in native])).max()
print(f"{sum(fix.nodes == 10 for fix in live)} of {len(live)} live fixes used it.")
print(f"Its stored frames give fixes within {apart_m:.3f} m of an all-x86 run.")
assert apart_m < 0.1
PYTHON
