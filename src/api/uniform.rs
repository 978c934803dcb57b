use crate::Request;

/// What a uniform decides. Each purpose has uniforms of its own.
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
/// result, so it is exact as an f32. For a request with a stream, the seed is [`stream_seed`].
pub fn seeded_uniform(seed: u64, step: u64, purpose: Purpose, position: u32) -> f64 {
    let decision = ((purpose as u64) << 32) | u64::from(position);
    let bits = split_mix(split_mix(split_mix(seed) ^ step) ^ decision);
    (bits >> 40) as f64 / f64::from(1 << 24)
}

/// The seed of one of a seed's independent streams. It is the same in every release.
///
/// Stream 0 is the seed itself. For any other, seed and stream pass in turn through SplitMix64.
pub fn stream_seed(seed: u64, stream: u32) -> u64 {
    if stream == 0 { seed } else { split_mix(split_mix(seed) ^ u64::from(stream)) }
}

pub(crate) fn split_mix(state: u64) -> u64 {
    let z = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// A request's uniforms at one step. Validation has made sure that each that matters is listed or seeded.
#[derive(Clone, Copy, Debug)]
pub struct Uniforms<'a> {
    request: &'a Request,
    step: u64,
    attempt: u32,
}

impl Request {
    /// Whether its history's count of steps moves its seed on.
    pub(crate) fn counts_steps(&self) -> bool {
        self.auto_step || (self.step == 0 && !self.fixed_step)
    }

    /// The steps whose uniforms one draw may use. The host cannot know how far a tree gets, so it counts every level.
    pub(crate) fn steps_spanned(&self) -> u32 {
        1 + self
            .tree()
            .and_then(|_| (1..=self.draft_count()).map(|position| self.depth_at(position)).max())
            .unwrap_or(0)
    }

    /// To the uniforms of so many steps later, unless its sequence sees to that.
    pub(crate) fn advance(&mut self, steps: u64) {
        if self.sequence.is_none() || !self.counts_steps() {
            (self.auto_step, self.step) = (self.counts_steps(), self.step.wrapping_add(steps));
        }
    }

    /// For a request that holds its own history.
    pub(crate) fn uniforms(&self) -> Uniforms<'_> {
        self.uniforms_after(self.output.len() as u64, 0)
    }

    pub(crate) fn uniforms_after(&self, steps_taken: u64, taken_back: u32) -> Uniforms<'_> {
        let step = self.step.wrapping_add(if self.counts_steps() { steps_taken } else { 0 });
        Uniforms { request: self, step, attempt: self.attempt.wrapping_add(taken_back) }
    }
}

impl Uniforms<'_> {
    fn seeded(self, purpose: Purpose, position: u32) -> Option<f64> {
        let seed = stream_seed(self.request.seed?, self.request.stream);
        // No stream reaches the upper half of the word.
        let seed = if self.attempt == 0 { seed } else { split_mix(split_mix(seed) ^ (u64::from(self.attempt) << 32)) };
        Some(seeded_uniform(seed, self.step, purpose, position))
    }

    fn listed_or_seeded(self, listed: Option<&f64>, purpose: Purpose, position: u32) -> Option<f64> {
        listed.copied().or_else(|| self.seeded(purpose, position))
    }

    /// Those of a position. In a tree they are those of the step that would draw there without drafts.
    pub fn at(self, position: u32) -> Self {
        let depth = self.request.tree().map_or(0, |_| self.request.depth_at(position));
        Self { step: self.step.wrapping_add(depth.into()), ..self }
    }

    pub fn draw(self) -> f64 {
        let (purpose, position) = match self.request.drafting {
            Some(position) => (Purpose::Draft, position),
            None if self.request.tree().is_some() => (Purpose::Draw, 0),
            None => (Purpose::Draw, self.request.draft_count()),
        };
        self.listed_or_seeded(self.request.uniform.as_ref(), purpose, position).unwrap_or(0.0)
    }

    pub fn accept(self, position: u32) -> f64 {
        let listed = self.request.draft.as_ref().and_then(|draft| draft.uniforms.get(position as usize));
        self.listed_or_seeded(listed, Purpose::Accept, position).unwrap_or(0.0)
    }

    /// The drafter's uniform, if the verifier must draw this position's draft again. That is where
    /// the draft model's distribution rests on what a drafter need not have known: the earlier
    /// drafts, the masks of a [`Draft`](super::Draft), or that its logits get no guidance here.
    pub fn redraft(self, position: u32) -> Option<f64> {
        let request = self.request;
        let draft = request.draft.as_ref().filter(|draft| draft.uniforms.is_empty() && request.uniform.is_none())?;
        let counts_output = request.bans_early(0) || !request.banned_tokens.is_empty();
        let reads_drafts = request.edit_reach() > 0 || counts_output || request.overrules();
        let may_differ = !draft.masks.is_empty() || request.guidance().is_some() || (position > 0 && reads_drafts);
        self.seeded(Purpose::Draft, position).filter(|_| may_differ && !request.is_greedy())
    }

    /// Drafting and verifying toss the same coin, so that both see one draft distribution.
    pub fn xtc_applies(self, position: u32) -> bool {
        let Request { xtc_probability, xtc_uniforms, drafting, .. } = self.request;
        let position = self.request.tree().map_or(position, |_| 0);
        let toss =
            || self.listed_or_seeded(xtc_uniforms.get(position as usize), Purpose::Xtc, drafting.unwrap_or(position));
        // Only a greedy request may come without a coin.
        *xtc_probability == 1.0
            || (*xtc_probability > 0.0 && toss().is_some_and(|coin| coin < (*xtc_probability).into()))
    }
}
