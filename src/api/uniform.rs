use crate::Request;

/// What a uniform decides. Each purpose has a stream of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// The token. Its position is the number of drafts before it.
    Draw = 0,
    /// A draft model's token.
    Draft = 1,
    /// Whether a draft is accepted.
    Accept = 2,
    /// Whether XTC applies.
    Xtc = 3,
}

/// The uniform in [0, 1) that a seeded request uses. It is the same in every release.
///
/// Seed, step, and purpose with position pass in turn through SplitMix64. The top 24 bits are the
/// result, so it is exact as an f32.
pub fn seeded_uniform(seed: u64, step: u64, purpose: Purpose, position: u32) -> f64 {
    let stream = ((purpose as u64) << 32) | u64::from(position);
    let bits = split_mix(split_mix(split_mix(seed) ^ step) ^ stream);
    (bits >> 40) as f64 / f64::from(1 << 24)
}

pub(crate) fn split_mix(state: u64) -> u64 {
    let z = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

// Validation has made sure that each uniform that matters is listed or seeded.
impl Request {
    fn listed_or_seeded(&self, listed: Option<&f64>, purpose: Purpose, position: u32) -> f64 {
        let seeded = || self.seed.map(|seed| seeded_uniform(seed, self.step, purpose, position));
        listed.copied().or_else(seeded).unwrap_or(0.0)
    }

    pub(crate) fn draw_uniform(&self) -> f64 {
        match self.drafting {
            Some(position) => self.listed_or_seeded(self.uniform.as_ref(), Purpose::Draft, position),
            None => self.listed_or_seeded(self.uniform.as_ref(), Purpose::Draw, self.draft_count()),
        }
    }

    pub(crate) fn accept_uniform(&self, position: u32) -> f64 {
        let listed = self.draft.as_ref().and_then(|draft| draft.uniforms.get(position as usize));
        self.listed_or_seeded(listed, Purpose::Accept, position)
    }

    /// The drafter's uniform, if the verifier must draw this position's draft again. That is where
    /// the draft model's distribution rests on what a drafter need not have known: the earlier
    /// drafts, or the masks of a [`Draft`](super::Draft).
    pub(crate) fn redraft_uniform(&self, position: u32) -> Option<f64> {
        let draft = self.draft.as_ref().filter(|draft| draft.uniforms.is_empty() && self.uniform.is_none())?;
        let reads_drafts = self.edit_reach() > 0 || (self.min_tokens > 0 && !self.stop_tokens.is_empty());
        let may_differ = !self.is_greedy() && (!draft.masks.is_empty() || (position > 0 && reads_drafts));
        self.seed.filter(|_| may_differ).map(|seed| seeded_uniform(seed, self.step, Purpose::Draft, position))
    }

    /// Drafting and verifying toss the same coin, so that both see one draft distribution.
    pub(crate) fn xtc_applies(&self, position: u32) -> bool {
        let listed = self.xtc_uniforms.get(position as usize);
        // Only a greedy request may come without a coin.
        let has_coin = listed.is_some() || self.seed.is_some() || self.xtc_probability == 1.0;
        has_coin
            && self.listed_or_seeded(listed, Purpose::Xtc, self.drafting.unwrap_or(position))
                < self.xtc_probability.into()
    }
}
