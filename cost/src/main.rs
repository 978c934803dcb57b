//! What each workload's kernels cost on an RDNA2 GPU, from AMD's compiler and with no GPU.
//! It fails if a kernel spills or is over its budget. With a kernel's name, it prints the assembly.

mod path;
mod radv;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use logit_sampler::Dtype;
use logit_sampler::bench::{Workload, kernels};

/// Qwen's rows are aligned, and GPT-2's are not.
const VOCABULARIES: [u32; 2] = [151_936, 50_257];

/// Instructions for each token, for the kernels that hold a chunk in registers.
fn budget(kernel: &str) -> Option<f64> {
    let has = |part: &str| kernel.split('-').any(|own| own == part);
    let halves = f64::from(!has("f32"));
    let pass = match () {
        _ if has("gather") || has("spread") || has("score") || has("moments") => 14.0 + halves,
        _ if has("weighs") => 10.0 + halves,
        // The raw logits' peaks and weights, and then the peaks under the edits.
        _ if has("raw") => 10.0 + halves + if has("edits") { 4.0 } else { 0.0 },
        _ if has("scan") => 4.0,
        _ => return None,
    };
    let mask = if has("edits") && !has("spread") { 3.0 } else { 0.0 };
    // A row that may start in the upper half of a word takes a third word, and nine instructions, for each quad.
    let unaligned = if has("unaligned") { 2.25 * halves } else { 0.0 };
    Some(pass + mask + unaligned)
}

/// The kernels of every workload, and of the same requests under a mask.
fn sources() -> Result<BTreeMap<String, String>> {
    let mut sources = BTreeMap::new();
    for workload in Workload::ALL {
        let names: Vec<_> =
            kernels(workload, Dtype::F32, VOCABULARIES[0], false)?.into_iter().map(|(name, _)| name).collect();
        println!("{:12} {}", workload.name(), names.join(", "));
        for dtype in [Dtype::F32, Dtype::F16, Dtype::Bf16] {
            for vocab in VOCABULARIES {
                sources.extend(kernels(workload, dtype, vocab, false)?);
                if matches!(workload, Workload::Greedy | Workload::TopP) {
                    sources.extend(kernels(workload, dtype, vocab, true)?);
                }
            }
        }
    }
    Ok(sources)
}

fn main() -> Result<()> {
    // SAFETY: there is no other thread.
    let compiler = unsafe { radv::Compiler::open() }?;
    let sources = sources()?;
    if let Some(name) = std::env::args().nth(1) {
        let source = sources.get(&name).with_context(|| format!("no workload has a kernel {name:?}"))?;
        println!("{}", compiler.compile(source)?.assembly);
        return Ok(());
    }

    println!("\n{:36} instructions  a token  budget  VGPRs  SGPRs  spills  workgroup bytes  waves", radv::CHIP);
    let mut faults = Vec::new();
    for (name, source) in &sources {
        let compiled = compiler.compile(source).with_context(|| name.clone())?;
        let statistic = |key: &str| {
            compiled.statistics.get(key).copied().with_context(|| format!("the driver does not report {key}"))
        };
        let spills = statistic("Spilled VGPRs")? + statistic("Spilled SGPRs")? + statistic("Scratch size")?;
        let budget = budget(name);
        let each = budget
            .map(|_| path::instructions_per_token(&compiled.assembly).context("no loop over chunks"))
            .transpose()?;
        let shown = |figure: Option<f64>| figure.map_or(String::new(), |figure| format!("{figure:.1}"));
        println!(
            "{name:36} {:12} {:>8} {:>7} {:6} {:6} {spills:7} {:16} {:6}",
            statistic("Instructions")?,
            shown(each),
            shown(budget),
            statistic("VGPRs")?,
            statistic("SGPRs")?,
            statistic("LDS size")?,
            statistic("Subgroups per SIMD")?,
        );
        if spills > 0 || each > budget {
            faults.push(name.as_str());
        }
    }
    ensure!(faults.is_empty(), "spilled or over budget: {}", faults.join(", "));
    Ok(())
}
