//! What the program asks about a request's insides. It is not part of the public API, and may
//! change in any release.

use crate::api::MaskPart;
pub use crate::api::fields::{Class, Field, Place, Range};
use crate::cpu::NO_LIMITS;
use crate::limits::{MAX_REPEAT_LENGTH, MAX_TOP_LOGPROBS};
use crate::plan::sequences::Slots;
use crate::plan::{Inputs, Planner, Rows};
use crate::wgpu_31::device_limits;
use crate::{Error, Finish, Layout, Request, Sample, Stage, Status};

pub const FIELDS: &[Field] = Request::FIELDS;

/// The keys that are no fields, with their help.
pub const OTHER_KEYS: [(&str, &str); 7] = [
    ("allowed", "Allow only these tokens"),
    ("xtc_uniform", "The uniform that decides whether XTC applies, in place of the seed's"),
    ("draft_tokens", "Verify these drafts; n of them read n + 1 rows"),
    ("draft_parents", "They are a tree: for each, the earlier one that it follows, or -1"),
    ("draft_row", "The first of their n rows in the draft model's logits or probabilities"),
    ("draft_uniforms", "The uniforms that accept the drafts, in place of the seed's"),
    ("draft_allowed", "The tokens that are allowed at each of the n + 1 positions"),
];

/// Whether the outcome rests on the draw's uniform, and whether on XTC's.
pub fn randomness(request: &Request) -> (bool, bool) {
    (!request.is_greedy() && request.beams == 0, request.tosses())
}

/// The drafts of a request, and so the rows that it reads after its own.
pub fn drafts(request: &Request) -> u32 {
    request.draft_count()
}

/// Gives a copy of `first` the uniforms of so many steps later.
pub fn set_steps_after(copy: &mut Request, first: &Request, steps: u32) {
    (copy.step, copy.auto_step) = (first.step.wrapping_add(steps.into()), first.counts_steps());
}

/// With its start token, if that stands for it.
pub fn prompt_of(request: &Request) -> &[u32] {
    request.whole_prompt()
}

/// For an output that had stopped already.
pub fn make_finished(sample: &mut Sample) {
    let scores = std::mem::take(&mut sample.scores);
    *sample = Sample { scores, ..Sample::without_token(Status::Finished, Some(Finish::Stop)) };
}

/// Whether a request fits the device, or with none the CPU back end, in a batch and a pool of its own.
pub fn must_fit(
    request: &Request,
    layout: Layout,
    draft_layout: Option<Layout>,
    device: Option<&wgpu::Device>,
) -> Result<(), Error> {
    let rows = |layout: Layout| Rows { layout, buffer_size: layout.row_end_byte(layout.rows - 1, 16) };
    let limits = device.map_or(NO_LIMITS, device_limits);
    if request.beams > 0 {
        let (prompt, beams) = (request.whole_prompt().len(), request.beams);
        let mut slots = Slots::new(2 * beams, prompt as u32 + request.max_tokens.unwrap_or(0), limits)?;
        let requests = [request.clone().row(0).prompt([]).search(slots.take_search(prompt, beams)?)];
        let inputs = Inputs::new(&requests, rows(Layout { rows: beams, ..layout }));
        return Planner::default().plan(&Inputs { limits, sequences: Some(&slots), ..inputs });
    }
    if device.is_none() {
        return Ok(());
    }
    let inputs = Inputs::new(std::slice::from_ref(request), rows(layout));
    Planner::default().plan(&Inputs { limits, draft_rows: draft_layout.map(rows), ..inputs })
}

/// At least the bytes that the request takes on the host, in a batch's upload, or in its results.
pub fn footprint(request: &Request) -> usize {
    let masks = (0..=request.draft_count()).flat_map(|position| request.masks_at(position));
    let masks: usize = masks.map(|mask| if let MaskPart::Words(words) = mask { words.len() } else { 0 }).sum();
    let patterns = request.id_lists().chain(request.dry_breakers.iter().flat_map(|breakers| &breakers.0.sequences));
    let patterns: usize = patterns.map(|ids| 8 + 4 * ids.len()).sum();
    let lists = request.prompt.len()
        + request.output.len()
        + request.stop_tokens.len()
        + request.early_bans.len()
        + 2 * request.logit_bias.len();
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
        "min_tokens" => request.bans_early(request.output.len()),
        "dry" => request.dry_reach() > 0,
        "banned_tokens" => request.banned_tokens.iter().any(holds_here),
        "forced_tokens" => request.forced_tokens.iter().any(holds_here),
        _ => of_step(step).any(|field| !(field.is_default)(request)),
    };
    let edits = FIELDS.iter().filter(|field| field.traits.class == Class::Edit).filter_map(|field| field.traits.step);
    // The stop tokens are banned just after the mask.
    let mut edits = Vec::from_iter(edits.flat_map(|step| [step, if step == "allowed" { "min_tokens" } else { step }]));
    edits.dedup();
    for (is_moved, step) in [(request.repetition_last, "repetition_penalty"), (request.bias_last, "logit_bias")] {
        let place = |name: &str| edits.iter().position(|&own| own == name).expect("it is a step");
        let passed = place(step)..if is_moved { place("dry") } else { place(step) + 1 };
        edits[passed].rotate_left(1);
    }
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
