//! The layout of a step's results, and the way back from their words to [`Sample`]s.

use std::ops::Range;

use super::{Inputs, slots_of};
use crate::api::{Beam, Error, Finish, Logprobs, Sample, SamplerState, Score, Status};
use crate::kernels::constants::*;

pub const MOST_RANK_PARTS: u32 = 16;
const STAMP_BITS: u32 = u32::MAX >> STAMP_SHIFT;

/// What one request asked for, and where it starts in the results.
#[derive(Clone, Copy, Debug, Default)]
struct Entry {
    first_record: usize,
    first_slot: u32,
    /// The blocks of logprobs before its own, and the top logprobs in those.
    first_block: usize,
    first_top: usize,
    first_score: usize,
    draws: bool,
    /// As many as the kernels list, and as many as were asked for.
    top_logprobs: Option<u32>,
    asked_logprobs: u32,
    /// Only which words it has matters.
    state: SamplerState,
    is_tree: bool,
    is_search: bool,
}

/// What a batch's results come to. Each of its [parts](Inputs::parts) has a stretch of the buffer.
#[derive(Clone, Debug, Default)]
pub struct Decoder {
    /// The second counts only if the batch has a part that only reports.
    pub parts: [ResultsLayout; 2],
    pub has_reports: bool,
}

impl Decoder {
    pub fn decode(&self, words: &[u32], stamp: u32) -> Result<Vec<Sample>, Error> {
        let [first, second] = &self.parts;
        let mut samples = first.decode(words, stamp)?;
        if !self.has_reports {
            return Ok(samples);
        }
        let reports = second.decode(&words[second.offset as usize / 4..], stamp)?;
        for (sample, report) in samples.iter_mut().zip(reports).filter(|(sample, _)| sample.status == Status::Ok) {
            (sample.logprobs, sample.scores) = (report.logprobs, report.scores);
        }
        Ok(samples)
    }
}

/// A record for each position of each request. Then a block of logprobs for each record that
/// asks for them, a state for each record if any has one, and the scores.
#[derive(Clone, Debug, Default)]
pub struct ResultsLayout {
    /// For each request, and one more for the end of the last.
    entries: Vec<Entry>,
    /// The workgroups that share the counting of one rank.
    pub rank_parts: u32,
    /// In bytes, from the start of the buffer.
    pub offset: u64,
    has_states: bool,
    only_reports: bool,
}

impl ResultsLayout {
    pub fn lay_out(&mut self, inputs: &Inputs<'_>, offset: u64) {
        let draws = inputs.output.is_none();
        let (mut entries, mut next) = (std::mem::take(&mut self.entries), Entry::default());
        entries.clear();
        for (request, slots) in inputs.requests.iter().zip(slots_of(inputs.requests)) {
            let (top_logprobs, scores) = (inputs.top_logprobs(request), if draws { request.score_count() } else { 0 });
            entries.push(Entry {
                first_slot: slots.start,
                draws: draws && !request.only_scores(),
                top_logprobs,
                asked_logprobs: request.top_logprobs.unwrap_or(0),
                state: if request.carries_state() { request.first_state() } else { SamplerState::default() },
                is_tree: request.tree().is_some(),
                is_search: request.beams > 0,
                ..next
            });
            let records = request.more_rows() as usize + 1;
            next.first_record += records;
            next.first_block += top_logprobs.map_or(0, |_| records);
            next.first_top += top_logprobs.map_or(0, |count| records * count as usize);
            next.first_score += scores as usize;
        }
        let has_states = entries.iter().any(|entry| entry.state.if_any().is_some());
        entries.push(next);

        let limits = inputs.limits;
        // `report` gives every job its parts, up to the last that has logprobs.
        let ranks = next.first_record.max(next.first_score).max(1).min(u32::MAX as usize) as u32;
        let idle = (limits.busy_invocations / FRONT_LANES / ranks).min(limits.workgroups);
        let rank_parts = idle.min(inputs.logits.layout.vocab / (64 * FRONT_LANES)).clamp(1, MOST_RANK_PARTS);
        *self = Self { entries, rank_parts, offset, has_states, only_reports: inputs.only_reports };
    }

    pub fn records(&self, request: usize) -> Range<usize> {
        self.entries[request].first_record..self.entries[request + 1].first_record
    }

    pub fn first_slot(&self, request: usize) -> u32 {
        self.entries[request].first_slot
    }

    fn request_count(&self) -> usize {
        self.entries.len() - 1
    }

    pub fn record_count(&self) -> u64 {
        self.entries[self.request_count()].first_record as u64
    }

    /// For one of the request's records.
    pub fn logprobs_at(&self, request: usize, record: usize) -> u64 {
        let entry = self.entries[request];
        let position = record - entry.first_record;
        let tops = entry.first_top + position * entry.top_logprobs.unwrap_or(0) as usize;
        let headers = (entry.first_block + position) as u64 * u64::from(LOGPROBS_RANK + self.rank_parts);
        self.record_count() * u64::from(RESULT_WORDS) + headers + 2 * tops as u64
    }

    pub fn states_at(&self) -> u64 {
        self.logprobs_at(self.request_count(), self.record_count() as usize)
    }

    pub fn scores_at(&self, request: usize) -> u64 {
        let first = self.states_at() + if self.has_states { self.record_count() * u64::from(STATE_WORDS) } else { 0 };
        first + self.entries[request].first_score as u64 * u64::from(SCORE_RANK + self.rank_parts)
    }

    pub fn bytes(&self) -> u64 {
        4 * self.scores_at(self.request_count())
    }

