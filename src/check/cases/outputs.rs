//! The case about the intermediate steps.

use super::inputs::*;
use super::judging::{aligned, brief, for_each_row};
use super::{Batch, Failure, Outcome, Suite};
use crate::reference::{Distribution, distribution};
use crate::table::Table;
use crate::{Dtype, Engine, Mask, Output, Request};

const VOCAB: u32 = 5003;
const FALLBACK: u32 = 11;
const UNTOUCHED: u32 = 0xdead_beef;

/// The request's final distribution, if it keeps `count` tokens: the tolerances allow a few counts.
fn kept_distribution(logits: &[f32], request: &Request, count: u32) -> Outcome<Distribution> {
    let own = distribution(logits, request)?;
    let Some(first) = own.kept.first() else { return Ok(own) };
    let ranked = distribution(&own.logits, &Request::new(0))?.kept.into_iter();
    let kept = Mask::allowing(ranked.skip_while(|id| id != first).take(count as usize));
    Ok(distribution(&own.logits, &Request::new(0).mask(kept).temperature(request.temperature))?)
}

/// What the reference makes of `output`, as bits.
fn expected(output: Output, logits: &[f32], request: &Request, kept: u32) -> Outcome<Vec<u32>> {
    let edited = distribution(logits, request)?.logits;
    let narrowed = |probabilities: Vec<f64>| probabilities.into_iter().map(|p| p as f32).collect();
    let values: Vec<f32> = match output {
        Output::ScaledLogits if request.is_greedy() => edited,
        Output::ScaledLogits => {
            let scaled = |&logit: &f32| {
                if logit.is_finite() { (logit / request.temperature).clamp(f32::MIN, f32::MAX) } else { logit }
            };
            edited.iter().map(scaled).collect()
        }
        Output::Softmax => {
            narrowed(distribution(&edited, &Request::new(0).temperature(request.temperature))?.probabilities)
        }
        Output::Probabilities => narrowed(kept_distribution(logits, request, kept)?.probabilities),
        Output::MaskedLogits => {
            let mut masked = vec![f32::NEG_INFINITY; logits.len()];
            kept_distribution(logits, request, kept)?
                .kept
                .iter()
                .for_each(|&id| masked[id as usize] = edited[id as usize]);
            masked
        }
        Output::SortedTopK(k) => {
            let ranked = distribution(&edited, &Request::new(0))?.kept;
            let ids = || (0..k as usize).map(|rank| ranked.get(rank).copied());
            let values = ids().map(|id| id.map_or(f32::NEG_INFINITY, |id| edited[id as usize] + 0.0).to_bits());
            return Ok(values.chain(ids().map(|id| id.unwrap_or(FALLBACK))).collect());
        }
    };
    Ok(bytemuck::cast_vec(values))
}

fn agree(output: Output, expected: u32, got: u32) -> bool {
    let (a, b) = (f32::from_bits(expected), f32::from_bits(got));
    match output {
        Output::Softmax | Output::Probabilities => (a - b).abs() <= a * 1e-3 + 1e-9,
        Output::SortedTopK(_) => expected == got,
        _ => a == b || (a.is_nan() && b.is_nan()),
    }
}

impl Suite {
    pub(super) async fn step_outputs(&mut self) -> Outcome {
        let random = &mut Random::new(9);
        let table =
            Table::new(Dtype::F32, [every_shape(random, VOCAB), odd_rows(random, VOCAB, [3, 4100, 5002])].concat());
        let (layout, logits) = (aligned(&table), self.buffer(&table.bytes(aligned(&table))));
        let requests = for_each_row(&table, |row| {
            let plain = || Request::new(row).seed(1).temperature(0.7);
            let filters = [
                Request::greedy(row),
                plain().top_k(5),
                plain().top_p(0.9),
                plain().min_p(0.02),
                plain().top_n_sigma(2.0),
                plain().typical_p(0.5),
                plain().eta_cutoff(1e-3),
                plain().xtc_probability(1.0).xtc_threshold(0.05),
                plain().like(Engine::LlamaCpp).top_k(40).typical_p(0.7).top_p(0.9),
            ];
            let edited = with_edits(random, plain().temperature(1.3).top_k(700), VOCAB);
            filters.into_iter().skip(row as usize % 3).step_by(3).chain([edited]).collect()
        });
        let drawn = self.judged(&table, layout, &requests).await?;

        use Output::*;
        for output in [ScaledLogits, Softmax, MaskedLogits, Probabilities, SortedTopK(3), SortedTopK(1024)] {
            let each = output.values_per_request(VOCAB) as usize;
            let buffer = self.buffer(bytemuck::cast_slice(&vec![UNTOUCHED; each * requests.len() + 2]));
            self.run_batch(&Batch::new(&logits, layout, &requests).fallback_token(FALLBACK).output(output, &buffer, 4))
                .await?;
            let words = self.download(&buffer).await?;
            expect!(words[0] == UNTOUCHED && words[words.len() - 1] == UNTOUCHED, "{output:?} wrote outside its place");
            for ((request, sample), got) in requests.iter().zip(&drawn).zip(words[1..].chunks_exact(each)) {
                for (index, (&want, &got)) in expected(output, &table.rows[request.row as usize], request, sample.kept)?
                    .iter()
                    .zip(got)
                    .enumerate()
                {
                    let shown = |bits: u32| format!("{:e} ({bits:#x})", f32::from_bits(bits));
                    expect!(
                        agree(output, want, got),
                        "{output:?}, {} value {index} is {}, not {}",
                        brief(request),
                        shown(got),
                        shown(want)
                    );
                }
            }
        }
        Ok(())
    }
}
