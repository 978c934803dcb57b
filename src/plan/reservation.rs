//! What a [`Reservation`] comes to: the kernels that its batches can run, and bounds on their buffers.

use super::area::Regions;
use super::jobs::MOST_MATCHING_PARTS;
use super::results::MOST_RANK_PARTS;
use super::{DeviceLimits, Inputs};
use crate::api::error::at_most;
use crate::api::layout::validate_vocab;
use crate::api::limits::{MAX_HISTORY, MAX_PATTERNS, MAX_REQUESTS, MAX_TOP_LOGPROBS, MAX_VOCAB};
use crate::api::{Error, Feature, Request, Reservation, Stage};
use crate::kernels::constants::*;
use crate::kernels::records::{Action, Job, Params, Task, Uniforms};
use crate::kernels::{Kernel, Loader, Switches, Variant};
use crate::stages::Route;

/// The router is asked what a filter needs, with a request for each way in which it can run.
fn switches_of(feature: Feature) -> Switches {
    let plain = || Request::new(0);
    let examples = match feature {
        Feature::Filter(Stage::Temperature) | Feature::Speculation | Feature::Guidance | Feature::AdaptiveP => {
            return Switches::NONE;
        }
        // A draw at another temperature than its logprobs' takes a second pass.
        Feature::Rules => return Switches::EDITS | Switches::BANS | Switches::ROUNDS,
        Feature::Search => return Switches::EDITS | Switches::RAW,
        Feature::Edits => return Switches::EDITS,
        Feature::Repeats => return Switches::EDITS | Switches::MATCHES,
        Feature::Logprobs | Feature::Scores => return Switches::RAW,
        Feature::Filter(Stage::TopK) | Feature::Outputs => {
            vec![plain().top_k(FRONT_LANES), plain().top_k(FRONT_LANES + 1)]
        }
        Feature::DynamicTemperature => vec![plain().dynatemp_range(0.5)],
        Feature::MinKeep => vec![plain().top_p(0.5).min_keep(2)],
        Feature::Mirostat => vec![plain().mirostat_tau(5.0)],
        Feature::Filter(stage) => {
            let mut request = plain();
            stage.set(&mut request, 0.5);
            vec![request]
        }
    };
    // A filter that comes first has its totals from `scan`, and one that comes later from a pass.
    let others = Stage::ALL.iter().copied().filter(|&stage| stage != Stage::MinP);
    let late = |request: &Request| request.clone().min_p(0.5).order([Stage::MinP].into_iter().chain(others.clone()));
    let routed = |request: Request| Route::push(&request, MAX_VOCAB, true, &mut Vec::new()).switches;
    let requests = examples.into_iter().flat_map(|request| [late(&request), request]);
    requests.map(routed).fold(Switches::NONE, |all, own| all | own)
}

fn switches(reservation: &Reservation) -> Switches {
    reservation.features.iter().fold(Switches::WEIGHS | Switches::for_vocab(reservation.vocab), |switches, &feature| {
        switches | switches_of(feature)
    })
}

/// The fullest form of each kernel, which covers the others. The plainest come first, since they are
/// the likeliest to be wanted soon.
pub fn variants(reservation: &Reservation) -> Vec<Variant> {
    let switches = switches(reservation);
    let is_used = |kernel: &Kernel| match kernel {
        Kernel::Scan | Kernel::Select | Kernel::Finish | Kernel::Commit | Kernel::Recall => true,
        Kernel::Sequence => false,
        Kernel::Edit => switches.has(Switches::EDITS),
        Kernel::Overrule => reservation.has(Feature::Rules) || reservation.has(Feature::Search),
        Kernel::Penalize | Kernel::Candidates | Kernel::Advance => reservation.has(Feature::Search),
        Kernel::Matches => switches.has(Switches::MATCHES),
        Kernel::Gather => switches.has(Switches::ROUNDS),
        Kernel::Spread | Kernel::Sigma => reservation.has(Feature::Filter(Stage::TopNSigma)),
        Kernel::Vet | Kernel::Accept | Kernel::Residual | Kernel::Settle | Kernel::Follow => {
            reservation.has(Feature::Speculation)
        }
        Kernel::Reshape | Kernel::Adapt => reservation.has(Feature::AdaptiveP),
        Kernel::Report => reservation.has(Feature::Logprobs),
        Kernel::Score | Kernel::Rank => reservation.has(Feature::Scores),
        Kernel::Dense | Kernel::Sorted => reservation.has(Feature::Outputs),
    };
    let loaders = [true, false].map(|aligned| Some(Loader { dtype: reservation.dtype, aligned }));
    let fullest = Kernel::ALL.iter().filter(|kernel| is_used(kernel)).map(|&kernel| (kernel, switches));
    // A scan for the peaks alone is all the work of a greedy or top-k request, and is quick to compile.
    let forms = fullest.chain([(Kernel::Scan, Switches::NONE)]);
    let guided = Switches::GUIDES.when(reservation.has(Feature::Guidance));
    let forms = forms.flat_map(|(kernel, switches)| [(kernel, switches), (kernel, switches | guided)]);
    let mut variants = Vec::new();
    for variant in forms.flat_map(|(kernel, switches)| loaders.map(|loader| Variant::new(kernel, loader, switches))) {
        if !variants.contains(&variant) {
            variants.push(variant);
        }
    }
    variants.sort_by_cached_key(|variant| variant.name().matches('-').count());
    variants
}

/// In bytes.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub upload: u64,
    pub results: u64,
    pub scratch: u64,
    pub tokens: u64,
}

