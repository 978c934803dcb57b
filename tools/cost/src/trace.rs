//! The instructions that a lane issues for one row: a kernel's assembly, walked as the row's turns say.
//!
//! The kernel is compiled with a *marker*, a store to a place of its own, in each loop and in each
//! branch that the row never takes. Those branches are skipped, and each loop is repeated as often as its
//! busiest lane went round. Both sides of every other branch count, since a wave runs both.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use crate::assembly::{Instruction, loops};

pub fn marker(block: usize) -> String {
    format!("output[{block}] = 0u;")
}

/// No other store has a constant address.
fn marked_block(instruction: &Instruction<'_>) -> Option<usize> {
    let is_marker = instruction.opcode == "buffer_store_dword"
        && instruction.operands[1] == "off"
        && instruction.operands[3] == "0";
    let offset = instruction.operands.iter().find_map(|operand| operand.strip_prefix("offset:")?.parse().ok());
    is_marker.then(|| offset.unwrap_or(0usize) / 4)
}

/// A loop, or a branch that is never taken.
struct Stretch {
    range: Range<usize>,
    block: usize,
}

fn stretch_around(code: &[Instruction<'_>], loops: &[Range<usize>], at: usize, is_loop: bool) -> Range<usize> {
    let found = if is_loop {
        loops.iter().filter(|range| range.contains(&at)).max_by_key(|range| range.start).cloned()
    } else {
        let branch = code[..at].iter().rposition(|instruction| instruction.target.is_some());
        branch.and_then(|branch| Some(branch + 1..code[branch].target.filter(|&end| end > at)?))
    };
    found.unwrap_or(at..at + 1)
}

/// Each instruction's index, in the order and as often as it is issued, with the block of the loop that holds it.
pub fn trace(code: &[Instruction<'_>], is_loop: &[bool], turns: &[u32]) -> Vec<(usize, Option<usize>)> {
    let loops = loops(code);
    let markers = code.iter().enumerate().filter_map(|(at, instruction)| Some((at, marked_block(instruction)?)));
    let stretch =
        |(at, block): (usize, usize)| Stretch { range: stretch_around(code, &loops, at, is_loop[block]), block };
    let mut stretches = Vec::from_iter(markers.map(stretch));
    stretches.sort_by_key(|stretch| (stretch.range.start, usize::MAX - stretch.range.end));

    // A function is inlined wherever it is called. The copies that are reached share its turns.
    let (mut copies, mut skipped_to) = (HashMap::<usize, f64>::new(), 0);
    for Stretch { range, block } in &stretches {
        match turns[*block] {
            0 => skipped_to = skipped_to.max(range.end),
            _ => *copies.entry(*block).or_default() += f64::from(range.start >= skipped_to),
        }
    }
    let each = Vec::from_iter(stretches.iter().map(|stretch| {
        f64::from(turns[stretch.block]) / copies.get(&stretch.block).map_or(1.0, |&copies| copies.max(1.0))
    }));
    let mut walk = Walk { stretches: &stretches, due: vec![0.0; each.len()], each, issued: Vec::new() };
    walk.through(0..code.len(), None);
    walk.issued.retain(|&(at, _)| marked_block(&code[at]).is_none());
    walk.issued
}

struct Walk<'a> {
    stretches: &'a [Stretch],
    /// Each stretch's turns in all, and the part of a turn that it has yet to take.
    each: Vec<f64>,
    due: Vec<f64>,
    issued: Vec<(usize, Option<usize>)>,
}

impl Walk<'_> {
    fn through(&mut self, range: Range<usize>, within: Option<usize>) {
        let (mut at, entries) = (range.start, within.map_or(1.0, |outer| self.each[outer]));
        let first_inner = within.map_or(0, |outer| outer + 1);
        while at < range.end {
            let Some(inner) = (first_inner..self.stretches.len()).find(|&ix| self.stretches[ix].range.start == at)
            else {
                self.issued.push((at, within.map(|outer| self.stretches[outer].block)));
                at += 1;
                continue;
            };
            self.due[inner] += self.each[inner] / entries;
            while self.due[inner] > 1e-6 {
                self.due[inner] -= 1.0;
                self.through(self.stretches[inner].range.clone(), Some(inner));
            }
            at = self.stretches[inner].range.end;
        }
    }
}

