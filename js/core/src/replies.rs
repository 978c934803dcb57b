//! Replies, as a line of JSON. A kernel's source or an error's message follows on the next line.
//!
//! Programs rely on the names of codes, statuses and finishes, so each is spelled out here.

#![allow(non_camel_case_types, reason = "in `object!` each key also names its value's type")]

use std::io;

use serde::{Serialize, Serializer};

use crate::api::{Error, Finish, Sample, Sequence, SequenceUpdate, Status};
use crate::kernels::{Binding, Variant};
use crate::plan::{Dispatch, Group, Plan, Range};

#[derive(Default)]
pub struct Reply {
    pub text: String,
    pub words: Vec<u32>,
}

impl Reply {
    pub fn of(value: impl Serialize) -> Self {
        let mut text = Vec::new();
        value.serialize(&mut serde_json::Serializer::with_formatter(&mut text, Floats)).expect("a reply has no map");
        Self { text: String::from_utf8(text).expect("JSON is UTF-8"), words: Vec::new() }
    }

    fn followed_by(self, line: &str) -> Self {
        Self { text: self.text + "\n" + line, ..self }
    }
}

/// A value that serialises as an object with these keys.
macro_rules! object {
    ($($key:ident: $value:expr),* $(,)?) => {{
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Object<$($key),*> { $($key: $key),* }
        Object { $($key: $value),* }
    }};
}

/// Writes floats as the error messages do. serde_json's own way would add its tables to the download.
struct Floats;

impl serde_json::ser::Formatter for Floats {
    fn write_f32<W: ?Sized + io::Write>(&mut self, writer: &mut W, value: f32) -> io::Result<()> {
        write!(writer, "{value}")
    }

    /// JSON has no infinity, but JavaScript reads so large a number as one.
    fn write_f64<W: ?Sized + io::Write>(&mut self, writer: &mut W, _: f64) -> io::Result<()> {
        writer.write_all(b"-1e999")
    }
}

/// An f32 that may be -inf, which goes as the only f64 of a reply.
struct Real(f32);

impl Serialize for Real {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_finite() { serializer.serialize_f32(self.0) } else { serializer.serialize_f64(f64::MIN) }
    }
}

fn code(error: &Error) -> &'static str {
    match error {
        Error::InvalidRequest { .. } => "InvalidRequest",
        Error::InvalidArgument { .. } => "InvalidArgument",
        Error::TooLarge { .. } => "TooLarge",
        Error::Syntax { .. } => "Syntax",
        Error::Unsupported { .. } => "Unsupported",
        Error::BufferTooSmall { .. } => "BufferTooSmall",
        Error::MissingUsage { .. } => "MissingUsage",
        Error::StaleSequence => "StaleSequence",
        Error::NoFreeSequence { .. } => "NoFreeSequence",
        Error::NoAdapter | Error::OutOfMemory { .. } | Error::Refused { .. } => "Refused",
        Error::DeviceLost => "DeviceLost",
        Error::Timeout(_) | Error::NeverSubmitted | Error::NeverRan => "NeverRan",
    }
}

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

pub fn error(error: &Error) -> Reply {
    let (request, field) = match *error {
        // Here a draft is several fields, which this one leads.
        Error::InvalidRequest { request, field: "draft", .. } => (Some(request), Some("draft_tokens")),
        // Settings speak in words of what is no field, such as an unknown key.
        Error::InvalidRequest { request, field, .. } => (Some(request), Some(field).filter(|name| !name.contains(' '))),
        Error::InvalidArgument { name, .. } => (None, Some(name)),
        _ => (None, None),
    };
    Reply::of(object! { error: code(error), request: request, field: field }).followed_by(&error.to_string())
}

pub fn kernel(variant: Variant) -> Reply {
    let family = variant.kernel.family();
    let kind = |binding: Binding| match binding {
        Binding::Params => "uniform",
        _ if binding.is_written() => "storage",
        _ => "read-only-storage",
    };
    let bindings = Vec::from_iter(family.bindings().iter().map(|&binding| (binding as u32, kind(binding))));
    Reply::of(object! { name: variant.name(), family: family as u32, bindings: bindings })
        .followed_by(&variant.source())
}

/// `kernels` has the id of each dispatch's, and `started` is a sequence that the plan creates.
pub fn plan(plan: Plan<'_>, kernels: &[usize], started: Option<Sequence>) -> Reply {
    let group = |group: &Group| {
        Vec::from_iter(group.family.bindings().iter().map(|&binding| {
            let Range { resource, offset, size } = group.ranges[binding as usize];
            (binding as u32, resource, offset, size)
        }))
    };
    let dispatch = |(&Dispatch { group, workgroups: [x, y], .. }, &kernel): (&Dispatch, &usize)| (kernel, group, x, y);
    let reply = Reply::of(object! {
        groups: Vec::from_iter(plan.groups.iter().map(group)),
        dispatches: Vec::from_iter(plan.dispatches.iter().zip(kernels).map(dispatch)),
        scratch_bytes: plan.scratch_bytes,
        results_bytes: plan.results_bytes,
        tokens_bytes: plan.tokens_bytes,
        started: started.map(|own| (own.pool, own.slot, own.generation, own.is_fork)),
    });
    Reply { words: Vec::from_iter(plan.upload.pieces()).concat(), ..reply }
}

pub struct SampleReply<'a>(pub &'a Sample);

impl Serialize for SampleReply<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let own = self.0;
        let logprobs = own.logprobs.as_ref().map(|found| {
            let top = found.top.iter().map(|&(token, logprob)| object! { token: token, logprob: Real(logprob) });
            object! { logprob: Real(found.logprob), rank: found.rank, top: Vec::from_iter(top) }
        });
        let scores =
            own.scores.iter().map(|own| object! { token: own.token, logprob: Real(own.logprob), rank: own.rank });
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
        };
        sample.serialize(serializer)
    }
}

pub fn update(own: SequenceUpdate) -> impl Serialize {
    object! {
        status: status_name(own.status),
        tokens: own.tokens,
        logprobs: Vec::from_iter(own.logprobs.iter().map(|logprob| logprob.map(Real))),
        length: own.length,
        finish: own.finish.map(finish_name),
    }
}
