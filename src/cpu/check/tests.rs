use pollster::block_on;

use super::cases::searches::*;
use super::*;
use crate::Dtype;
use crate::cpu::passes::Level;

/// One for each instruction set that this processor has.
fn suites() -> Vec<Suite> {
    let mut levels = vec![Level::new(), Level::fallback()];
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    levels.extend(Level::new().as_sse4_2().map(fearless_simd::Simd::level));
    let suite = |level| {
        let mut sampler = Sampler::new();
        sampler.level = level;
        Suite::new(sampler)
    };
    levels.into_iter().map(suite).collect()
}

#[test]
fn every_case_passes() {
    let sampler = Sampler::new();
    #[cfg(feature = "rayon")]
    let sampler = sampler.parallel(true);
    let mut suite = Suite::new(sampler);
    cases().for_each(|case| assert_eq!(suite.run(case), Ok(()), "{case}"));
}

#[test]
#[ignore = "slow: .ci/run thorough"]
fn each_instruction_set_passes_on_one_thread() {
    // The others spend their time in the reference.
    let quick = ["paper", "routes-f16", "odd", "extreme", "other", "masks", "logprobs", "scores", "every", "pinned"];
    for mut suite in suites() {
        for case in cases().filter(|case| quick.iter().any(|part| case.starts_with(part))) {
            assert_eq!(suite.run(case), Ok(()), "{case} on {}", suite.sampler.instruction_set());
        }
    }
}

#[test]
fn random_requests() {
    let suite = &mut Suite::new(Sampler::new());
    judge_extreme_requests(suite, seeds(40));
    judge_random_requests(suite, seeds(24));
}

#[test]
fn a_draft_model_may_have_another_type() {
    block_on(Suite::new(Sampler::new()).speculation(Dtype::Bf16)).unwrap();
}
