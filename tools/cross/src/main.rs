//! For `.ci/run cross`. WebAssembly has nowhere to print, so the exit status is the number of the case that failed.

use std::process::ExitCode;

use logit_sampler::cpu::Sampler;
use logit_sampler::cpu::check::Suite;

const CASES: [&str; 12] = [
    "paper-examples",
    "routes-f32",
    "routes-f16",
    "odd-rows",
    "extreme-values",
    "other-filters",
    "masks-and-penalties",
    "history-rules",
    "sequences",
    "every-length",
    "every-16-bit-value",
    "pinned-bits",
];

fn main() -> ExitCode {
    let sampler = Sampler::new();
    assert_eq!(sampler.instruction_set(), if cfg!(target_family = "wasm") { "WebAssembly SIMD" } else { "NEON" });
    let mut suite = Suite::new(sampler);
    for (number, case) in (1..).zip(CASES) {
        if let Err(failure) = suite.run(case) {
            eprintln!("{case}: {failure}");
            return ExitCode::from(number);
        }
    }
    ExitCode::SUCCESS
}
