//! Turns requests into jobs, and packs the lists that they point to.

use std::borrow::Cow;
use std::ops::Range;

use super::area::Regions;
use super::{Inputs, Words, slots_of};
use crate::api::error::at_most;
use crate::api::{EarlyStopping, Error, Lists, LogprobsOf, Mask, Output, Request, Scored, Stage, TokenIds};
use crate::kernels::Switches;
use crate::kernels::constants::*;
use crate::kernels::records::{Action, Drafting, HistoryPlace, Job, List, Scale, Scores, Searching};
use crate::stages::{self, Luck, Route, Upload, below_one, edits, repeats, rules};

pub const MOST_MATCHING_PARTS: u32 = 32;
const USUAL_ACTIONS: usize = 4;

/// A job, before it has a place in a slice.
#[derive(Clone, Debug)]
pub struct Planned {
    pub job: Job,
    pub route: Route,
    /// Among [`Jobs::actions`].
    pub actions: Range<usize>,
    /// The uniform with which a job on the draft model's logits must draw, if any.
    pub redraft_u: Option<f32>,
    pub most_forced: u32,
}

impl Planned {
    pub fn has(&self, flags: u32) -> bool {
        self.job.flags & flags != 0
    }

    pub fn switches(&self) -> Switches {
        self.route.switches
            | Switches::EDITS.when(self.has(FLAG_EDITED))
            | Switches::RAW.when(self.has(FLAG_RAW_SUMMARIES))
            | Switches::MATCHES.when(self.has(FLAG_MATCHES))
            | Switches::BANS.when(self.job.banned.count > 0)
            | Switches::GUIDES.when(self.has(FLAG_GUIDED))
    }

    pub fn regions(&self) -> Regions {
        let Self { job, route, .. } = self;
        Regions {
            sums: route.finishes.end() > 0 || self.has(FLAG_WEIGHS),
            moments: self.has(FLAG_MOMENTS) || route.gathers_moments,
            band_peaks: route.rebases,
            raw_sums: self.has(FLAG_RAW_SUMMARIES),
            raw_counts: job.scores.count > 0,
            spreads: route.spreads.end() > 0,
            residuals: job.draft.count > 0 && job.draft.position == 0 && !self.has(FLAG_TREE),
            list: route.lists,
            overlay: self.has(FLAG_EDITED | FLAG_OVERRULED),
            dry_verdicts: self.has(FLAG_MATCHES),
            patches: self.patches().max(self.most_forced),
            shifts: self.shifts(),
            patterns: job.patterns.count,
            candidates: job.search.depth,
        }
    }

    /// The workgroups that `matches` needs for it. An invocation starts by matching from nothing, so it
    /// should have a fair stretch to go on with.
    pub fn matching_parts(&self) -> u32 {
        self.shifts().max(self.job.patterns.count).div_ceil(32 * LANES).min(MOST_MATCHING_PARTS)
    }

    /// The most tokens of its past that DRY or the n-gram ban can act on.
    pub fn shifts(&self) -> u32 {
        let Job { repeats, history, draft, .. } = self.job;
        (history.length + draft.count).min(if repeats.ngram > 0 { u32::MAX } else { repeats.dry_window })
    }

    /// The most quads that its edits can touch.
    pub fn patches(&self) -> u32 {
        let Job { biases, patterns, penalties, repeats, history, draft, .. } = self.job;
        biases.count + patterns.count + penalties.window.max(repeats.dry_window).min(history.length + draft.count)
    }
}

/// The jobs of a batch: one for each position of each request.
#[derive(Debug)]
pub struct Jobs<'a> {
    pub planned: Vec<Planned>,
    pub actions: Vec<Action>,
    pub words: Upload<'a>,
    pub shared: repeats::Shared,
}

impl<'a> Jobs<'a> {
    /// `words` is the upload so far.
    pub fn new(inputs: &Inputs<'a>, words: Upload<'a>) -> Result<Self, Error> {
        let planned = Vec::with_capacity(inputs.requests.len());
        let actions = Vec::with_capacity(inputs.requests.len() * USUAL_ACTIONS);
        let mut jobs = Self { planned, actions, words, shared: repeats::Shared::default() };
        for (index, slots) in slots_of(inputs.requests).enumerate() {
            jobs.push(inputs, index, slots.start);
            let bytes = 4 * jobs.words.words() as u64;
            at_most("bytes of histories, biases and masks from the host", bytes, inputs.limits.binding_bytes)?;
        }
        Ok(jobs)
    }