    fn decode(&self, words: &[u32], stamp: u32) -> Result<Vec<Sample>, Error> {
        let decode = |request: usize| match self.entries[request].is_search {
            true => self.decode_search(words, request, stamp),
            false => self.decode_run(words, request, stamp),
        };
        (0..self.request_count()).map(decode).collect()
    }

    fn decode_run(&self, words: &[u32], request: usize, stamp: u32) -> Result<Sample, Error> {
        let (mut latest, mut path) = (None::<Sample>, Vec::new());
        for (position, record) in (0..).zip(self.records(request)) {
            let Some(mut sample) = self.decode_record(words, request, record, stamp)? else { continue };
            if let Some(mut earlier) = latest {
                sample.accepted = std::mem::take(&mut earlier.accepted);
                sample.accepted.push(earlier);
                path.extend(self.entries[request].is_tree.then(|| position - 1));
            }
            latest = Some(sample);
        }
        Ok(Sample { path, ..latest.ok_or(Error::NeverRan)? })
    }

    fn decode_search(&self, words: &[u32], request: usize, stamp: u32) -> Result<Sample, Error> {
        let records = self.records(request).map(|record| &words[record * RESULT_WORDS as usize..]);
        let status = words[self.records(request).start * RESULT_WORDS as usize + RESULT_STATUS as usize];
        let (status, finish) = decode_status(status, stamp)?.ok_or(Error::NeverRan)?;
        let beam = |(index, record): (u32, &[u32])| {
            let [token, score, parent] = [RESULT_TOKEN, RESULT_PROB, RESULT_KEPT].map(|field| record[field as usize]);
            (parent != NOWHERE).then(|| Beam { index, parent, token, score: f32::from_bits(score) })
        };
        Ok(Sample { beams: (0..).zip(records).filter_map(beam).collect(), ..Sample::without_token(status, finish) })
    }

    fn decode_record(&self, words: &[u32], request: usize, record: usize, stamp: u32) -> Result<Option<Sample>, Error> {
        let field = |field: u32| words[record * RESULT_WORDS as usize + field as usize];
        let Some((status, finish)) = decode_status(field(RESULT_STATUS), stamp)? else { return Ok(None) };
        let (entry, mut sample) = (self.entries[request], Sample::without_token(status, finish));
        sample.kept = if status == Status::Ok { field(RESULT_KEPT) } else { 0 };
        if matches!(status, Status::Ok | Status::Finished) {
            sample.scores = self.decode_scores(words, request);
        }
        if status == Status::Ok && entry.draws {
            (sample.token, sample.prob) = (Some(field(RESULT_TOKEN)), f32::from_bits(field(RESULT_PROB)));
            sample.logprobs = entry
                .top_logprobs
                .map(|_| self.decode_logprobs(&words[self.logprobs_at(request, record) as usize..], entry));
            if entry.state.if_any().is_some() {
                let stored = decode_state(&words[self.states_at() as usize + record * SamplerState::WORDS..]);
                sample.set_state(entry.state.updated_by(stored));
            }
        }
        Ok(Some(sample))
    }

    fn decode_logprobs(&self, block: &[u32], entry: Entry) -> Logprobs {
        let (parts, top) = block[LOGPROBS_RANK as usize..].split_at(self.rank_parts as usize);
        let top = top.chunks_exact(2).take(block[LOGPROBS_LISTED as usize] as usize);
        let mut top = Vec::from_iter(top.map(|pair| (pair[0], f32::from_bits(pair[1]))));
        let (logprob, rank) = match top.first() {
            Some(&(_, highest)) if self.only_reports => (highest, 1),
            _ => (f32::from_bits(block[LOGPROBS_OWN as usize]), 1 + parts.iter().sum::<u32>()),
        };
        top.truncate(entry.asked_logprobs as usize);
        Logprobs { logprob, rank, top }
    }

    fn decode_scores(&self, words: &[u32], request: usize) -> Vec<Score> {
        let blocks = &words[self.scores_at(request) as usize..self.scores_at(request + 1) as usize];
        if blocks.get(SCORE_LOGPROB as usize) == Some(&NO_LOGPROB) {
            return Vec::new();
        }
        let score = |block: &[u32]| Score {
            token: block[SCORE_TOKEN as usize],
            logprob: f32::from_bits(block[SCORE_LOGPROB as usize]),
            rank: 1 + block[SCORE_RANK as usize..].iter().sum::<u32>(),
        };
        blocks.chunks_exact((SCORE_RANK + self.rank_parts) as usize).map(score).collect()
    }
}

pub fn decode_state(words: &[u32]) -> SamplerState {
    SamplerState(std::array::from_fn(|word| (words[word] != UNSET).then(|| f32::from_bits(words[word]))))
}

/// `None` is a position that was not emitted.
pub fn decode_status(word: u32, stamp: u32) -> Result<Option<(Status, Option<Finish>)>, Error> {
    const STATUSES: [Status; 5] = [Status::Ok, Status::Nan, Status::Empty, Status::Finished, Status::Stale];
    const FINISHES: [Finish; 5] = [Finish::Stop, Finish::Length, Finish::Full, Finish::Nan, Finish::Empty];
    if word >> STAMP_SHIFT != stamp & STAMP_BITS {
        return Err(Error::NeverRan);
    }
    if word & STATUS_MASK == STATUS_UNUSED {
        return Ok(None);
    }
    let status = STATUSES.into_iter().find(|&status| status as u32 == word & STATUS_MASK).ok_or(Error::NeverRan)?;
    Ok(Some((status, FINISHES.into_iter().find(|&finish| finish as u32 == (word >> FINISH_SHIFT) & STATUS_MASK))))
}

/// Stamps are never zero.
pub fn next_stamp(stamp: u32) -> u32 {
    stamp % STAMP_BITS + 1
}
