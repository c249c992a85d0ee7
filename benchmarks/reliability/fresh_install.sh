#!/usr/bin/env bash
# Runs the installer, and then again, in a fresh Debian root. Needs root, and debootstrap.
# systemd cannot boot there, so each unit's own command is run as its user.
set -euo pipefail
source=$(cd "$(dirname "$0")/../.." && pwd)
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

debootstrap --variant=minbase bookworm "$root" >/dev/null
mkdir "$root/src" && git -C "$source" archive HEAD | tar -C "$root/src" -x
cp /etc/ssl/certs/ca-certificates.crt "$root/certificates.crt"
printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d" && chmod +x "$root/usr/sbin/policy-rc.d"

cat >"$root/steps.sh" <<'STEPS'
set -euo pipefail
mount -t proc proc /proc
state=/var/lib/hydrofix
as_service() { setpriv --reuid hydrofix --regid hydrofix --init-groups "$@"; }
time /src/deploy/install.sh fusion
hydrofix enroll $state/fusion --id h2,h1 --server 127.0.0.1 -o /root/bundle
/src/deploy/install.sh node /root/bundle --device 'My "USB" $card' --channels 2,1 --record 'sea audio'
cat /etc/hydrofix/node-h2.env
systemd-analyze verify --recursive-errors=no /etc/systemd/system/multi-user.target.wants/hydrofix-*
chronyd -p >/dev/null

as_service timeout 14 hydrofix fusion $state/fusion &
as_service timeout 12 hydrofix node $state/node-h2 --id h2,h1 --sim &
as_service hydrofix sim $state/fusion --duration 3 >/dev/null
as_service hydrofix doctor $state/node-h2
wait || true

before=$(find $state -type f -print0 | sort -z | xargs -0 sha256sum) first=$(readlink /opt/hydrofix/current)
time /src/deploy/install.sh fusion /root/bundle
[[ $(readlink /opt/hydrofix/current) == "$first" ]]
echo >>/src/README.md
/src/deploy/install.sh upgrade
[[ $(readlink /opt/hydrofix/current) != "$first" && -d $first ]]
[[ $(find $state -type f -print0 | sort -z | xargs -0 sha256sum) == "$before" ]]
echo "Installed, run again and upgraded, with $(as_service hydrofix export $state/fusion | wc -l) fixes kept."
STEPS
unshare --mount --pid --fork env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin PIP_CERT=/certificates.crt \
    chroot "$root" bash /steps.sh
