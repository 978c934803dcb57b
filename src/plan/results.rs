//! The layout of a step's results, and the way back from their words to [`Sample`]s.

use std::ops::Range;

use super::Inputs;
use crate::api::{Error, Finish, Logprobs, Sample, Status};
use crate::kernels::constants::*;

/// A record for each position of each request, then as many blocks of logprobs if any asked.
#[derive(Clone, Debug)]
pub struct ResultsLayout {
    /// Each request's first record, and the end of the last.
    starts: Vec<usize>,
    /// Whether each request asked for logprobs.
    asked: Vec<bool>,
    pub logprobs_stride: u32,
    /// The workgroups that share the counting of one rank.
    pub rank_parts: u32,
    draws: bool,
    stamp: u32,
}

impl ResultsLayout {
    pub fn new(inputs: &Inputs<'_>, stamp: u32) -> Self {
        const MOST_PARTS: u32 = 16;
        let (requests, draws) = (inputs.requests, inputs.output.is_none());
        let mut starts = Vec::with_capacity(requests.len() + 1);
        starts.push(0);
        for request in requests {
            starts.push(starts[starts.len() - 1] + request.draft_count() as usize + 1);
        }
        let top_logprobs = || requests.iter().map(|request| request.top_logprobs.filter(|_| draws));
        let idle = inputs.limits.busy_invocations / LANES / starts[requests.len()].max(1) as u32;
        let rank_parts = idle.min(inputs.logits.layout.vocab / (64 * LANES)).clamp(1, MOST_PARTS);
        let logprobs_stride = top_logprobs().flatten().max().map_or(0, |count| LOGPROBS_RANK + rank_parts + 2 * count);
        Self {
            starts,
            asked: top_logprobs().map(|count| count.is_some()).collect(),
            logprobs_stride,
            rank_parts,
            draws,
            stamp,
        }
    }

    pub fn records(&self, request: usize) -> Range<usize> {
        self.starts[request]..self.starts[request + 1]
    }

    fn record_count(&self) -> u64 {
        self.starts[self.asked.len()] as u64
    }

    pub fn logprobs_at(&self) -> u64 {
        self.record_count() * u64::from(RESULT_WORDS)
    }

    pub fn bytes(&self) -> u64 {
        4 * self.record_count() * u64::from(RESULT_WORDS + self.logprobs_stride)
    }

    pub fn decode(&self, words: &[u32]) -> Result<Vec<Sample>, Error> {
        (0..self.asked.len())
            .map(|request| {
                let mut latest: Option<Sample> = None;
                for record in self.records(request) {
                    let Some(mut sample) = self.decode_record(words, record, self.asked[request])? else { break };
                    if let Some(mut earlier) = latest {
                        sample.accepted = std::mem::take(&mut earlier.accepted);
                        sample.accepted.push(earlier);
                    }
                    latest = Some(sample);
                }
                latest.ok_or(Error::NeverRan)
            })
            .collect()
    }

    fn decode_record(&self, words: &[u32], record: usize, with_logprobs: bool) -> Result<Option<Sample>, Error> {
        let fields = &words[record * RESULT_WORDS as usize..];
        let Some((status, finish)) = decode_status(fields[RESULT_STATUS as usize], self.stamp)? else {
            return Ok(None);
        };
        let mut sample = Sample::without_token(status, finish);
        if status == Status::Ok {
            sample.kept = fields[RESULT_KEPT as usize];
        }
        if status == Status::Ok && self.draws {
            (sample.token, sample.prob) =
                (Some(fields[RESULT_TOKEN as usize]), f32::from_bits(fields[RESULT_PROB as usize]));
            sample.logprobs = with_logprobs.then(|| self.decode_logprobs(words, record));
        }
        Ok(Some(sample))
    }

    fn decode_logprobs(&self, words: &[u32], record: usize) -> Logprobs {
        let stride = self.logprobs_stride as usize;
        let block = &words[self.logprobs_at() as usize + record * stride..][..stride];
        let (parts, top) = block[LOGPROBS_RANK as usize..].split_at(self.rank_parts as usize);
        let top = top.chunks_exact(2).take(block[LOGPROBS_LISTED as usize] as usize);
        Logprobs {
            logprob: f32::from_bits(block[LOGPROBS_OWN as usize]),
            rank: 1 + parts.iter().sum::<u32>(),
            top: top.map(|pair| (pair[0], f32::from_bits(pair[1]))).collect(),
        }
    }
}

/// Reads a status word: the stamp above bit 8, then four bits of finish and four of status.
/// `None` is a position that was not emitted.
pub fn decode_status(word: u32, stamp: u32) -> Result<Option<(Status, Option<Finish>)>, Error> {
    const STATUSES: [Status; 5] = [Status::Ok, Status::Nan, Status::Empty, Status::Finished, Status::Stale];
    const FINISHES: [Finish; 5] = [Finish::Stop, Finish::Length, Finish::Full, Finish::Nan, Finish::Empty];
    if word >> 8 != stamp {
        return Err(Error::NeverRan);
    }
    if word & 15 == STATUS_UNUSED {
        return Ok(None);
    }
    let status = STATUSES.into_iter().find(|&status| status as u32 == word & 15).ok_or(Error::NeverRan)?;
    Ok(Some((status, FINISHES.into_iter().find(|&finish| finish as u32 == (word >> 4) & 15))))
}

/// Stamps take 24 bits, and are never zero.
pub fn next_stamp(stamp: u32) -> u32 {
    stamp % 0xff_ffff + 1
}
