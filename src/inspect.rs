//! What the program asks about a request's insides. It is not part of the public API, and may
//! change in any release.

pub use crate::api::fields::{Class, Field, Place, Range};
use crate::limits::{MAX_REPEAT_LENGTH, MAX_TOP_LOGPROBS};
use crate::plan::{Inputs, Planner, Rows};
use crate::settings::Config;
use crate::wgpu_31::device_limits;
use crate::{Error, Layout, Mask, Request, Stage};

pub const FIELDS: &[Field] = Request::FIELDS;

/// Whether the outcome rests on the draw's uniform, and whether on XTC's.
pub fn randomness(request: &Request) -> (bool, bool) {
    (!request.is_greedy() && request.beams == 0, request.tosses())
}

/// The drafts of a request, and so the rows that it reads after its own.
pub fn drafts(request: &Request) -> u32 {
    request.draft_count()
}

/// The beams that a file asks for, or zero.
pub fn beams_of(config: &Config) -> u32 {
    config.beams()
}

/// Whether a request that is no search fits the device, in a batch of its own.
pub fn must_fit(
    request: &Request,
    layout: Layout,
    draft_layout: Option<Layout>,
    device: &wgpu::Device,
) -> Result<(), Error> {
    let rows = |layout: Layout| Rows { layout, buffer_size: layout.row_end_byte(layout.rows - 1, 16) };
    let limits = device_limits(device);
    let inputs = Inputs::new(std::slice::from_ref(request), rows(layout));
    Planner::default().plan(&Inputs { limits, draft_rows: draft_layout.map(rows), ..inputs })
}

/// At least the bytes that the request takes on the host, in a batch's upload, or in its results.
pub fn footprint(request: &Request) -> usize {
    let masks = (0..=request.draft_count()).filter_map(|position| request.mask_at(position));
    let masks: usize = masks.map(|mask| if let Mask::Words(words) = mask { words.len() } else { 0 }).sum();
    let patterns = request.id_lists().chain(request.dry_breakers.iter().flat_map(|breakers| &breakers.0.sequences));
    let patterns: usize = patterns.map(|ids| 8 + 4 * ids.len()).sum();
    let lists = request.prompt.len() + request.output.len() + request.stop_tokens.len() + 2 * request.logit_bias.len();
    let powers = if request.dry_reach() > 0 { MAX_REPEAT_LENGTH } else { 0 };
    let results = (request.draft_count() + 1) * (2 * MAX_TOP_LOGPROBS + 32) + 20 * request.score_count();
    size_of::<Request>() + 4 * (masks + patterns + lists + (powers + results) as usize)
}

/// The request as it stands after each of its edits and stages, starting with none.
pub fn prefixes(request: &Request, vocab: u32) -> Vec<(&'static str, Request)> {
    let of_step = |step: &'static str| FIELDS.iter().filter(move |field| field.traits.step == Some(step));
    // A field with no step of its own does nothing until another is set.
    let mut so_far = Request::new(request.row);
    let tunes = |class: Class| matches!(class, Class::Edit | Class::Filter | Class::Chance | Class::State);
    let tuning = FIELDS.iter().filter(|field| field.traits.step.is_none() && tunes(field.traits.class));
    tuning.for_each(|field| (field.copy)(&mut so_far, request));
    so_far.state = None;

    let holds_here = |(position, _): &(u32, Vec<u32>)| *position as usize == request.output.len();
    let is_on = |step: &'static str| match step {
        "guidance" => request.guidance().is_some(),
        "min_tokens" => !request.stop_tokens.is_empty() && request.output.len() < request.min_tokens as usize,
        "dry" => request.dry_reach() > 0,
        "banned_tokens" => request.banned_tokens.iter().any(holds_here),
        "forced_tokens" => request.forced_tokens.iter().any(holds_here),
        _ => of_step(step).any(|field| !(field.is_default)(request)),
    };
    let edits = FIELDS.iter().filter(|field| field.traits.class == Class::Edit).filter_map(|field| field.traits.step);
    // The stop tokens are banned just after the mask.
    let mut edits = Vec::from_iter(edits.flat_map(|step| [step, if step == "allowed" { "min_tokens" } else { step }]));
    edits.dedup();
    // XTC is shown even if its coin says no.
    let stages = request.stages_given(vocab, true).map(Stage::name);
    let draws = ["mirostat", "adaptive_p"].into_iter().filter(|step| is_on(step));

    let mut prefixes = vec![("logits", so_far.clone())];
    for step in edits.into_iter().filter(|step| is_on(step)).chain(stages).chain(draws) {
        of_step(step).for_each(|field| (field.copy)(&mut so_far, request));
        so_far.state = request.state.filter(|_| so_far.carries_state());
        prefixes.push((step, so_far.clone()));
    }
    prefixes
}
