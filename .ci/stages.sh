# The stages of .ci/run. docs/testing.md says what each is for.

export CARGO_INCREMENTAL=0
# Mesa complains without one.
export XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-/tmp}
tools=${XDG_CACHE_HOME:-$HOME/.cache}/logit-sampler-ci
program=$PWD/target/debug/logit-sampler
translated=$PWD/target/shaders
# Every kernel, without the cases whose time goes to the reference or to compiling guidance. `cargo test` runs those.
quick_cases=paper,routes,odd,extreme,tile,other,orders,masks,logprobs,history-rules,adaptive,scores,top-h,forcing,timestamps,beam,trees,step,sequences,speculation,binding
race_cases=$quick_cases,rare,small,degenerate,long-loop,drafting
last_release=c6e9277
minimum_rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)

install_tools() {
    conda_environment "$tools/rust-$minimum_rust" "rust=$minimum_rust"
    conda_environment "$tools/rust-wasm" rust=1.96 rust-std-wasm32-unknown-unknown=1.96
    if [[ ! -x $tools/python/bin/mypy ]]; then
        python3 -m venv "$tools/python"
        "$tools/python/bin/pip" install --quiet ruff mypy numpy
    fi
}

conda_environment() {
    [[ -x $1/bin/cargo ]] || micromamba create --yes --quiet --channel conda-forge --prefix "$@"
}

# Lints a package while it is built, so that its dependencies are not compiled a second time.
with_clippy() {
    RUSTC_WORKSPACE_WRAPPER=$(command -v clippy-driver) CLIPPY_ARGS=-Dwarnings "$@"
}

stage_tests() {
    scripts/setup.sh && cargo test
    [[ $(cargo run --quiet --example easy) == "token Some(4),"* ]]
    [[ $(cargo run --quiet --example embedded) == *"[1, 2, 3, 4, 5], finish: Some(Stop)"* ]]
}

stage_conformance() {
    if [[ ! -d ../shared/data ]]; then
        echo "No case files in ../shared/data, so none was run."
        return
    fi
    for cases in core decode order history rules beams; do
        for adapter in llvmpipe cpu; do
            ../shared/conformance "../shared/data/$cases.jsonl" "$program" --adapter "$adapter"
        done
    done
}

stage_older_wgpu() {
    # Unoptimised, which builds soonest. With both features on, the tests in `tests/` run on the older.
    local test=(with_clippy cargo test --config profile.dev.opt-level=0 --features)
    local gpu_tests=(--test embedding --test faults --test sequences --test out_of_memory)
    # The kernels are the same, so these are the cases about buffers, pools and bindings.
    local cases=paper,routes-f16,masks,scores,forcing,trees,step,sequences,speculation,binding
    LOGIT_SAMPLER_CASES=$cases "${test[@]}" wgpu-30,wgpu-29 --lib -- wgpu_{30,29}::check::tests::every_case_passes
    "${test[@]}" wgpu-30,wgpu-29 "${gpu_tests[@]}"
    "${test[@]}" wgpu-30 "${gpu_tests[@]}"
}

stage_drivers() {
    # By name, so that a missing driver is an error and not a run on the CPU.
    local check=("$program" check --adapter llvmpipe --case "$quick_cases")
    WGPU_BACKEND=gl "${check[@]}"

    # `cargo test` has run at the processor's own width.
    # The layer prints to standard output, and the loader says whether it found the layer.
    local log=target/validation.log
    WGPU_BACKEND=vulkan LP_NATIVE_VECTOR_WIDTH=128 MESA_SHADER_CACHE_DISABLE=true \
        VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation VK_LOADER_DEBUG=layer \
        "${check[@]}" >"$log" 2>&1 || { cat "$log"; return 1; }
    grep -q 'Insert.* instance layer.*VK_LAYER_KHRONOS_validation' "$log"
    if grep -E 'Validation (Error|Warning)|VUID-' "$log"; then return 1; fi
    grep ' passed, ' "$log"
}

# The library's own tests, as one program that another loader can start.
library_tests() {
    cargo test --lib --no-run --message-format json | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}

