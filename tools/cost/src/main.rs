//! What every variant costs on one maker's GPU, from Mesa's compiler for it and with no GPU.
//!
//! It fails if a variant does not compile, spills to memory or is over a budget. Given the names of
//! variants it takes just those, and with `--assembly` it prints their code. On AMD it goes on to count
//! the longest path of a step, and `--paths` does that alone, loop by loop.

mod assembly;
mod chunk;
mod compiler;
mod makers;
mod paths;
mod trace;
mod turns;

use anyhow::{Context, Result, bail, ensure};
use logit_sampler::bench::variants;

use compiler::Compiler;
use makers::{Figures, Maker};

/// Instructions for each token, for the kernels that hold a chunk in registers.
fn budget(variant: &str) -> Option<f64> {
    let has = |part: &str| variant.split('-').any(|own| own == part);
    let halves = f64::from(!has("f32"));
    let (peaks, weights, with_more) = (4.0, 10.0 + halves, 14.0 + halves);
    let pass = match () {
        _ if has("select") || (has("gather") && has("guides")) => return None,
        _ if has("gather") || has("spread") || has("score") || has("moments") => with_more,
        _ if has("weighs") => weights,
        // Without edits, the raw logits' peaks are the row's.
        _ if has("raw") && !has("edits") => 0.0,
        _ if has("scan") => peaks,
        _ => return None,
    };
    let raw = if has("raw") && has("scan") { weights } else { 0.0 };
    let mask = if has("edits") && !has("spread") { 3.0 } else { 0.0 };
    // A row that may start in the upper half of a word takes a third word, and nine instructions, for each quad.
    let unaligned = if has("unaligned") { 2.25 * halves } else { 0.0 };
    // Guidance reads a second token for each, and must widen both in full.
    let widening = if has("f16") { 10.0 } else { halves };
    let guidance = f64::from(has("guides")) * (20.0 + 2.0 * widening + unaligned);
    Some(pass + raw + mask + unaligned + guidance)
}

/// Prints the variant's line of the report.
fn report(compiler: &Compiler, maker: &Maker, name: &str, source: &str, prints_assembly: bool) -> Result<()> {
    let is_pass = budget(name).is_some();
    let budget = budget(name).filter(|_| maker.has_budgets);
    let compiled = compiler.compile(source, prints_assembly || budget.is_some())?;
    let assembly = compiled.assembly.as_deref().unwrap_or_default();
    if prints_assembly {
        println!("{assembly}");
    }
    let Figures { instructions, registers, spills, occupancy } = maker.figures(&compiled)?;
    let each = budget.map(|_| chunk::instructions_per_token(assembly).context("no loop over chunks")).transpose()?;
    let for_a_token =
        each.zip(budget).map_or(String::new(), |(each, budget)| format!("  {each:.1} of {budget:.1} a token"));
    println!("{name:46} {instructions:12} {registers:10} {spills:7} {occupancy:10}{for_a_token}");

    ensure!(spills == 0, "it spills to memory");
    ensure!(each <= budget, "it is over its budget");
    ensure!(!is_pass || maker.most_registers.is_none_or(|most| registers <= most), "it takes too many registers");
    Ok(())
}

fn main() -> Result<()> {
    let (flags, names): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|argument| argument.starts_with("--"));
    let compiler = Compiler::open()?;
    let maker = Maker::of(compiler.driver)?;
    let prints_assembly = match flags.as_slice() {
        [] => false,
        [flag] if flag == "--assembly" => true,
        [flag] if flag == "--paths" && maker.has_budgets => {
            return paths::report(&compiler, &variants().collect(), true);
        }
        _ => bail!("the flags are --assembly and, on AMD, --paths"),
    };
    let chosen = Vec::from_iter(variants().filter(|(name, _)| names.is_empty() || names.contains(name)));
    ensure!(chosen.len() >= names.len(), "one of {names:?} is no variant");

    println!("{} ({})\n{:46} instructions  registers  spills  occupancy", compiler.chip, maker.units, "");
    let fault = |(name, source): &(String, String)| {
        report(&compiler, &maker, name, source, prints_assembly).err().map(|error| format!("{name}: {error}"))
    };
    let faults = Vec::from_iter(chosen.iter().filter_map(fault));
    ensure!(faults.is_empty(), "on {}\n{}", compiler.chip, faults.join("\n"));
    if maker.has_budgets && names.is_empty() {
        paths::report(&compiler, &chosen.into_iter().collect(), false)?;
    }
    Ok(())
}
