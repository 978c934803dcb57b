//! The edits that match the end of the history: DRY, the n-gram ban and the sequence biases.
//! The rules themselves are in `shaders/history/matches.wgsl` and `shaders/edits/`.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Upload, trie};
use crate::api::{Breakers, Request};
use crate::kernels::constants::NOWHERE;
use crate::kernels::records::{List, Repeats};

/// Where the lists that requests tend to share already are in a batch's words.
#[derive(Debug, Default)]
pub struct Shared {
    /// By the address of the set.
    breakers: HashMap<usize, u32>,
    /// By the bits of the multiplier and the base.
    dry_penalties: HashMap<[u32; 2], List>,
}

impl Shared {
    pub fn clear(&mut self) {
        self.breakers.clear();
        self.dry_penalties.clear();
    }

    fn breakers(&mut self, breakers: &Breakers, words: &mut Upload) -> u32 {
        let packed = || breakers.0.packed.get_or_init(|| trie::pack(&breakers.0.sequences));
        *self.breakers.entry(Arc::as_ptr(&breakers.0).addr()).or_insert_with(|| words.push(packed()).at)
    }

    /// What DRY adds for each length past the allowed one. A GPU's own powers are not exact enough.
    fn dry_penalties(&mut self, request: &Request, words: &mut Upload) -> List {
        *self.dry_penalties.entry([request.dry_multiplier, request.dry_base].map(f32::to_bits)).or_insert_with(|| {
            let penalties =
                (0..=request.dry_most_exponent()).map(|exponent| (-request.dry_penalty(exponent)).to_bits());
            words.push(&Vec::from_iter(penalties))
        })
    }

    pub fn repeats(&mut self, request: &Request, words: &mut Upload) -> Repeats {
        let ngram = request.no_repeat_ngram_size;
        let plain = Repeats { ngram, longest: ngram.saturating_sub(1), breakers: NOWHERE, ..Repeats::default() };
        if request.dry_reach() == 0 {
            return plain;
        }
        Repeats {
            longest: plain.longest.max(request.dry_allowed_length + request.dry_most_exponent()),
            dry_window: request.dry_reach(),
            dry_allowed: request.dry_allowed_length,
            dry_penalties: self.dry_penalties(request, words),
            breakers: request.dry_breakers.as_ref().map_or(NOWHERE, |breakers| self.breakers(breakers, words)),
            ..plain
        }
    }
}

/// The sequence biases, by their last token, and then the bans.
pub fn patterns(request: &Request, words: &mut Upload) -> List {
    let bans = request.bad_words_ids.iter().map(|ids| (ids, f32::NEG_INFINITY));
    let mut patterns: Vec<_> = request.sequence_bias.iter().map(|(ids, value)| (ids, *value)).chain(bans).collect();
    patterns.sort_by_key(|&(ids, value)| (value == f32::NEG_INFINITY, ids.last()));
    let entry = |&(ids, value): &(&Vec<u32>, f32)| [words.push(ids).at, ids.len() as u32, value.to_bits()];
    let entries: Vec<[u32; 3]> = patterns.iter().map(entry).collect();
    List { count: entries.len() as u32, ..words.push(entries.as_flattened()) }
}
