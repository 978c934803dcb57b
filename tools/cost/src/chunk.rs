//! Finds an ordinary chunk's path in a kernel's assembly.
//!
//! A pass over the row is a loop over chunks, whose ordinary path is straight-line code. Whatever
//! is rare, such as a NaN, a patched quad or an undecided token, is a loop within it. So the path is
//! the loop that is longest without the loops that it holds. Both sides of every branch count.

use std::ops::Range;

use crate::assembly::{loops, parse};

const CHUNK_TOKENS: f64 = 64.0;

pub fn instructions_per_token(assembly: &str) -> Option<f64> {
    let loops = loops(&parse(assembly));
    let own_instructions = |outer: &Range<usize>| {
        let inner = || loops.iter().filter(|inner| inner.start > outer.start);
        outer.clone().filter(|index| !inner().any(|inner| inner.contains(index))).count()
    };
    Some(loops.iter().map(own_instructions).max()? as f64 / CHUNK_TOKENS)
}

#[test]
fn the_path_is_the_longest_loop_without_its_inner_loops() {
    let assembly =
        "setup\nBB1:\nload\nBB2:\nrare\ns_cbranch_execnz BB2\ns_cbranch_execz BB3\nadd\nBB3:\ns_branch BB1\ns_endpgm";
    assert_eq!(instructions_per_token(assembly), Some(4.0 / 64.0));
    assert_eq!(instructions_per_token("load\ns_endpgm"), None);
}
