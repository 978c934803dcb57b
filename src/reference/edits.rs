//! The mask, the bias and the penalties, in f32.

use std::collections::HashMap;

use crate::{Mask, Request};

/// An edit that overflows stays at the largest finite value.
fn finite(value: f32) -> f32 {
    value.clamp(f32::MIN, f32::MAX)
}

pub fn edited(logits: &[f32], request: &Request, drafts: &[u32]) -> Vec<f32> {
    let mut logits = logits.to_vec();
    if let Some(Mask::Words(words)) = request.mask_at(drafts.len() as u32) {
        for (id, logit) in logits.iter_mut().enumerate() {
            if words.get(id / 32).is_none_or(|word| (word >> (id % 32)) & 1 == 0) {
                *logit = f32::NEG_INFINITY;
            }
        }
    }

    for &(token, bias) in &request.logit_bias {
        let logit = &mut logits[token as usize];
        if bias == f32::NEG_INFINITY {
            *logit = bias;
        } else if logit.is_finite() {
            *logit = finite(*logit + bias);
        }
    }
    if request.output.len() + drafts.len() < request.min_tokens as usize {
        for &token in &request.stop_tokens {
            logits[token as usize] = f32::NEG_INFINITY;
        }
    }

    let prompt = request.prompt.iter().map(|token| (token, 0));
    let output = request.output.iter().chain(drafts).map(|token| (token, 1));
    let window = request.penalty_window.map_or(usize::MAX, |window| window as usize);
    let mut counts: HashMap<u32, u32> = HashMap::new();
    for (&token, count) in prompt.chain(output).rev().take(window) {
        *counts.entry(token).or_default() += count;
    }
    for (token, count) in counts {
        let logit = &mut logits[token as usize];
        if logit.is_finite() {
            let repetition = request.repetition_penalty;
            *logit = finite(if *logit > 0.0 { *logit / repetition } else { *logit * repetition });
            if count > 0 {
                *logit = finite(*logit - finite(request.frequency_penalty * count as f32));
                *logit = finite(*logit - request.presence_penalty);
            }
        }
    }
    logits
}