    /// With room for as many ordinary requests.
    pub fn upload_for(requests: usize) -> Upload<'a> {
        Upload::with_capacity(requests * (size_of::<Job>() + USUAL_ACTIONS * size_of::<Action>()) / 4 + 256)
    }

    fn push(&mut self, inputs: &Inputs<'a>, index: usize, slot: u32) {
        let (request, lists, uniforms) = (&inputs.requests[index], inputs.lists(index), inputs.uniforms(index));
        let mut shared = Job { slot, ..self.shared_fields(inputs, request, lists) };
        shared.draft.redraw_u = below_one(uniforms.draw());
        let filtering = as_needed_for(inputs, request);
        let shared_mask = match (lists.lent_mask, &request.mask) {
            _ if !request.masks_by_row().is_empty() => None,
            (Some(lent), _) => Some(self.place_words(inputs, lent)),
            (None, own) => own.as_ref().map(|mask| self.place_mask(inputs, mask)),
        };
        let mut beams =
            request.search.zip(inputs.sequences).into_iter().flat_map(|(search, pool)| {
                pool.members(search).map(|member| (pool.word_of(member), member.generation))
            });
        for position in 0..=request.more_rows() {
            let (first_action, own) = (self.actions.len(), uniforms.at(position));
            let luck = Luck { xtc_applies: own.xtc_applies(position), draw_uniform: own.draw() };
            let route = match request.beams {
                0 => Route::push(&filtering, inputs.logits.layout.vocab, luck, &mut self.actions),
                _ => Route::without_actions(request.renormalize),
            };
            let mut job =
                Job { row: request.row + position, scan_scale: route.scan_scale.unwrap_or_default(), ..shared };
            job.flags |= flag(FLAG_WEIGHS, route.scan_scale.is_some())
                | flag(FLAG_MOMENTS, route.switches.has(Switches::MOMENTS));
            (job.draft.position, job.draft.depth) = (position, request.depth_at(position));
            if let Some((at, generation)) = beams.next() {
                (job.slot, job.history) = (slot + position, HistoryPlace { at, generation, ..job.history });
            }
            if let Some((tree, node)) = request.tree().zip(position.checked_sub(1)) {
                let mut path = Vec::from_iter(tree.path_back(position));
                path.reverse();
                (job.draft.path, job.draft.parent) = (self.words.push(&path).at, tree.position_before(node));
            }
            if position < job.draft.count {
                job.draft.accept_u = below_one(uniforms.accept(position));
                if let Some(TokenIds::Host(tokens)) = request.draft.as_ref().map(|draft| &draft.tokens) {
                    job.draft.host_token = tokens[position as usize];
                }
            }
            let own = request.masks_by_row().get(position as usize);
            if let Some((mask, is_buffer)) = own.map(|mask| self.place_mask(inputs, mask)).or(shared_mask) {
                job.mask = mask;
                job.flags |= FLAG_EDITED | flag(FLAG_BUFFER_MASK, is_buffer);
            }
            let redraft_u = uniforms.redraft(position).map(below_one);
            let mut planned = Planned {
                job,
                route,
                actions: first_action..self.actions.len(),
                redraft_u,
                most_forced: rules::most_forced(request),
            };
            let bans_stops = job.stops.min_tokens > 0 && job.stops.tokens.count > 0;
            planned.job.flags |= flag(FLAG_EDITED, planned.patches() > 0 || bans_stops || job.banned.count > 0)
                | flag(FLAG_EDITED | FLAG_MATCHES, planned.shifts() > 0 || job.patterns.count > 0);
            self.planned.push(planned);
        }
    }

    /// What all the positions of a request have in common.
    fn shared_fields(&mut self, inputs: &Inputs<'_>, request: &Request, lists: Lists<'a>) -> Job {
        let words = &mut self.words;
        let first_word = |buffer: Option<Words>| buffer.map(|buffer| buffer.first_word(inputs.limits.alignment));
        let mut job = Job {
            result: NOWHERE,
            flags: flag(FLAG_MIROSTAT, request.mirostat_tau.is_some())
                | flag(FLAG_GUIDED, request.guidance().is_some())
                | flag(FLAG_OVERRULED, request.overrules()),
            temperature: Scale::of(if request.temperature == 0.0 { 1.0 } else { request.temperature.into() }),
            mask: List { at: NOWHERE, count: 0 },
            biases: edits::biases(lists, words),
            patterns: repeats::patterns(request, words),
            penalties: edits::penalties(request),
            repeats: self.shared.repeats(request, words),
            guidance: rules::guidance(request),
            banned: rules::banned(request, words),
            forced: rules::forced(request, words),
            thinking: rules::thinking(request, words),
            timestamps: rules::timestamps(request, inputs.logits.layout.vocab),
            dynamic: stages::dynamic_temperature(request),
            mirostat: stages::mirostat(request),
            history: edits::history(request, lists, words),
            stops: edits::stops(request, words),
            draft: Drafting { count: request.draft_count(), model_job: NOWHERE, ..Drafting::default() },
            ..Job::default()
        };
        if let Some(count) = inputs.top_logprobs(request) {
            job.top_logprobs = count;
            job.flags |= match request.logprobs_of() {
                LogprobsOf::Raw => FLAG_LOGPROBS | FLAG_RAW_LOGPROBS | FLAG_RAW_SUMMARIES,
                LogprobsOf::Edited => FLAG_LOGPROBS | FLAG_EDITED_LOGPROBS,
                LogprobsOf::Final => FLAG_LOGPROBS,
            };
        }
        if let Some(Scored(tokens)) = request.score.as_ref().filter(|_| inputs.output.is_none()) {
            let (at, stride, is_buffer) = place_tokens(tokens, first_word(inputs.scored_tokens), words);
            job.scores = Scores { at, stride, count: tokens.count(), results_at: 0 };
            job.flags |= FLAG_RAW_SUMMARIES
                | flag(FLAG_BUFFER_SCORES, is_buffer)
                | flag(FLAG_ONLY_SCORES, request.only_scores());
        }
        if let Some(sequence) = request.sequence {
            let slots = inputs.sequences.expect("validated");
            job.flags |= FLAG_SEQUENCE | flag(FLAG_RECALLS, request.mirostat_tau.is_some() || inputs.output.is_some());
            let (at, generation) = (slots.word_of(sequence), sequence.generation);
            job.history = HistoryPlace { at, generation, length: slots.capacity(), ..job.history };
            if let Some(position) = request.drafting.filter(|_| request.is_drafter()) {
                job.flags |= FLAG_DRAFTING;
                job.history.drafts = position;
            }
        }
        if let Some(draft) = &request.draft {
            let (at, stride, is_buffer) = place_tokens(&draft.tokens, first_word(inputs.draft_tokens), words);
            job.draft = Drafting { at, stride, ..job.draft };
            job.flags |= flag(FLAG_BUFFER_DRAFTS, is_buffer) | flag(FLAG_TREE, request.tree().is_some());
        }
        if let Some((search, pool)) = request.search.zip(inputs.sequences) {
            let members =
                Vec::from_iter(pool.members(search).flat_map(|member| [pool.word_of(member), member.generation]));
            job.search = Searching {
                beams: search.beams,
                depth: request.beam_depth(),
                considered: request.considered_candidates(),
                members: words.push(&members).at,
                length_penalty: request.length_penalty,
                stops_early: (request.early_stopping == EarlyStopping::Always).into(),
                hoped_length: request.hoped_length(),
            };
            job.history.length = pool.capacity();
            let multiplies = request.repetition_penalty != 1.0 && request.penalty_reach() > 0;
            job.flags |= FLAG_BEAM
                | FLAG_SEQUENCE
                | flag(FLAG_PENALIZES_LATE, multiplies)
                | flag(FLAG_RAW_SUMMARIES, multiplies || !request.renormalize)
                | flag(FLAG_EDITED_LOGPROBS, request.renormalize);
        }
        job
    }

    fn place_words(&mut self, inputs: &Inputs<'_>, mask: &'a [u32]) -> (List, bool) {
        (self.words.lend(&mask[..mask.len().min(inputs.logits.layout.vocab.div_ceil(32) as usize)]), false)
    }

    /// Also whether it is in the batch's buffer of masks.
    fn place_mask(&mut self, inputs: &Inputs<'_>, mask: &'a Mask) -> (List, bool) {
        match mask {
            Mask::Words(mask) => self.place_words(inputs, mask),
            Mask::Row(row) => {
                let (masks, width) = inputs.masks.expect("validated");
                (List { at: masks.first_word(inputs.limits.alignment) + row * width, count: width }, true)
            }
        }
    }
}

