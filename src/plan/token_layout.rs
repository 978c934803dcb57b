//! Where in its buffer a batch writes each request's tokens.

use std::ops::Range;

use crate::api::error::at_most;
use crate::api::limits::{MAX_DRAFTS, MAX_REQUESTS};
use crate::api::validate::Rules;
use crate::api::{Error, Marks, Output, Request};

#[derive(Clone, Copy, Debug, Default)]
pub struct TokenLayout {
    pub slots: u32,
    /// Tokens in each slot's run or sorted list, or 0 if there is neither.
    pub run_width: u32,
    /// Whether the rows that the tokens were drawn from follow them.
    pub has_origins: bool,
}

impl TokenLayout {
    /// `fixed` is the slots and the most drafts.
    pub fn new(requests: &[Request], output: Option<Output>, fixed: Option<(u32, u32)>) -> Self {
        let (slots, run_width) = match (output, fixed) {
            (Some(output), _) => (requests.len() as u32, if let Output::SortedTopK(k) = output { k } else { 0 }),
            (None, Some((slots, drafts))) => (slots, drafts.saturating_add(1)),
            (None, None) => {
                let drafts = requests.iter().filter(|request| request.draft.is_some()).map(Request::draft_count);
                let ends = slots_of(requests).map(|slots| slots.end);
                (ends.max().unwrap_or(0), drafts.max().map_or(0, |most| most.saturating_add(1)))
            }
        };
        let branches = |request: &Request| request.beams > 0 || request.tree().is_some();
        Self { slots, run_width, has_origins: output.is_none() && requests.iter().any(branches) }
    }

    /// The words before the origins.
    pub fn token_words(self) -> u64 {
        u64::from(self.slots).saturating_mul(if self.run_width == 0 { 1 } else { 2 + u64::from(self.run_width) })
    }

    pub fn words(self, output: Option<Output>, vocab: u32) -> u64 {
        let origins = u64::from(self.slots) * u64::from(self.run_width.max(1)) * u64::from(self.has_origins);
        match output {
            Some(output) => output.values_per_request(vocab).saturating_mul(self.slots.into()),
            None => self.token_words().saturating_add(origins),
        }
    }

    pub fn validate(self, requests: &[Request], taken: &mut Marks) -> Result<(), Error> {
        at_most("token slots", self.slots.into(), MAX_REQUESTS.into())?;
        at_most("drafts of the token layout", self.run_width.saturating_sub(1).into(), MAX_DRAFTS.into())?;
        let some_choose = requests.iter().any(|request| request.slot.is_some());
        for (index, (request, slots)) in requests.iter().zip(slots_of(requests)).enumerate() {
            let (rules, drafts) = (Rules(index), request.draft_count());
            for slot in slots {
                rules.require(
                    slot < self.slots,
                    "slot",
                    slot,
                    format_args!("below {}, the token layout's slots", self.slots),
                )?;
                rules.require(!some_choose || taken.insert(slot), "slot", slot, "no earlier request's")?;
            }
            let most = self.run_width.saturating_sub(1);
            rules.require(
                drafts <= most,
                "draft",
                format_args!("{drafts} long"),
                format_args!("at most {most}, the token layout's"),
            )?;
        }
        Ok(())
    }
}

/// Each request's: one or, for a search, one for each beam. By default they follow one another.
pub fn slots_of(requests: &[Request]) -> impl Iterator<Item = Range<u32>> {
    requests.iter().scan(0u32, |next, request| {
        let count = request.beams.max(1);
        // The range must not be empty, or a slot at the end of the numbers would pass unseen.
        let first = request.slot.unwrap_or(*next).min(u32::MAX - count);
        *next = next.saturating_add(count);
        Some(first..first + count)
    })
}
