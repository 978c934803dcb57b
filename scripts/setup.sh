#!/bin/sh
# On Debian or Ubuntu, installs the Vulkan loader and a driver that needs no GPU, and any further
# packages that are named. Elsewhere the system's own driver serves, and this does nothing.
set -eu
command -v apt-get >/dev/null || exit 0

missing=
for package in libvulkan1 mesa-vulkan-drivers "$@"; do
    dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null | grep -qx installed ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

[ "$(id -u)" = 0 ] && sudo= || sudo=sudo
$sudo apt-get update -qq
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
