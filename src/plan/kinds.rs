//! Finds the requests of a batch that are alike, so that only the first of each kind is checked and planned.

use super::Inputs;

/// A request is compared with the first requests of so many kinds, the latest to be seen.
const RECENT_KINDS: usize = 8;

/// Gives each request the index of an earlier one that is alike, or else its own.
pub fn find_kinds(inputs: &Inputs<'_>, firsts: &mut Vec<u32>) {
    let (mut recent, mut known) = ([0; RECENT_KINDS], 0);
    let mut first_of = |index: usize| {
        let request = &inputs.requests[index];
        if !request.can_share() || inputs.lent.get(index).is_some_and(|lent| *lent != Default::default()) {
            return index;
        }
        let xtc_applies = |index: usize| inputs.uniforms(index).xtc_applies(0);
        let is_alike = |&first: &usize| {
            request.is_alike(&inputs.requests[first]) && (!request.tosses() || xtc_applies(index) == xtc_applies(first))
        };
        recent[..known.min(RECENT_KINDS)].iter().copied().find(is_alike).unwrap_or_else(|| {
            recent[known % RECENT_KINDS] = index;
            known += 1;
            index
        })
    };
    firsts.clear();
    firsts.extend((0..inputs.requests.len()).map(|index| first_of(index) as u32));
}
