//! A program of its own, because it limits its whole address space.

#![cfg(target_os = "linux")]

mod common;

use common::*;
use logit_sampler::{Error, Request};

fn limit_address_space(bytes: &str) {
    let arguments = [format!("--pid={}", std::process::id()), format!("--as={bytes}:")];
    assert!(std::process::Command::new("prlimit").args(arguments).status().unwrap().success());
}

#[test]
fn a_failed_allocation_is_an_error_that_the_sampler_survives() {
    let mut bench = Bench::new();
    let requests = [Request::greedy(0)];
    assert_eq!(tokens_of(&bench.sampler.sample(&[0.0, 1.0], 2, &requests).unwrap()), [1]);

    // Logits from a slice need a buffer of their size. Zeros that are never touched cost no memory.
    let huge = vec![0.0; 1 << 28];
    let status = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: u64 = status.split(' ').next().unwrap().parse().unwrap();
    limit_address_space(&(pages * 4096 + (200 << 20)).to_string());
    let outcome = bench.sampler.sample(&huge, 1 << 20, &requests);
    limit_address_space("unlimited");

    assert!(matches!(outcome, Err(Error::OutOfMemory { .. })), "{outcome:?}");
    assert_eq!(tokens_of(&bench.sampler.sample(&[1.0, 0.0], 2, &requests).unwrap()), [0]);
}
