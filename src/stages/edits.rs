//! A request's edits, history and stop rules as the fields of a job, and the lists that they
//! point to. The rules themselves are in `shaders/edits/` and `shaders/history/`.

use super::{Loan, LongList, Upload, trie};
use crate::api::{Lists, Request};
use crate::kernels::constants::*;
use crate::kernels::records::{HistoryPlace, List, Penalties, Scale, Stops};

pub fn biases(lists: Lists<'_>, words: &mut Upload) -> List {
    let at = words.words() as u32;
    for &(token, bias) in lists.logit_bias {
        words.push(&[token, bias.to_bits()]);
    }
    List { at, count: lists.logit_bias.len() as u32 }
}

pub fn penalties(request: &Request) -> Penalties {
    Penalties {
        repetition: Scale::of(request.repetition_penalty.into()),
        frequency: request.frequency_penalty,
        presence: request.presence_penalty,
        window: request.penalty_reach(),
        ways: (u32::from(request.repetition_skips_prompt) * PENALTY_SKIPS_PROMPT)
            | (u32::from(request.frequency_counts_prompt) * PENALTY_COUNTS_PROMPT)
            | (u32::from(request.repetition_last) * PENALTY_SCALES_LAST),
    }
}

pub fn stops(request: &Request, words: &mut Upload) -> Stops {
    let mut backwards: Vec<Vec<u32>> =
        request.stop_sequences.iter().map(|ids| ids.iter().rev().copied().collect()).collect();
    backwards.sort_unstable();
    Stops {
        sequences: if backwards.is_empty() { NOWHERE } else { words.push(&trie::pack(&backwards)).at },
        tokens: words.push(&request.stop_tokens),
        early_bans: request.stop_tokens.len() as u32 + words.push(&request.early_bans).count,
        min_tokens: request.min_tokens,
        max_tokens: request.max_tokens.unwrap_or(u32::MAX),
    }
}

/// `index` is the request's in its batch.
pub fn history(index: usize, request: &Request, lists: Lists<'_>, words: &mut Upload) -> HistoryPlace {
    let [prompt, output] = request.history_in_reach(lists);
    let mut lend_end = |list: LongList, whole: &[u32], end: &[u32]| {
        words.lend(Loan { request: index, list, words: whole.len() - end.len()..whole.len() })
    };
    let prompt = lend_end(LongList::Prompt, lists.prompt, prompt);
    let output = lend_end(LongList::Output, lists.output, output);
    HistoryPlace {
        at: prompt.at,
        generation: 0,
        drafts: 0,
        length: prompt.count + output.count,
        prompt_length: prompt.count,
        output_length: lists.output.len() as u32,
    }
}
