//! Replies, as JSON. They hold only numbers and names, so none needs escaping: a kernel's source or
//! an error's message follows on the next line.

use std::fmt::{Debug, Display, Write};

use crate::api::{Error, Sample, Sequence, SequenceUpdate};
use crate::kernels::{Binding, Variant};
use crate::plan::{Dispatch, Group, Plan, Range};

#[derive(Default)]
pub struct Reply {
    pub text: String,
    pub words: Vec<u32>,
}

impl From<String> for Reply {
    fn from(text: String) -> Self {
        Self { text, words: Vec::new() }
    }
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut json = String::from("[");
    for item in items {
        let _ = write!(json, "{}{item}", if json.len() > 1 { "," } else { "" });
    }
    json + "]"
}

fn or_null(value: Option<impl Display>) -> String {
    value.map_or("null".to_owned(), |value| value.to_string())
}

/// JavaScript reads so large a number as an infinity.
fn real(value: f32) -> String {
    if value.is_infinite() { format!("{}e999", value.signum()) } else { value.to_string() }
}

fn lower_name(variant: impl Debug) -> String {
    format!("\"{variant:?}\"").to_ascii_lowercase()
}

pub fn error(error: &Error) -> Reply {
    let described = format!("{error:?}");
    let code = described.split(' ').next().unwrap_or_default();
    let (request, field) = match error {
        Error::InvalidRequest { request, field, .. } => (Some(request), Some(field)),
        Error::InvalidArgument { name, .. } => (None, Some(name)),
        _ => (None, None),
    };
    let (request, field) = (or_null(request), or_null(field.map(|field| format!("\"{field}\""))));
    format!("{{\"error\":\"{code}\",\"request\":{request},\"field\":{field}}}\n{error}").into()
}

pub fn kernel(variant: Variant) -> Reply {
    let family = variant.kernel.family();
    let binding = |&binding: &Binding| {
        let kind = match binding {
            Binding::Params => "uniform",
            _ if binding.is_written() => "storage",
            _ => "read-only-storage",
        };
        format!("[{},\"{kind}\"]", binding as u32)
    };
    let (name, bindings) = (variant.name(), list(family.bindings().iter().map(binding)));
    format!("{{\"name\":\"{name}\",\"family\":{},\"bindings\":{bindings}}}\n{}", family as u32, variant.source()).into()
}

/// `kernels` has the id of each dispatch's, and `started` is a sequence that the plan creates.
pub fn plan(plan: Plan<'_>, kernels: &[usize], started: Option<Sequence>) -> Reply {
    let group = |group: &Group| {
        list(group.family.bindings().iter().map(|&binding| {
            let Range { resource, offset, size } = group.ranges[binding as usize];
            format!("[{},\"{resource:?}\",{offset},{size}]", binding as u32)
        }))
    };
    let dispatch = |(Dispatch { group, workgroups: [x, y], .. }, kernel): (&Dispatch, &usize)| {
        format!("[{kernel},{group},{x},{y}]")
    };
    let handle = |Sequence { pool, slot, generation, is_fork }| format!("[{pool},{slot},{generation},{is_fork}]");
    let text = format!(
        "{{\"groups\":{},\"dispatches\":{},\"scratchBytes\":{},\"resultsBytes\":{},\"outputBytes\":{},\"started\":{}}}",
        list(plan.groups.iter().map(group)),
        list(plan.dispatches.iter().zip(kernels).map(dispatch)),
        plan.scratch_bytes,
        plan.results_bytes,
        plan.output_bytes,
        or_null(started.map(handle)),
    );
    Reply { text, words: Vec::from_iter(plan.upload.pieces()).concat() }
}

pub fn sample(own: &Sample) -> String {
    let logprobs = own.logprobs.as_ref().map(|found| {
        let top =
            found.top.iter().map(|&(token, logprob)| format!("{{\"token\":{token},\"logprob\":{}}}", real(logprob)));
        format!("{{\"logprob\":{},\"rank\":{},\"top\":{}}}", real(found.logprob), found.rank, list(top))
    });
    let scores = own.scores.iter().map(|score| {
        format!("{{\"token\":{},\"logprob\":{},\"rank\":{}}}", score.token, real(score.logprob), score.rank)
    });
    format!(
        "{{\"status\":{},\"token\":{},\"prob\":{},\"kept\":{},\"finish\":{},\"logprobs\":{},\"scores\":{},\"mirostatMu\":{},\"accepted\":{}}}",
        lower_name(own.status),
        or_null(own.token),
        real(own.prob),
        own.kept,
        or_null(own.finish.map(lower_name)),
        or_null(logprobs),
        list(scores),
        or_null(own.mirostat_mu.map(real)),
        list(own.accepted.iter().map(sample)),
    )
}

pub fn update(own: &SequenceUpdate) -> String {
    format!(
        "{{\"status\":{},\"tokens\":{},\"logprobs\":{},\"length\":{},\"finish\":{}}}",
        lower_name(own.status),
        list(&own.tokens),
        list(own.logprobs.iter().map(|logprob| or_null(logprob.map(real)))),
        own.length,
        or_null(own.finish.map(lower_name)),
    )
}
