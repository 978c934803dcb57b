//! What the program asks about a request's insides. It is not part of the public API, and may
//! change in any release.

use crate::limits::{MAX_REPEAT_LENGTH, MAX_TOP_LOGPROBS};
use crate::plan::{Inputs, Planner, Rows};
use crate::settings::Config;
use crate::wgpu_31::device_limits;
use crate::{Error, Layout, Mask, Request, Stage};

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
    let mut so_far = Request {
        prompt: request.prompt.clone(),
        output: request.output.clone(),
        order: request.order.clone(),
        xtc_uniforms: request.xtc_uniforms.clone(),
        ..Request::new(request.row)
    };
    (so_far.temperature_last, so_far.keep_ties) = (request.temperature_last, request.keep_ties);
    (so_far.seed, so_far.step, so_far.drafting) = (request.seed, request.step, request.drafting);
    (so_far.stream, so_far.auto_step) = (request.stream, request.auto_step);
    let mut prefixes = vec![("logits", so_far.clone())];
    macro_rules! add {
        ($name:expr, $is_on:expr, $($field:ident),*) => {
            if $is_on {
                $(so_far.$field.clone_from(&request.$field);)*
                prefixes.push(($name, so_far.clone()));
            }
        };
    }
    add!("guidance", request.guidance().is_some(), guidance_row, guidance_scale);
    add!("allowed", request.mask.is_some(), mask);
    let bans_stops = !request.stop_tokens.is_empty() && request.output.len() < request.min_tokens as usize;
    add!("min_tokens", bans_stops, min_tokens, stop_tokens);
    add!("logit_bias", !request.logit_bias.is_empty(), logit_bias);
    add!("sequence_bias", !request.sequence_bias.is_empty(), sequence_bias);
    add!("bad_words_ids", !request.bad_words_ids.is_empty(), bad_words_ids);
    add!("repetition_penalty", request.repetition_penalty != 1.0, repetition_penalty, penalty_window);
    add!("frequency_penalty", request.frequency_penalty != 0.0, frequency_penalty, penalty_window);
    add!("presence_penalty", request.presence_penalty != 0.0, presence_penalty, penalty_window);
    add!("dry", request.dry_reach() > 0, dry_multiplier, dry_base, dry_allowed_length, dry_window, dry_breakers);
    add!("no_repeat_ngram_size", request.no_repeat_ngram_size > 0, no_repeat_ngram_size);
    let holds_here = |(position, _): &(u32, Vec<u32>)| *position as usize == request.output.len();
    add!("banned_tokens", request.banned_tokens.iter().any(holds_here), banned_tokens);
    add!("timestamps", request.timestamp_begin.is_some(), timestamp_begin, timestamp_eot, max_initial_timestamp);
    add!("thinking_budget", request.thinking_budget.is_some(), thinking_budget, thinking_start, thinking_end);
    add!("forced_tokens", request.forced_tokens.iter().any(holds_here), forced_tokens);

    // XTC is shown even if its coin says no.
    for stage in request.stages_given(vocab, true) {
        stage.set(&mut so_far, stage.setting(request).value);
        match stage {
            Stage::Temperature => add!(stage.name(), true, dynatemp_range, dynatemp_exponent),
            _ => add!(stage.name(), true, xtc_threshold),
        }
    }
    add!("mirostat", request.mirostat_tau.is_some(), mirostat_tau, mirostat_eta, mirostat_mu);
    prefixes
}