pub fn sizes(reservation: &Reservation, limits: DeviceLimits) -> Result<Sizes, Error> {
    let vocab = validate_vocab(reservation.vocab as usize)?;
    at_most("the number of requests", reservation.batch.into(), MAX_REQUESTS.into())?;
    at_most("the length of a history", reservation.history.into(), MAX_HISTORY.into())?;
    at_most("the number of drafts", reservation.drafts.into(), MAX_DRAFTS.into())?;
    let switches = switches(reservation);
    let when = |condition: bool, amount: u32| if condition { amount } else { 0 };
    let (edits, matches) = (switches.has(Switches::EDITS), switches.has(Switches::MATCHES));
    let drafts = when(reservation.has(Feature::Speculation), reservation.drafts);
    let past = when(edits, reservation.history + drafts);
    let regions = Regions {
        sums: true,
        moments: switches.has(Switches::MOMENTS),
        band_peaks: switches.has(Switches::CUTS),
        raw_sums: switches.has(Switches::RAW),
        list: switches.has(Switches::CUTS),
        overlay: edits,
        dry_verdicts: matches,
        spreads: reservation.has(Feature::Filter(Stage::TopNSigma)),
        redraws: drafts > 0 || reservation.has(Feature::AdaptiveP),
        raw_counts: reservation.has(Feature::Scores),
        patches: when(edits, past.saturating_add(reservation.listed)),
        shifts: when(matches, past),
        patterns: when(matches, reservation.listed.min(2 * MAX_PATTERNS)),
        candidates: when(reservation.has(Feature::Search), MAX_BEAM_DEPTH),
    };

    let [batch, positions, listed] = [reservation.batch, drafts + 1, reservation.listed].map(u64::from);
    let jobs = batch * (2 * positions - 1);
    // An id takes at most four words, in a pattern of its own.
    let lists = 4 * listed + u64::from(past + MAX_PATTERN_LENGTH + when(matches, MAX_REPEAT_LENGTH + 1));
    // A position may have its own mask, the request's and a lent one.
    let masks = 3 * positions * u64::from(when(edits, vocab.div_ceil(32) + 4));
    // A tree lists the path to each of its tokens, and a search its sequences.
    let branches = positions * positions / 2 + 4;
    let words = batch * (lists + masks + branches) + u64::from(when(matches, 3 * 16)) * listed;
    // At worst each request is a slice, with three sets of params and ten lists of its own.
    let slices = batch * (3 * size_of::<Params>() as u64 + 13 * (limits.alignment + 16));
    let records = jobs * (size_of::<Job>() + size_of::<Uniforms>() + MAX_ACTIONS as usize * size_of::<Action>()) as u64;
    let scored = listed * u64::from(reservation.has(Feature::Scores));
    let tasks =
        (batch * (2 + scored) + jobs * u64::from(when(matches, MOST_MATCHING_PARTS))) * size_of::<Task>() as u64;
    // A dispatch of tasks starts at an offset that can be bound.
    let tasks = tasks + tasks / u64::from(limits.workgroups) * limits.alignment;

    let logprobs = when(reservation.has(Feature::Logprobs), LOGPROBS_RANK + MOST_RANK_PARTS + 2 * MAX_TOP_LOGPROBS);
    let scores = scored * u64::from(SCORE_RANK + MOST_RANK_PARTS);
    let results = 4 * batch * (positions * u64::from(RESULT_WORDS + logprobs + STATE_WORDS) + scores);
    let parts = 1 + u64::from(reservation.has(Feature::Outputs));
    Ok(Sizes {
        upload: (parts * 4 * words).min(limits.binding_bytes) + parts * (slices + records) + tasks,
        results: (results + (parts - 1) * (limits.alignment + 4 * batch * u64::from(RESULT_WORDS + STATE_WORDS)))
            .min(limits.binding_bytes),
        scratch: (jobs * regions.bytes(vocab)).min(limits.binding_bytes) + 8 * limits.alignment,
        tokens: 4 * batch * (2 + 2 * positions),
    })
}

fn features_of(request: &Request, has_lent_edits: bool) -> impl Iterator<Item = Feature> {
    let given = Request::FIELDS.iter().filter(|field| !(field.is_default)(request));
    let has_masks = has_lent_edits || !request.masks_by_row().is_empty();
    given.filter_map(|field| field.traits.feature).chain(has_masks.then_some(Feature::Edits))
}

/// For the kinds of request in a batch, at any settings, and with lists as long as its longest.
pub fn reservation_like(inputs: &Inputs<'_>) -> Reservation {
    let layout = inputs.logits.layout;
    let batch = inputs.token_layout().slots.max(inputs.requests.len() as u32);
    let mut like =
        Reservation::new(layout.dtype, layout.vocab, batch).features(inputs.output.map(|_| Feature::Outputs));
    (like.history, like.listed) = (inputs.sequences.map_or(0, |slots| slots.capacity()), 0);
    like.drafts = inputs.token_layout().run_width.saturating_sub(1).min(MAX_DRAFTS);
    for (index, request) in inputs.requests.iter().enumerate() {
        let lists = inputs.lists(index);
        for feature in features_of(request, lists.lent_mask.is_some() || !lists.logit_bias.is_empty()) {
            like.features.extend((!like.has(feature)).then_some(feature));
        }
        let listed =
            request.id_lists().map(Vec::len).sum::<usize>() + lists.logit_bias.len() + request.early_banned().count();
        let breakers =
            request.dry_breakers.iter().flat_map(|breakers| &breakers.0.sequences).map(Vec::len).sum::<usize>();
        like.listed = like.listed.max(listed as u32 + request.score_count()).max(breakers.div_ceil(16) as u32 + 1);
        like.history = like.history.max((lists.prompt.len() + lists.output.len()) as u32);
    }
    like
}
