//! A request that was read from settings, as an object with the keys of JavaScript's `Request` in snake case.

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::api::{Draft, EarlyStopping, Mask, Request, Stage, TokenIds};
use crate::replies::Real;

/// Those that differ from the default.
pub struct Fields<'a>(pub &'a Request);

/// A field that `Request` gains does not compile until it is in one of the three lists.
macro_rules! write_fields {
    (
        $map:ident, $request:expr,
        plain { $($plain:ident),* }
        converted { $($converted:ident => $value:expr,)* }
        left_out { $($left_out:ident),* }
    ) => {
        let (Request { $($plain,)* $($converted,)* $($left_out: _),* }, default) = ($request, Request::default());
        $(if *$plain != default.$plain {
            $map.serialize_entry(stringify!($plain), $plain)?;
        })*
        $(if *$converted != default.$converted {
            $map.serialize_entry(stringify!($converted), &$value)?;
        })*
    };
}

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        write_fields! {
            map, self.0,
            plain {
                row, guidance_row, guidance_scale, bad_words_ids, repetition_penalty, frequency_penalty,
                presence_penalty, penalty_window, dry_multiplier, dry_base, dry_allowed_length, dry_window,
                no_repeat_ngram_size, banned_tokens, timestamp_begin, timestamp_eot, max_initial_timestamp,
                forced_tokens, thinking_budget, thinking_start, thinking_end, temperature, temperature_last,
                dynatemp_range, dynatemp_exponent, top_n_sigma, top_h, top_k, keep_ties, top_p, min_p, top_a, typical_p,
                epsilon_cutoff, eta_cutoff, xtc_probability, xtc_threshold, mirostat_tau, mirostat_eta, mirostat_mu,
                uniform, xtc_uniforms, stream, auto_step, drafting, prompt, output, stop_tokens, stop_sequences,
                min_tokens, max_tokens, top_logprobs, final_logprobs, edited_logprobs, beams, length_penalty,
                renormalize
            }
            converted {
                mask => mask.as_ref().map(words),
                logit_bias => Vec::from_iter(logit_bias.iter().map(|&(token, bias)| (token, Real(bias)))),
                sequence_bias => Vec::from_iter(sequence_bias.iter().map(|(ids, bias)| (ids, Real(*bias)))),
                dry_breakers => dry_breakers.as_ref().map(|set| &set.0.sequences),
                // JavaScript's numbers would round them.
                seed => seed.map(|seed| seed.to_string()),
                step => step.to_string(),
                score => score.as_ref().map(|scored| on_host(&scored.0)),
            }
            // The first three follow, and no file can give the rest.
            left_out { order, early_stopping, draft, slot, sequence, search, beam_masks }
        }
        if let Some(order) = self.0.order.as_ref().filter(|order| *order != Stage::ALL) {
            map.serialize_entry("order", &Vec::from_iter(order.iter().map(|stage| stage.name())))?;
        }
        match self.0.early_stopping {
            EarlyStopping::Heuristic => {}
            EarlyStopping::Always => map.serialize_entry("early_stopping", &true)?,
            EarlyStopping::Never => map.serialize_entry("early_stopping", "never")?,
        }
        self.0.draft.as_ref().map_or(Ok(()), |draft| write_draft(&mut map, draft))?;
        map.end()
    }
}

fn write_draft<Map: SerializeMap>(map: &mut Map, draft: &Draft) -> Result<(), Map::Error> {
    let Draft { tokens, row, uniforms, masks, parents } = draft;
    map.serialize_entry("draft_tokens", on_host(tokens))?;
    row.map_or(Ok(()), |row| map.serialize_entry("draft_row", &row))?;
    map.serialize_entry("draft_uniforms", uniforms)?;
    map.serialize_entry("draft_masks", &Vec::from_iter(masks.iter().map(words)))?;
    map.serialize_entry("draft_parents", &Vec::from_iter(parents.iter().map(|parent| parent.map_or(-1, i64::from))))
}

fn words(mask: &Mask) -> &[u32] {
    let Mask::Words(words) = mask else { unreachable!("a file names no buffer") };
    words
}

fn on_host(ids: &TokenIds) -> &[u32] {
    let TokenIds::Host(ids) = ids else { unreachable!("a file names no buffer") };
    ids
}
