//! A request's edits, history and stop rules as the fields of a job, and the lists that they
//! point to. The rules themselves are in `shaders/edits/` and `shaders/history/`.

use crate::api::Request;
use crate::kernels::records::{HistoryPlace, List, Penalties, Stops};

pub fn push(words: &mut Vec<u32>, values: &[u32]) -> List {
    words.extend_from_slice(values);
    List { at: (words.len() - values.len()) as u32, count: values.len() as u32 }
}

pub fn biases(request: &Request, words: &mut Vec<u32>) -> List {
    let at = words.len() as u32;
    words.extend(request.logit_bias.iter().flat_map(|&(token, bias)| [token, bias.to_bits()]));
    List { at, count: request.logit_bias.len() as u32 }
}

pub fn penalties(request: &Request) -> Penalties {
    Penalties {
        repetition: request.repetition_penalty.max(f32::MIN_POSITIVE),
        frequency: request.frequency_penalty,
        presence: request.presence_penalty,
        window: if request.has_penalty() { request.penalty_window.unwrap_or(u32::MAX) } else { 0 },
    }
}

pub fn stops(request: &Request, words: &mut Vec<u32>) -> Stops {
    Stops {
        tokens: push(words, &request.stop_tokens),
        min_tokens: if request.stop_tokens.is_empty() { 0 } else { request.min_tokens },
        max_tokens: request.max_tokens.unwrap_or(u32::MAX),
    }
}

/// Only as much of a history on the host as some rule looks at.
pub fn history(request: &Request, words: &mut Vec<u32>) -> HistoryPlace {
    let window = penalties(request).window;
    let output = last(&request.output, window);
    let prompt = push(words, last(&request.prompt, window - output.len() as u32));
    HistoryPlace {
        at: prompt.at,
        generation: 0,
        length: prompt.count + push(words, output).count,
        prompt_length: prompt.count,
        output_length: request.output.len() as u32,
    }
}

fn last(tokens: &[u32], count: u32) -> &[u32] {
    &tokens[tokens.len().saturating_sub(count as usize)..]
}