stage_newest_mesa() {
    # Cargo starts each test through the runner. What is left out does not depend on the driver.
    LOGIT_SAMPLER_CASES=$race_cases,guidance cargo test --lib --test={branches,embedding,faults,reports,rules,sequences,serving} \
        --config "target.'cfg(all())'.runner = ['$PWD/scripts/mesa.sh', 'lavapipe']" -- \
        --skip worst_arithmetic --skip kernels:: --skip cpu:: --skip wrong_kernel --skip sliced --skip after_a_reservation
}

stage_races() (
    export VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation VK_LAYER_VALIDATE_CORE=0 VK_LAYER_VALIDATE_SYNC=1 \
        VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC=1 VK_LAYER_GPUAV_ENABLE=1 VK_LAYER_GPUAV_SHARED_MEMORY_DATA_RACE=1
    detect=(scripts/mesa.sh lavapipe "$(library_tests)" --ignored --nocapture)
    # The layer only prints what it finds.
    "${detect[@]}" races_without_a_barrier >target/races.log 2>&1
    grep -m 1 SharedMemoryDataRace target/races.log
    LOGIT_SAMPLER_CASES=$race_cases "${detect[@]}" races_in_every_kernel >target/races.log 2>&1 ||
        { tail -n 50 target/races.log; return 1; }
    if grep -A 8 -m 5 'Validation Error' target/races.log; then return 1; fi
    grep 'test result: ok. 1 passed' target/races.log
)

translate_shaders() {
    LOGIT_SAMPLER_SHADERS=$translated cargo test --lib every_variant_translates -- --ignored
}

