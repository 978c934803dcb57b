#!/usr/bin/env bash
# Runs a program on a driver of the newest Mesa, which it unpacks from Debian unstable into a cache folder.
#
#   mesa.sh amd|apple|nvidia|adreno PROGRAM...   that maker's compiler, on a stand-in for the GPU that runs nothing
#   mesa.sh lavapipe PROGRAM...                  the software driver, with the newest validation layer at hand
set -euo pipefail
root=${XDG_CACHE_HOME:-$HOME/.cache}/logit-sampler-ci/mesa
libraries=$root/usr/lib/x86_64-linux-gnu

# With a state folder of its own, apt takes nothing to be installed, and so fetches the C library too.
unpack() (
    state=$(mktemp -d)
    trap 'rm -rf "$state"' EXIT
    mkdir -p "$state/lists/partial" "$state/archives/partial" "$root"
    touch "$state/status"
    archive=$(apt-get indextargets --format "\$(REPO_URI)" "Label: Debian" | sort -u | head -n 1)
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${archive:-http://deb.debian.org/debian} unstable main" \
        >"$state/sources.list"
    cat >"$state/apt.conf" <<CONF
Dir::Cache "$state";
Dir::State::lists "$state/lists";
Dir::State::status "$state/status";
Dir::Etc::sourcelist "$state/sources.list";
Dir::Etc::sourceparts "-";
APT::Sandbox::User "$(id -un)";
CONF
    apt-get -qq -c "$state/apt.conf" update
    apt-get -qq -c "$state/apt.conf" install --download-only --no-install-recommends \
        libvulkan1 mesa-vulkan-drivers mesa-drm-shim vulkan-validationlayers
    find "$state/archives" -name '*.deb' -exec dpkg-deb --extract {} "$root" \;
    touch "$root/complete"
)

mkdir -p "$root"
{ flock 9 && { [[ -e $root/complete ]] || unpack >&2; }; } 9>"$root/lock"

stand_in() { preload=(--preload "$libraries/lib$1_noop_drm_shim.so"); }
preload=()
case ${1:-} in
amd) icd=radeon && stand_in amdgpu && export AMDGPU_GPU_ID=${AMDGPU_GPU_ID:-navi21} ;;
apple) icd=asahi && stand_in asahi ;;
nvidia) icd=nouveau && stand_in nouveau && export NOUVEAU_CHIPSET=${NOUVEAU_CHIPSET:-192} ;;
adreno) icd=freedreno && stand_in freedreno && export FD_GPU_ID=${FD_GPU_ID:-740} ;;
lavapipe) icd=lvp && export VK_LAYER_PATH=$root/usr/share/vulkan/explicit_layer.d ;;
*) echo "usage: mesa.sh amd|apple|nvidia|adreno|lavapipe PROGRAM..." >&2 && exit 2 ;;
esac
export VK_DRIVER_FILES=$root/usr/share/vulkan/icd.d/${icd}_icd.json WGPU_BACKEND=vulkan
# The cost report runs on the software driver what it has AMD's compiler count.
[[ $1 != amd ]] || VK_DRIVER_FILES+=:$root/usr/share/vulkan/icd.d/lvp_icd.json
exec "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" "${preload[@]}" "${@:2}"
