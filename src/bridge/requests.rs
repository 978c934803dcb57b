//! A batch's requests as JavaScript sends them: a line of settings for each, and whatever no request file could say.

use serde::Deserialize;

use crate::api::uniform::split_mix;
use crate::api::*;
use crate::bridge::Kept;
use crate::bridge::Span;
use crate::bridge::pools::{Handle, SearchHandle};
use crate::settings::Settings;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
enum AnyMask {
    Words(Span),
    Row(u32),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Extras {
    slot: Option<u32>,
    sequence: Option<Handle>,
    search: Option<SearchHandle>,
    breakers: Option<u32>,
    mask: Option<AnyMask>,
    prompt: Option<Span>,
    output: Option<Span>,
    draft_masks: Option<Vec<AnyMask>>,
    beam_masks: Option<Vec<AnyMask>>,
    /// The first, the stride and the count, in a buffer.
    draft_tokens: Option<[u32; 3]>,
    score: Option<[u32; 3]>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Requests {
    extras: Vec<Extras>,
    /// Seeds the requests that have no seed.
    pub entropy: u64,
    pub pool: Option<u32>,
}

pub fn made_up_seed(entropy: u64, index: usize) -> u64 {
    split_mix(entropy) ^ index as u64
}

impl Extras {
    fn apply(&self, request: &mut Request, words: &[u32], breakers: &Kept<Breakers>) -> Result<(), Error> {
        let mask = |mask: AnyMask| match mask {
            AnyMask::Words(span) => Mask::Words(span.of(words).to_vec()),
            AnyMask::Row(row) => Mask::Row(row),
        };
        (request.slot, request.sequence) = (self.slot, self.sequence.map(Sequence::from));
        let within = |own: Mask, allowed: Option<&Mask>| match allowed {
            Some(Mask::Words(allowed)) => own.within(allowed),
            _ => own,
        };
        if let Some(own) = self.mask {
            request.mask = Some(within(mask(own), request.mask.as_ref()));
        }
        if let Some(id) = self.breakers {
            let set = breakers.get(&id).ok_or_else(|| Error::argument("dry_breakers", "destroyed", "alive"))?;
            request.dry_breakers = Some(set.clone());
        }
        if let Some([first, stride, count]) = self.score {
            request.score = Some(Scored::in_buffer(first, stride, count));
        }
        if let Some([first, stride, count]) = self.draft_tokens {
            request.draft.get_or_insert_with(|| Draft::new([])).tokens = TokenIds::Buffer { first, stride, count };
        }
        if let Some(masks) = &self.draft_masks {
            let allowed = &mut request.draft.get_or_insert_with(|| Draft::new([])).masks;
            *allowed = masks.iter().enumerate().map(|(nth, &own)| within(mask(own), allowed.get(nth))).collect();
        }
        request.beam_masks = self.beam_masks.iter().flatten().copied().map(mask).collect();
        request.search = self.search.map(Search::from);
        if let (Some(search), 0) = (request.search, request.beams) {
            request.beams = search.beams;
        }
        Ok(())
    }
}

impl Requests {
    pub fn read(
        &self,
        vocab: u32,
        settings: &str,
        words: &[u32],
        breakers: &Kept<Breakers>,
    ) -> Result<Vec<Request>, Error> {
        let vocab = layout::validate_vocab(vocab as usize)?;
        let mut next_row = 0u32;
        let mut request = |index: usize, extras: &Extras, settings: &str| {
            let mut request = Request::new(next_row);
            Settings::from_json(settings)?.apply(&mut request, vocab)?;
            extras.apply(&mut request, words, breakers)?;
            next_row = next_row.saturating_add(request.beams.max(1));
            // A drafter and its verifier must share a seed, so theirs cannot be made up.
            let speculates = request.draft.is_some() || request.drafting.is_some();
            if request.seed.is_none() && !request.only_scores() && !speculates {
                request.seed = Some(made_up_seed(self.entropy, index));
            }
            Ok(request)
        };
        let numbered = self.extras.iter().zip(settings.lines()).enumerate().map(|(index, (extras, settings))| {
            request(index, extras, settings).map_err(|error| match error {
                Error::InvalidArgument { name, value, expected } => {
                    Error::InvalidRequest { request: index, field: name, value, expected }
                }
                other => other,
            })
        });
        numbered.collect()
    }

    pub fn pool<'a, Pool>(&self, pools: &'a Kept<Pool>) -> Result<Option<&'a Pool>, Error> {
        self.pool.map(|id| pools.get(&id).ok_or(Error::StaleSequence)).transpose()
    }

    pub fn lent<'a>(&self, words: &'a [u32]) -> Vec<Lent<'a>> {
        let list = |span: Option<Span>| span.map(|span| span.of(words));
        self.extras
            .iter()
            .map(|extras| Lent { prompt: list(extras.prompt), output: list(extras.output), ..Lent::default() })
            .collect()
    }
}
