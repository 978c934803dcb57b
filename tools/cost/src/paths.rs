//! What a step's longest path costs at batch 1, for each of the real rows, and the budgets for that.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use logit_sampler::Dtype;
use logit_sampler::bench::{Workload, real_rows, stretch};
use logit_sampler::table::Table;

use crate::assembly::parse;
use crate::compiler::Compiler;
use crate::trace::{dependent_loads, marker, trace};
use crate::turns::{Counter, blocks, with_openings};

const VOCAB: u32 = 151_936;

/// For a workload's `select` and `finish` together: the instructions and the dependent loads of the median
/// real row, and the instructions of the dearest.
const BUDGETS: [(Workload, usize, u32, usize); 4] = [
    (Workload::Greedy, 650, 4, 650),
    (Workload::Temperature, 2400, 5, 2400),
    (Workload::TopKTopP, 3500, 8, 4600),
    (Workload::TopP, 8000, 12, 17_500),
];

/// Of one kernel for one row.
struct Cost {
    variant: String,
    instructions: usize,
    loads: u32,
    /// The instructions outside any loop, and then each loop's header, turns and own instructions.
    parts: Vec<(String, u32, usize)>,
}

fn cost_of(compiler: &Compiler, variant: String, source: &str, turns: &[u32]) -> Result<Cost> {
    let blocks = blocks(source);
    let is_loop = Vec::from_iter(blocks.iter().map(|block| block.is_loop));
    let marked = with_openings(source, |ix| if is_loop[ix] || turns[ix] == 0 { marker(ix) } else { String::new() });
    let assembly = compiler.compile(&marked, true)?.assembly.context("no assembly")?;
    let code = parse(&assembly);
    let issued = trace(&code, &is_loop, turns);
    let part = |block: Option<usize>| {
        let own = issued.iter().filter(|&&(_, within)| within == block).count();
        let (header, turns) = block.map_or(("outside loops", 1), |ix| (blocks[ix].header, turns[ix]));
        (own > 0).then(|| (header.to_owned(), turns, own))
    };
    Ok(Cost {
        variant,
        instructions: issued.len(),
        loads: dependent_loads(issued.iter().map(|&(at, _)| &code[at])),
        parts: [None].into_iter().chain((0..blocks.len()).map(Some)).filter_map(part).collect(),
    })
}

/// Of the kernels that give a job one workgroup.
fn in_one_workgroup(costs: &[Cost]) -> (usize, u32) {
    let own = || costs.iter().filter(|cost| cost.variant.starts_with("select") || cost.variant.starts_with("finish"));
    (own().map(|cost| cost.instructions).sum(), own().map(|cost| cost.loads).sum())
}

fn median_and_most<T: Copy + Ord + std::fmt::Display>(values: impl Iterator<Item = T>) -> String {
    let mut values = Vec::from_iter(values);
    values.sort_unstable();
    format!("{:>7} {:>6}", values[values.len() / 2], values[values.len() - 1])
}

pub fn report(compiler: &Compiler, sources: &HashMap<String, String>, shows_loops: bool) -> Result<()> {
    let (mut counter, rows) = (Counter::open()?, stretch(&real_rows(), VOCAB));
    let mut faults = Vec::new();
    println!("\nA lane's path at 1 x {VOCAB} f32: the median and the most of {} real rows", rows.len());
    println!("{:46} {:>14} {:>16}", "", "instructions", "dependent loads");
    for (workload, most_instructions, most_loads, most_for_any) in BUDGETS {
        let mut costs_of = |row: &Vec<f32>| -> Result<Vec<Cost>> {
            let run = counter.turns(&Table::new(Dtype::F32, vec![row.clone()]), &workload.request(0, VOCAB))?;
            run.iter().map(|(variant, turns)| cost_of(compiler, variant.clone(), &sources[variant], turns)).collect()
        };
        let mut by_row = rows.iter().map(&mut costs_of).collect::<Result<Vec<_>>>()?;
        by_row.sort_by_key(|costs| in_one_workgroup(costs));
        let line = |name: &str, of: &dyn Fn(&[Cost]) -> (usize, u32)| {
            let each = || by_row.iter().map(|costs| of(costs));
            let (instructions, loads) = (each().map(|own| own.0), each().map(|own| own.1));
            println!("{name:46} {}   {}", median_and_most(instructions), median_and_most(loads));
        };
        line(&format!("{}, in one workgroup", workload.name()), &in_one_workgroup);
        for (nth, Cost { variant, parts, .. }) in by_row[by_row.len() / 2].iter().enumerate() {
            line(&format!("  {variant}"), &|costs| (costs[nth].instructions, costs[nth].loads));
            for (header, turns, own) in parts.iter().filter(|_| shows_loops) {
                println!("    {own:6} in {turns:3} turns of {header}");
            }
        }
        let (totals, middle) = (Vec::from_iter(by_row.iter().map(|costs| in_one_workgroup(costs))), rows.len() / 2);
        let within = |holds: &dyn Fn(usize, u32) -> bool| totals.iter().filter(|own| holds(own.0, own.1)).count();
        if within(&|instructions, _| instructions <= most_instructions) <= middle
            || within(&|_, loads| loads <= most_loads) <= middle
            || within(&|instructions, _| instructions > most_for_any) > 0
        {
            let budget =
                format!("{most_instructions} instructions and {most_loads} loads, or {most_for_any} for any row");
            faults.push(format!("{} is over its budget of {budget}", workload.name()));
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}