stage_shaders() {
    rm -rf "$translated"
    translate_shaders
    for module in "$translated"/vulkan/*.spv; do
        spirv-val --target-env vulkan1.1 "$module"
    done
    npm ci --silent --prefix tools/tint
    node tools/tint/check.js "$translated/webgpu"
}

stage_hlsl() (
    [[ -d $translated ]] || translate_shaders
    cd tools/hlsl
    dxc=$tools/dxc/libdxcompiler_x86_64.so.3.7
    if [[ ! -f $dxc ]]; then
        "$tools/python/bin/pip" download --quiet --no-deps --requirement dxc-requirement.txt --dest "$tools/dxc"
        tar -xf "$tools"/dxc/*.tar.gz -C "$tools/dxc" --strip-components 3 --wildcards "*/${dxc##*/}"
    fi
    cargo fmt --check
    with_clippy cargo run --quiet --locked -- "$dxc" "$translated"/dxc/*.hlsl | sort -n | tail -n 5
)

stage_cost() {
    # With the example, cargo picks the features that `cargo test` has already built.
    cargo build --workspace --example easy --bin logit-sampler-cost
    cargo test --workspace --bin logit-sampler-cost
    for maker in amd nvidia apple adreno; do
        scripts/mesa.sh "$maker" target/debug/logit-sampler-cost
    done
}

build_package() {
    # onnxruntime-node's script would fetch CUDA.
    npm ci --silent --ignore-scripts
    PATH=$tools/rust-wasm/bin:$PATH with_clippy npm run build
}

stage_js() (
    cd js
    cargo fmt --check --manifest-path core/Cargo.toml
    build_package
    npm run lint
    LOGIT_SAMPLER=$program with_clippy npm test
)

stage_transformers() (
    cd js
    [[ -d dist/transformers ]] || build_package
    npm run test:models
)

stage_cross() (
    conda_environment "$tools/rust-arm" rust=1.94 rust-std-aarch64-unknown-linux-gnu=1.94
    cd tools/cross
    cargo fmt --check
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"
    export CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUSTFLAGS=-Ctarget-feature=+simd128
    export CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUNNER="node run-wasm.js"
    PATH=$tools/rust-arm/bin:$PATH cargo run --quiet --locked --target aarch64-unknown-linux-gnu
    PATH=$tools/rust-wasm/bin:$PATH with_clippy cargo run --quiet --locked --target wasm32-unknown-unknown
)

stage_installed() (
    checkout=$PWD
    outside=$(mktemp -d)
    trap 'rm -rf "$outside"' EXIT
    export CARGO_TARGET_DIR=$checkout/target/installed
    PATH=$tools/rust-$minimum_rust/bin:$PATH
    cargo package --no-verify --allow-dirty --quiet
    tar -xf "$CARGO_TARGET_DIR"/package/logit-sampler-*.crate -C "$outside"
    cd "$outside"
    mv logit-sampler-* package
    git clone --quiet "$checkout" repository
    # Unoptimised, which builds soonest.
    quick=(--quiet --config profile.dev.debug=false --config profile.dev.opt-level=0)
    install=(install "${quick[@]}" --locked --debug --config 'profile.dev.package."naga@31".opt-level=0')
    cargo "${install[@]}" --root from-package --path package
    cargo "${install[@]}" --root from-git --git "file://$outside/repository" logit-sampler

    # The README's example, in a crate of its own.
    cargo new --quiet --vcs none user
    echo 'logit-sampler = { path = "../package", default-features = false, features = ["wgpu-31"] }' >>user/Cargo.toml
    cp package/Cargo.lock user
    awk '/^```$/ && inside { exit } inside; /^```rust$/ { inside = 1 }' package/README.md >user/src/main.rs
    [[ $(cargo run "${quick[@]}" --manifest-path user/Cargo.toml) == "Some("[0-6]")" ]]

    rm -rf package repository
    for installed in from-package/bin/logit-sampler from-git/bin/logit-sampler; do
        [[ $("$installed" demo) == *0.3931* ]]
        [[ $("$installed" sample 1,3,2 --temperature 0 --json) == *'"token":1,'* ]]
        [[ $("$installed" bench --batch 2 --workload top-p --time 0 --json) == *'"dispatches":4,'* ]]
        "$installed" check --case paper-examples --json
    done
)

stage_lint() (
    # The other lane holds the lock on `target`.
    export CARGO_TARGET_DIR=$PWD/target/lint
    cargo fmt --all --check
    # `older_wgpu` lints the other features.
    cargo clippy --locked --workspace --all-targets -- -D warnings
    cargo clippy --locked --no-default-features -- -D warnings
    cargo clippy --locked --no-default-features --features rayon -- -D warnings
    # With the example, cargo picks the features that clippy has already built.
    RUSTDOCFLAGS=-Dwarnings cargo doc --locked --no-deps --lib --example easy
    cargo fmt --check --manifest-path examples/burn-generate/Cargo.toml
)

stage_web() (
    cd examples/web
    cargo fmt --check --package glue --package logit-sampler-web
    PATH=$tools/rust-wasm/bin:$PATH
    CARGO_PROFILE_RELEASE_OPT_LEVEL=0 with_clippy ./build.sh
    npm ci --silent
    # The rest take minutes on SwiftShader; `npm test` alone runs them all.
    CASES=paper,tile,logprobs,sequences npm test
)

stage_peers() (
    cd tools/peers
    cargo fmt --check
    CMAKE=$PWD/skip-cmake.sh cargo clippy --locked --target-dir target/lint --all-targets -- -D warnings
    PATH=$tools/python/bin:$PATH
    ruff check
    ruff format --check
    mypy
)

stage_compatible() {
    local checker=$tools/semver/bin/cargo-semver-checks
    [[ -x $checker ]] || CARGO_PROFILE_DEV_DEBUG=false \
        cargo install --quiet --locked --debug --root "$tools/semver" cargo-semver-checks@0.51.0
    CARGO_TARGET_DIR=$PWD/target/compatible "$checker" semver-checks --baseline-rev "$last_release" \
        --package logit-sampler --release-type minor --default-features
}

# These two run only when they are named.
stage_beams() (
    cd examples/burn-generate
    with_clippy cargo test --locked --test smollm2 -- --ignored --nocapture
)

stage_whisper() (
    cd examples/burn-generate
    with_clippy cargo test --locked --test whisper -- --ignored --nocapture
)

stage_burn() (
    cd examples/burn-generate
    # Schemas are also tested on a tiny model, which is much quicker.
    with_clippy cargo test --locked -- --skip a_schema_turns_a_chat_answer_into_json
)
