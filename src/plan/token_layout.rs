//! Where in its buffer a batch writes each request's tokens.

use crate::api::error::at_most;
use crate::api::limits::{MAX_DRAFTS, MAX_REQUESTS};
use crate::api::validate::Rules;
use crate::api::{Error, Marks, Output, Request};

#[derive(Clone, Copy, Debug)]
pub struct TokenLayout {
    pub slots: u32,
    /// Tokens in each slot's run or sorted list, or 0 if there is neither.
    pub run_width: u32,
}

impl TokenLayout {
    /// `fixed` is the slots and the most drafts.
    pub fn new(requests: &[Request], output: Option<Output>, fixed: Option<(u32, u32)>) -> Self {
        match (output, fixed) {
            (Some(output), _) => {
                Self { slots: requests.len() as u32, run_width: if let Output::SortedTopK(k) = output { k } else { 0 } }
            }
            (None, Some((slots, drafts))) => Self { slots, run_width: drafts.saturating_add(1) },
            (None, None) => {
                let drafts = requests.iter().filter(|request| request.draft.is_some()).map(Request::draft_count);
                let past = |highest: Option<u32>| highest.map_or(0, |highest| highest.saturating_add(1));
                Self { slots: past(slots_of(requests).max()), run_width: past(drafts.max()) }
            }
        }
    }

    pub fn words(self, output: Option<Output>, vocab: u32) -> u64 {
        let each = match (output, self.run_width) {
            (Some(output), _) => output.values_per_request(vocab),
            (None, 0) => 1,
            (None, width) => 2 + u64::from(width),
        };
        each.saturating_mul(self.slots.into())
    }

    pub fn validate(self, requests: &[Request], taken: &mut Marks) -> Result<(), Error> {
        at_most("token slots", self.slots.into(), MAX_REQUESTS.into())?;
        at_most("drafts of the token layout", self.run_width.saturating_sub(1).into(), MAX_DRAFTS.into())?;
        let some_choose = requests.iter().any(|request| request.slot.is_some());
        for (index, (request, slot)) in requests.iter().zip(slots_of(requests)).enumerate() {
            let (rules, drafts) = (Rules(index), request.draft_count());
            rules.require(
                slot < self.slots,
                "slot",
                slot,
                format_args!("below {}, the token layout's slots", self.slots),
            )?;
            rules.require(!some_choose || taken.insert(slot), "slot", slot, "no earlier request's")?;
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

fn slots_of(requests: &[Request]) -> impl Iterator<Item = u32> {
    (0..).zip(requests).map(|(index, request)| request.slot.unwrap_or(index))
}
