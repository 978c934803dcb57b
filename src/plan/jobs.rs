//! Turns requests into jobs, and packs the lists that they point to.

use std::borrow::Cow;
use std::ops::Range;

use super::area::Regions;
use super::slices::draft_row;
use super::{Inputs, Words};
use crate::api::error::at_most;
use crate::api::{EarlyStopping, Error, LogprobsOf, MaskPart, Output, Request, Scored, Stage, TokenIds};
use crate::kernels::Switches;
use crate::kernels::constants::*;
use crate::kernels::records::{Action, Drafting, HistoryPlace, Job, List, MaskPlace, Scale, Scores, Searching};
use crate::stages::{self, Loan, LongList, Route, Upload, edits, repeats, rules};

pub const MOST_MATCHING_PARTS: u32 = 32;

/// A job, before it has a row and a place in a slice. Requests that are alike share it.
#[derive(Clone, Debug)]
pub struct Planned {
    pub job: Job,
    pub route: Route,
    /// Among [`Jobs::actions`].
    pub actions: Range<usize>,
    most_forced: u32,
    /// Of its area, which `job.area` lays out from word zero on.
    pub area_words: u32,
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

    fn regions(&self) -> Regions {
        let Self { job, route, .. } = self;
        Regions {
            sums: route.finishes.end() > 0 || self.has(FLAG_WEIGHS),
            moments: self.has(FLAG_MOMENTS) || route.gathers_moments,
            band_peaks: route.rebases,
            raw_sums: self.has(FLAG_RAW_SUMMARIES),
            raw_counts: job.scores.count > 0,
            spreads: route.spreads.end() > 0,
            redraws: self.has(FLAG_ADAPTIVE)
                || (job.draft.count > 0 && job.draft.position == 0 && !self.has(FLAG_TREE)),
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
        self.shifts().max(self.job.patterns.count).div_ceil(32 * FRONT_LANES).min(MOST_MATCHING_PARTS)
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
#[derive(Debug, Default)]
pub struct Jobs {
    pub planned: Vec<Planned>,
    pub actions: Vec<Action>,
    /// For each request, the first of its own among `planned`.
    pub starts: Vec<u32>,
    shared: repeats::Shared,
}

impl Jobs {
    /// `firsts` gives each request the first that is alike.
    pub fn plan(&mut self, inputs: &Inputs<'_>, firsts: &[u32], words: &mut Upload) -> Result<(), Error> {
        self.planned.clear();
        self.actions.clear();
        self.starts.clear();
        self.shared.clear();
        for (index, &first) in firsts.iter().enumerate() {
            self.starts.push(self.starts.get(first as usize).copied().unwrap_or(self.planned.len() as u32));
            if first as usize == index {
                self.push(inputs, index, words);
                let bytes = 4 * words.words() as u64;
                at_most("bytes of histories, biases and masks from the host", bytes, inputs.limits.binding_bytes)?;
            }
        }
        Ok(())
    }

    fn push(&mut self, inputs: &Inputs<'_>, index: usize, words: &mut Upload) {
        let (request, uniforms, vocab) = (&inputs.requests[index], inputs.uniforms(index), inputs.logits.layout.vocab);
        let mut shared = self.shared_fields(inputs, index, words);
        if request.masks_by_row().is_empty() {
            place_masks(&mut shared, inputs, index, 0, words);
        }
        let filtering = as_needed_for(inputs, request);
        let mut beams =
            request.search.zip(inputs.sequences).into_iter().flat_map(|(search, pool)| {
                pool.members(search).map(|member| (pool.word_of(member), member.generation))
            });
        for position in 0..=request.more_rows() {
            let (first_action, xtc_applies) = (self.actions.len(), uniforms.at(position).xtc_applies(position));
            let route = match request.beams {
                0 => Route::push(&filtering, vocab, xtc_applies, &mut self.actions),
                _ => Route::without_actions(request.renormalize.then_some(1.0)),
            };
            let mut job = Job { scan_scale: route.scan_scale.unwrap_or_default(), ..shared };
            job.flags |= flag(FLAG_WEIGHS, route.scan_scale.is_some())
                | flag(FLAG_ADAPTIVE | FLAG_RECALLS, filtering.adaptive_target.is_some())
                | flag(FLAG_MOMENTS, route.switches.has(Switches::MOMENTS));
            (job.draft.position, job.draft.depth) = (position, request.depth_at(position));
            if let Some((at, generation)) = beams.next() {
                job.history = HistoryPlace { at, generation, ..job.history };
            }
            if let Some((tree, node)) = request.tree().zip(position.checked_sub(1)) {
                let mut path = Vec::from_iter(tree.path_back(position));
                path.reverse();
                (job.draft.path, job.draft.parent) = (words.push(&path).at, tree.position_before(node));
            }
            if position < job.draft.count {
                let has_draft_logits = draft_row(request).is_some() && !inputs.draft_rows_are_probabilities;
                job.flags |= flag(FLAG_REDRAFTS, has_draft_logits && uniforms.redraft(position).is_some());
                if let Some(TokenIds::Host(tokens)) = request.draft.as_ref().map(|draft| &draft.tokens) {
                    job.draft.host_token = tokens[position as usize];
                }
            }
            if !request.masks_by_row().is_empty() {
                place_masks(&mut job, inputs, index, position, words);
            }
            let (actions, most_forced) = (first_action..self.actions.len(), rules::most_forced(request));
            let mut planned = Planned { job, route, actions, most_forced, area_words: 0 };
            let bans_stops = request.bans_early(0);
            planned.job.flags |= flag(FLAG_EDITED, planned.patches() > 0 || bans_stops || job.banned.count > 0)
                | flag(FLAG_EDITED | FLAG_MATCHES, planned.shifts() > 0 || job.patterns.count > 0);
            planned.job.area = planned.regions().lay_out(vocab, &mut planned.area_words);
            self.planned.push(planned);
        }
    }

    /// What all the positions of a request have in common.
    fn shared_fields(&mut self, inputs: &Inputs<'_>, index: usize, words: &mut Upload) -> Job {
        let (request, lists) = (&inputs.requests[index], inputs.lists(index));
        let first_word = |buffer: Option<Words>| buffer.map(|buffer| buffer.first_word(inputs.limits.alignment));
        let mut job = Job {
            flags: flag(FLAG_MIROSTAT, request.mirostat_tau.is_some())
                | flag(FLAG_GUIDED, request.guidance().is_some())
                | flag(FLAG_FORCED_KEEP_LOGITS, request.forced_keep_logits)
                | flag(FLAG_BIASES_LAST, request.bias_last)
                | flag(FLAG_OVERRULED, request.overrules()),
            temperature: Scale::of(if request.temperature == 0.0 { 1.0 } else { request.temperature.into() }),
            mask: MaskPlace { words: List { at: NOWHERE, count: 0 }, is_in_buffer: 0 },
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
            min_keep: request.min_keep,
            mirostat: stages::mirostat(request),
            adaptive: stages::adaptive(request),
            carried: stages::carried(request.first_state()),
            history: edits::history(index, request, lists, words),
            stops: edits::stops(request, words),
            draft: Drafting { count: request.draft_count(), model_job: NOWHERE, ..Drafting::default() },
            ..Job::default()
        };
        if let Some(count) = inputs.top_logprobs(request) {
            job.top_logprobs = count;
            job.flags |= match request.reported_logits() {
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
        if let Some(slots) = request.sequence.and(inputs.sequences) {
            job.flags |= FLAG_SEQUENCE | flag(FLAG_RECALLS, request.carries_state() || inputs.output.is_some());
            job.history.length = slots.capacity();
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
}

fn place_masks(job: &mut Job, inputs: &Inputs<'_>, index: usize, position: u32, words: &mut Upload) {
    let (mut placed, mut count) = ([MaskPlace::default(); MaskPart::MOST], 0);
    for (nth, part) in inputs.masks_at(index, position).enumerate() {
        placed[nth] = match part {
            MaskPart::Words(mask) => {
                let in_row = 0..mask.len().min(inputs.logits.layout.vocab.div_ceil(32) as usize);
                let lent = words.lend(Loan { request: index, list: LongList::Mask(position, nth), words: in_row });
                MaskPlace { words: lent, is_in_buffer: 0 }
            }
            MaskPart::Row(row) => inputs.mask_row(row),
        };
        count += 1;
    }
    if let [first, others @ ..] = &placed[..count] {
        (job.mask, job.flags) = (*first, job.flags | FLAG_EDITED);
        job.more_masks = List { count: others.len() as u32, ..words.push(bytemuck::cast_slice(others)) };
    }
}

/// Where the first is, their stride, and whether they are in a buffer rather than in `words`.
fn place_tokens(tokens: &TokenIds, first_word: Option<u32>, words: &mut Upload) -> (u32, u32, bool) {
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
            logprobs_temperature: request.logprobs_temperature,
            ..Request::greedy(0).edited_logprobs(request.edited_logprobs)
        }),
        Some(Output::ScaledLogits) => Cow::Owned(only(Stage::Temperature).temperature(0.0)),
        Some(Output::Softmax) => Cow::Owned(only(Stage::Temperature)),
        Some(Output::SortedTopK(k)) => Cow::Owned(only(Stage::TopK).temperature(1.0).top_k(k)),
        _ => Cow::Borrowed(request),
    }
}
