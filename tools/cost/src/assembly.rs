//! AMD's assembly, as a list of instructions and the stretches that its branches skip or repeat.

use std::collections::HashMap;
use std::ops::Range;

pub struct Instruction<'a> {
    pub opcode: &'a str,
    pub operands: Vec<&'a str>,
    /// The instruction that it may branch to.
    pub target: Option<usize>,
}

pub fn parse(assembly: &str) -> Vec<Instruction<'_>> {
    let (mut labels, mut code) = (HashMap::new(), Vec::new());
    for line in assembly.lines() {
        let without_encoding = line.split(';').next().unwrap_or(line);
        let mut words = without_encoding.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        let Some(opcode) = words.next() else { continue };
        match opcode.strip_suffix(':') {
            Some(label) => drop(labels.insert(label, code.len())),
            None => code.push(Instruction { opcode, operands: words.collect(), target: None }),
        }
    }
    for branch in code.iter_mut().filter(|instruction| instruction.opcode.contains("branch")) {
        branch.target = branch.operands.first().and_then(|label| labels.get(label)).copied();
    }
    code
}

/// Each runs from its first instruction to the last branch back to that.
pub fn loops(code: &[Instruction<'_>]) -> Vec<Range<usize>> {
    let back = |(at, branch): (usize, &Instruction<'_>)| Some((branch.target.filter(|&start| start <= at)?, at + 1));
    let ends: HashMap<usize, usize> = code.iter().enumerate().filter_map(back).collect();
    ends.into_iter().map(|(start, end)| start..end).collect()
}
