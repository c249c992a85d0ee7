#!/usr/bin/env bash
# Takes Debian or 64-bit Raspberry Pi OS to a running fusion center or node. Run it again to upgrade.
set -euo pipefail
umask 022

USAGE="usage: sudo $0 fusion [SITE] [--clock ntp|gps|keep]
       sudo $0 node BUNDLE --device NAME [--clock ntp|gps|keep] [options of hydrofix node]
       sudo $0 upgrade"
DEPLOY=$(cd "$(dirname "$0")" && pwd)
SOURCE=$(dirname "$DEPLOY")
PROGRAM=/opt/hydrofix
PYTHONS=/opt/hydrofix-python
STATE=/var/lib/hydrofix

say() { echo "$*" >&2; }
fail() { say "$*"; exit 2; }

read_arguments() {
    role=${1:-} folder="" device="" clock="" node_options=()
    shift || true
    if [[ ${1:--} != -* ]]; then folder=$1; shift; fi
    while (($#)); do
        case $1 in
            --device | --clock) (($# > 1)) || fail "$1 needs a value."; printf -v "${1#--}" %s "$2"; shift ;;
            --device=*) device=${1#*=} ;;
            --clock=*) clock=${1#*=} ;;
            *) node_options+=("$1") ;;
        esac
        shift
    done
    [[ $role =~ ^(fusion|node|upgrade)$ && $clock =~ ^(ntp|gps|keep|)$ ]] || fail "$USAGE"
    if [[ $role == node ]]; then
        [[ $folder && $device ]] || fail "$USAGE"
        [[ -f $folder/ids ]] || fail "$folder is no bundle. Make one with \`hydrofix enroll\`."
    else
        [[ -z $device && ${#node_options[@]} == 0 ]] || fail "$USAGE"
        [[ -z $folder || -f $folder/site.toml ]] || fail "$folder holds no site.toml."
    fi
    ((EUID == 0)) || fail "Run this with sudo."
    [[ $(dpkg --print-architecture) =~ ^(amd64|arm64)$ ]] || fail "hydrofix needs a 64-bit system."
    [[ $clock != gps || -e /dev/pps0 ]] ||
        fail "There is no /dev/pps0. Add dtoverlay=pps-gpio,gpiopin=18 to /boot/firmware/config.txt, and reboot."
    [[ $clock != gps ]] || { [[ -e /dev/serial0 ]] && ! grep -Eq 'console=(serial0|ttyAMA0|ttyS0)' /proc/cmdline; } ||
        fail "The GPS needs /dev/serial0 to itself. In raspi-config, turn the serial port on and its login shell off."
}

install_packages() {
    local packages=(python3-venv libportaudio2 alsa-utils ca-certificates systemd)
    [[ $clock == keep || $role == upgrade ]] || packages+=(chrony)
    [[ $clock != gps ]] || packages+=(gpsd)
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}" >/dev/null
    id hydrofix &>/dev/null || useradd --system --home-dir $STATE --shell /usr/sbin/nologin hydrofix
    install -d -o hydrofix -g hydrofix -m 700 $STATE
}

# Debian's own is often too old, and the services cannot read one in a home folder.
install_python() {
    local version tools
    version=$(<"$SOURCE/.python-version")
    python=$(PATH=/usr/bin:/usr/local/bin:$PYTHONS/bin command -v "python$version") && return
    say "Installing Python $version in $PYTHONS"
    python=$PYTHONS/bin/python$version tools=$PYTHONS/tools
    /usr/bin/python3 -m venv --clear $tools
    $tools/bin/pip install --quiet --no-cache-dir --disable-pip-version-check uv
    UV_PYTHON_BIN_DIR=$PYTHONS/bin $tools/bin/uv --quiet --no-cache --no-config \
        python install --compile-bytecode --install-dir $PYTHONS "$version" ||
        fail "Python $version could not be fetched. Try again, or install it as /usr/local/bin/python$version."
    rm -r $tools
}

switch_to() { ln -sfn "$1" $PROGRAM/next && mv -T $PROGRAM/next $PROGRAM/current; }

drop_old_releases() {
    local current
    current=$(readlink $PROGRAM/current)
    [[ $current == "$previous" ]] ||
        find $PROGRAM -mindepth 1 -maxdepth 1 -type d ! -path "$current" ! -path "${previous:-none}" -exec rm -r {} +
}

# Each release has a folder of its own, so an upgrade that fails leaves the old one running.
install_program() {
    local copy release
    copy=$(mktemp -d)
    tar -C "$SOURCE" -c --exclude=__pycache__ --exclude='*.egg-info' \
        pyproject.toml README.md src core node fusion_center sim_bridge models | tar -C "$copy" -x
    release=$PROGRAM/$(cd "$copy" && find . -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum | cut -c1-12)
    if [[ ! -e $release/complete ]]; then
        say "Installing hydrofix in $release"
        "$(realpath "$python")" -m venv --clear "$release"
        "$release/bin/pip" install --quiet --no-cache-dir --disable-pip-version-check "$copy"
        "$release/bin/python" -P -c 'import hydrofix.node.daemon, hydrofix.fusion_center.daemon'
        sync -f "$release" && touch "$release/complete"
    fi
    rm -r "$copy"
    previous=$(readlink $PROGRAM/current || true)
    switch_to "$release"
    ln -sf $PROGRAM/current/bin/hydrofix /usr/local/bin/hydrofix
    install -m 644 "$DEPLOY"/systemd/*.service /etc/systemd/system/
    install -m 644 "$DEPLOY/systemd/journald@hydrofix.conf" /etc/systemd/
}

# Unless --clock says otherwise, a set-up that an earlier run made is kept.
set_up_clock() {
    local config=/etc/chrony/chrony.conf
    if [[ $clock == keep || $role == upgrade ]] || { [[ -z $clock ]] && grep -q hydrofix $config; }; then return; fi
    grep -q hydrofix $config || cp $config $config.before-hydrofix
    install -m 644 "$DEPLOY/chrony/${clock:-ntp}.conf" $config
    services+=(chrony)
    if [[ $clock == gps ]]; then
        sed -i 's|^DEVICES=""|DEVICES="/dev/serial0"|; s|^GPSD_OPTIONS=""|GPSD_OPTIONS="-n"|' /etc/default/gpsd
        systemctl --quiet enable gpsd
        services+=(gpsd)
    fi
}

# The installed site gathers data, revoked keys and calibrations, so it is never overwritten.
set_up_fusion() {
    site=$STATE/fusion
    if [[ ! -e $site ]]; then
        rm -rf $site.new
        if [[ $folder ]]; then cp -rH "$folder" $site.new; fi
        hydrofix init $site.new 2>/dev/null || hydrofix init $site.new
        chown -R hydrofix: $site.new && mv $site.new $site
    elif [[ $folder ]]; then
        say "The site in $site is kept as it is. Change it there, and restart hydrofix-fusion."
    fi
    unit=hydrofix-fusion
}

# As systemd reads a value in double quotes.
quoted() { printf '"%s"' "$(printf %s "$1" | sed 's/[\\"$`]/\\&/g')"; }

set_up_node() {
    local ids option words=""
    ids=$(tr -d '[:space:]' <"$folder/ids")
    site=$STATE/node-${ids%%,*} unit=hydrofix-node@$(systemd-escape "${ids%%,*}")
    usermod --append --groups audio hydrofix
    mkdir -p "$site" /etc/hydrofix
    cp -r "$folder/." "$site"
    chown -R hydrofix: "$site"
    for option in "${node_options[@]}"; do words+=" $(quoted "$option")"; done
    printf 'IDS=%s\nDEVICE=%s\nOPTIONS=%s\n' "$(quoted "$ids")" "$(quoted "$device")" "$(quoted "${words# }")" \
        >"/etc/hydrofix/node-${ids%%,*}.env"
}

start_services() {
    [[ -z $unit ]] || systemctl --quiet enable "$unit"
    if [[ ! -d /run/systemd/system ]]; then
        say "systemd is not running, so hydrofix starts at the next boot."
        return
    fi
    systemctl daemon-reload
    ((${#services[@]} == 0)) || systemctl restart "${services[@]}"
    if ! { systemctl try-restart 'hydrofix-*.service' && { [[ -z $unit ]] || systemctl start "$unit"; }; }; then
        if [[ $previous ]]; then
            switch_to "$previous"
            systemctl try-restart 'hydrofix-*.service' || true
        fi
        fail "hydrofix did not start. Any earlier release is back in use, unless the new one has already upgraded" \
            "the database, which the earlier one then refuses. See: journalctl --namespace hydrofix -e"
    fi
}

read_arguments "$@"
python="" unit="" site="" previous="" services=()
install_packages
install_python
install_program
set_up_clock
[[ $role == upgrade ]] || "set_up_$role"
start_services
drop_old_releases
say "Done. The log: journalctl --namespace hydrofix -f"
[[ -z $site ]] || say "To check it: sudo -u hydrofix hydrofix doctor $site"