/// The scalar registers that an operand names.
fn scalars(operand: &str) -> Range<u32> {
    let numbers = operand.trim_matches(['-', '|']).strip_prefix('s').unwrap_or("").trim_matches(['[', ']']);
    let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
    first.parse().ok().zip(last.parse::<u32>().ok()).map_or(0..0, |(first, last)| first..last + 1)
}

/// The longest chain of loads from memory in which each goes out only once the one before has come.
///
/// A vector load waits for all that the lane has waited for. A scalar one waits for its address alone: a
/// record's fields are loaded one by one as they are needed, but come from the cache after the first.
pub fn dependent_loads<'a>(issued: impl Iterator<Item = &'a Instruction<'a>>) -> u32 {
    let (mut waited, mut in_flight, mut depths) = (0, VecDeque::new(), HashMap::<u32, u32>::new());
    for Instruction { opcode, operands, .. } in issued {
        let writes_first = !["s_cmp", "s_bitcmp", "s_waitcnt"].iter().any(|reader| opcode.starts_with(reader));
        let (written, read) = operands.split_at(usize::from(writes_first).min(operands.len()));
        let known = read.iter().flat_map(|operand| scalars(operand)).filter_map(|register| depths.get(&register));
        let mut depth = known.copied().max().unwrap_or(0);
        if opcode.starts_with("s_buffer_load") {
            // The params, at fixed places, count as the dispatch's arguments.
            depth += u32::from(!scalars(operands[2]).is_empty());
        } else if !opcode.starts_with("s_") || !writes_first {
            waited = waited.max(depth);
            depth = waited;
        }
        depths.extend(written.iter().flat_map(|operand| scalars(operand)).map(|register| (register, depth)));

        if opcode.starts_with("buffer_load") || (opcode.starts_with("buffer_atomic") && operands.contains(&"glc")) {
            in_flight.push_back(waited + 1);
        }
        let left = operands.iter().find_map(|operand| operand.strip_prefix("vmcnt(")?.strip_suffix(')')?.parse().ok());
        let arrived = in_flight.len().saturating_sub(left.unwrap_or(usize::MAX));
        waited = in_flight.drain(..arrived).fold(waited, u32::max);
    }
    waited
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assembly::parse;

    #[test]
    fn loops_repeat_and_untaken_branches_are_skipped() {
        let code = parse(
            "setup\nBB1:\nbuffer_store_dword v0, off, s[0:3], 0\nwork\ns_cbranch_execz BB2\n\
             buffer_store_dword v0, off, s[0:3], 0 offset:4\nrare\nBB2:\ns_branch BB1\ns_endpgm",
        );
        let issued = Vec::from_iter(trace(&code, &[true, false], &[2, 0]).iter().map(|&(at, _)| code[at].opcode));
        let turn = ["work", "s_cbranch_execz", "s_branch"];
        assert_eq!(issued, [&["setup"][..], &turn, &turn, &["s_endpgm"]].concat());
    }

    #[test]
    fn loads_that_go_out_together_count_once() {
        let (load, wait) = ("buffer_load_dword v0, v1, s[0:3], 0 offen\n", "s_waitcnt vmcnt(0)\n");
        let job = "s_buffer_load_dword s4, s[0:3], s9\nv_mov_b32 v1, s4\n";
        let params = "s_buffer_load_dword s4, s[0:3], 0x4\nv_mov_b32 v1, s4\n";
        let count = |parts: &[&str]| dependent_loads(parse(&parts.concat()).iter());
        assert_eq!(count(&[load, load, wait]), 1);
        assert_eq!(count(&[load, wait, load, wait]), 2);
        assert_eq!(count(&[params, load, wait]), 1);
        assert_eq!(count(&[job, load, wait]), 2);
    }
}
