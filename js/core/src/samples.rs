//! Results, as the TypeScript types have them. Programs rely on the names, so each is spelled out.

use serde::{Serialize, Serializer};

use crate::api::{Finish, Sample, SearchUpdate, SequenceUpdate, Status};
use crate::replies::{Real, Reply, object};

fn status_name(status: Status) -> &'static str {
    match status {
        Status::Ok => "ok",
        Status::Nan => "nan",
        Status::Empty => "empty",
        Status::Finished => "finished",
        Status::Stale => "stale",
    }
}

fn finish_name(finish: Finish) -> &'static str {
    match finish {
        Finish::Stop => "stop",
        Finish::Length => "length",
        Finish::Full => "full",
        Finish::Nan => "nan",
        Finish::Empty => "empty",
    }
}

struct SampleReply<'a>(&'a Sample);

impl Serialize for SampleReply<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let own = self.0;
        let logprobs = own.logprobs.as_ref().map(|found| {
            let top = found.top.iter().map(|&(token, logprob)| object! { token: token, logprob: Real(logprob) });
            object! { logprob: Real(found.logprob), rank: found.rank, top: Vec::from_iter(top) }
        });
        let scores =
            own.scores.iter().map(|own| object! { token: own.token, logprob: Real(own.logprob), rank: own.rank });
        let beams = own.beams.iter().map(|beam| {
            object! { index: beam.index, parent: beam.parent, token: beam.token, score: Real(beam.score) }
        });
        let sample = object! {
            status: status_name(own.status),
            token: own.token,
            prob: own.prob,
            kept: own.kept,
            finish: own.finish.map(finish_name),
            logprobs: logprobs,
            scores: Vec::from_iter(scores),
            mirostat_mu: own.mirostat_mu,
            accepted: Vec::from_iter(own.accepted.iter().map(SampleReply)),
            path: own.path.as_slice(),
            beams: Vec::from_iter(beams),
        };
        sample.serialize(serializer)
    }
}

pub fn samples(samples: &[Sample]) -> Reply {
    Reply::of(Vec::from_iter(samples.iter().map(SampleReply)))
}

pub fn sequence_updates(updates: Vec<SequenceUpdate>) -> Reply {
    Reply::of(Vec::from_iter(updates.into_iter().map(|own| {
        object! {
            status: status_name(own.status),
            tokens: own.tokens,
            logprobs: Vec::from_iter(own.logprobs.iter().map(|logprob| logprob.map(Real))),
            length: own.length,
            finish: own.finish.map(finish_name),
        }
    })))
}

pub fn search_updates(updates: Vec<SearchUpdate>) -> Reply {
    Reply::of(Vec::from_iter(updates.into_iter().map(|own| {
        let hypotheses = own.hypotheses.into_iter().map(|found| {
            object! { tokens: found.tokens, score: Real(found.score), finish: finish_name(found.finish) }
        });
        object! {
            status: status_name(own.status),
            finish: own.finish.map(finish_name),
            hypotheses: Vec::from_iter(hypotheses),
        }
    })))
}