/// Where the first is, their stride, and whether they are in a buffer rather than in `words`.
fn place_tokens(tokens: &TokenIds, first_word: Option<u32>, words: &mut Upload<'_>) -> (u32, u32, bool) {
    match *tokens {
        TokenIds::Host(ref tokens) => (words.push(tokens).at, 1, false),
        TokenIds::Buffer { count: 0, .. } => (0, 0, false),
        TokenIds::Buffer { first, stride, .. } => (first_word.expect("validated") + first, stride, true),
    }
}

fn flag(flag: u32, condition: bool) -> u32 {
    if condition { flag } else { 0 }
}

/// The request whose filters run. Some outputs are the final distribution of a plainer one.
fn as_needed_for<'a>(inputs: &Inputs<'_>, request: &'a Request) -> Cow<'a, Request> {
    let reports_final = request.top_logprobs.is_some() && request.final_logprobs;
    let only = |stage: Stage| Request::new(0).order([stage]).temperature(request.temperature);
    match inputs.output_kind() {
        None if request.only_scores() || (inputs.only_reports && !reports_final) => Cow::Owned(Request {
            top_logprobs: request.top_logprobs,
            ..Request::greedy(0).edited_logprobs(request.edited_logprobs)
        }),
        Some(Output::ScaledLogits) => Cow::Owned(only(Stage::Temperature).temperature(0.0)),
        Some(Output::Softmax) => Cow::Owned(only(Stage::Temperature)),
        Some(Output::SortedTopK(k)) => Cow::Owned(only(Stage::TopK).temperature(1.0).top_k(k)),
        _ => Cow::Borrowed(request),
    }
}
