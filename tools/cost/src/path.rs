//! Finds an ordinary chunk's path in a kernel's assembly.
//!
//! A pass over the row is a loop over chunks, whose ordinary path is straight-line code. Whatever
//! is rare, such as a NaN, a patched quad or an undecided token, is a loop within it. So the path is
//! the loop that is longest without the loops that it holds. Both sides of every branch count.

use std::collections::HashMap;
use std::ops::Range;

const CHUNK_TOKENS: f64 = 64.0;

pub fn instructions_per_token(assembly: &str) -> Option<f64> {
    let (mut labels, mut count) = (HashMap::new(), 0);
    // By their first instruction.
    let mut loops: HashMap<usize, usize> = HashMap::new();
    for line in assembly.lines() {
        let mut words = line.split_whitespace();
        let Some(first) = words.next() else { continue };
        if let Some(label) = first.strip_suffix(':') {
            labels.insert(label, count);
            continue;
        }
        count += 1;
        if let Some(&start) = words.next().filter(|_| first.contains("branch")).and_then(|target| labels.get(target)) {
            loops.insert(start, count);
        }
    }
    let loops: Vec<Range<usize>> = loops.into_iter().map(|(start, end)| start..end).collect();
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
