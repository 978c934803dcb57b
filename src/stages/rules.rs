//! Guidance, and the rules that go by the output's length or ban most of a row, as the fields of a job.
//! The rules themselves are in `shaders/rules/`, `shaders/edits/positions.wgsl` and `shaders/source/guidance.wgsl`.

use super::Upload;
use crate::api::Request;
use crate::kernels::records::{Guidance, List, Thinking, Timestamps};

/// Its row is yet to be placed.
pub fn guidance(request: &Request) -> Guidance {
    let on = |(_, scale): (u32, f32)| Guidance { start: 0, scale, widest_lead: f32::MAX / 2.0 / scale.abs().max(0.5) };
    request.guidance().map(on).unwrap_or_default()
}

pub fn banned(request: &Request, words: &mut Upload) -> List {
    let mut list = words.push(&[]);
    for (position, tokens) in &request.banned_tokens {
        tokens.iter().for_each(|&token| list.count += words.push(&[*position, token]).count / 2);
    }
    list
}

pub fn forced(request: &Request, words: &mut Upload) -> List {
    let entry = |(position, tokens): &(u32, Vec<u32>)| [*position, words.push(tokens).at, tokens.len() as u32];
    let entries: Vec<[u32; 3]> = request.forced_tokens.iter().map(entry).collect();
    List { count: entries.len() as u32, ..words.push(entries.as_flattened()) }
}

/// The most tokens that the request forces at once.
pub fn most_forced(request: &Request) -> u32 {
    request
        .forced_tokens
        .iter()
        .fold(request.thinking_budget.is_some().into(), |most, (_, tokens)| most.max(tokens.len() as u32))
}

pub fn thinking(request: &Request, words: &mut Upload) -> Thinking {
    let on = |budget| Thinking {
        budget,
        start: words.push(&request.thinking_start),
        end: words.push(&request.thinking_end),
    };
    request.thinking_budget.map(on).unwrap_or_default()
}

pub fn timestamps(request: &Request, vocab: u32) -> Timestamps {
    let on = |(begin, eot): (u32, u32)| Timestamps { begin, eot, initial_end: request.initial_timestamps_end(vocab) };
    request.timestamp_begin.zip(request.timestamp_eot).map(on).unwrap_or_default()
}
