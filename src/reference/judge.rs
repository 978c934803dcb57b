//! Whether a sample is one that the contract's tolerances allow.

use std::ops::RangeInclusive;

use super::edits::edited_leaning;
use super::filters::Ranked;
use super::report::{finished, scored};
use super::{Distribution, finish_after, validate};
use crate::{Request, Sample, SamplerState, Stage, Status};

/// On `u`, `top_p`, `top_h` and `typical_p`, and relatively on the thresholds.
const TOLERANCE: f32 = 1e-5;

/// How far, in nats, the edges of typical-p's band may be from the exact ones.
const TYPICAL_TOLERANCE: f64 = 1e-4;

/// How a sample departs from the contract.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Mismatch(String);

macro_rules! require {
    ($holds:expr, $($message:tt)*) => {
        match $holds {
            true => {}
            false => return Err(Mismatch(format!($($message)*))),
        }
    };
}

/// Checks a sample of a request without drafts.
///
/// Near a boundary the contract allows several answers, so this is the way to compare the GPU
/// with the reference. On a flat row, about one draw in 1,000 is a neighbour of [`sample`](super::sample)'s.
///
/// # Errors
///
/// How the sample is wrong, or why the request cannot be judged.
pub fn judge(logits: &[f32], request: &Request, sample: &Sample) -> Result<(), Mismatch> {
    validate(logits, request, true).map_err(|error| Mismatch(error.to_string()))?;
    require!(request.draft_count() == 0, "a request with drafts cannot be judged from one row");
    let judge_leaning =
        |lean: f32| judge_edited(logits, edited_leaning(logits, request, &[], lean.into()), request, sample);
    let mut leans = [-TOLERANCE, TOLERANCE].into_iter().filter(|_| request.timestamp_begin.is_some());
    judge_leaning(0.0).or_else(|mismatch| leans.any(|lean| judge_leaning(lean).is_ok()).then_some(()).ok_or(mismatch))
}

fn judge_edited(logits: &[f32], edited: Vec<f32>, request: &Request, sample: &Sample) -> Result<(), Mismatch> {
    let without_token = |expected: Sample| {
        let is_alike = *sample == Sample { scores: sample.scores.clone(), ..expected.clone() };
        require!(is_alike, "expected {:?} and no token, got {sample:?}", expected.status);
        judge_report(request, &[expected], sample)
    };
    let ranked = match (finish_after(request, &[]), Ranked::new(&edited)) {
        (Some(finish), _) => return without_token(finished(logits, request, finish)),
        (None, Err(status)) => return without_token(Sample::without_token(status, None)),
        (None, Ok(_)) if request.only_scores() => return without_token(scored(logits, request)),
        (None, Ok(ranked)) => ranked,
    };
    let Some(token) = sample.token.filter(|_| sample.status == Status::Ok) else {
        return Err(Mismatch(format!("expected a token, got {:?}", sample.status)));
    };
    let finish = finish_after(request, &[token]);
    require!(sample.finish == finish, "expected finish {finish:?}, got {:?}", sample.finish);

    let judge_within = |tolerance: f32| {
        let heated = allowed_temperatures(&ranked, request, tolerance);
        let (starts, ends) = allowed_bands(&ranked, &heated, edited.len() as u32, tolerance);
        let no_band =
            format!("kept {} tokens, but the band starts at rank {starts:?} and ends at {ends:?}", sample.kept);
        let mut verdict = Err(Mismatch(no_band));
        for start in starts.filter(|start| ends.contains(&(start + sample.kept as usize))) {
            verdict = verdict.or_else(|_| {
                let kept = &ranked.ids[start..start + sample.kept as usize];
                let over = |fixed: &Request| {
                    Distribution::over(Status::Ok, edited.clone(), kept.to_vec(), fixed.temperature).reshaped(request)
                };
                judge_draw(logits, request, &Vec::from_iter(heated.iter().map(over)), token, sample)
            });
        }
        verdict
    };
    // A filter may keep fewer tokens when an earlier one keeps more, so the ends of the tolerances
    // need not give every band that is allowed.
    let is_allowed_inside = || [0.5, 0.2, 0.05].into_iter().any(|share| judge_within(share * TOLERANCE).is_ok());
    judge_within(TOLERANCE).or_else(|mismatch| is_allowed_inside().then_some(()).ok_or(mismatch))
}

/// The request as it is or, if its temperature is dynamic, with that fixed at its exact value and at
/// each end of its tolerance.
fn allowed_temperatures(ranked: &Ranked<'_>, request: &Request, tolerance: f32) -> Vec<Request> {
    if request.dynatemp_range == 0.0 {
        return vec![request.clone()];
    }
    let share = ranked.entropy_share(request, 0);
    let exact = request.at_entropy_share(share);
    // A tiny share is e to the minus a gap of logits, which an f32 holds to only so many places.
    let error = f64::from(tolerance) * (share.max(f64::MIN_POSITIVE).ln() / -25.0).max(1.0);
    let [lowest, highest] = [-error, error].map(|by| request.at_entropy_share(share * (1.0 + by)).temperature);
    let lowest = lowest.min(exact.temperature * (1.0 - tolerance));
    let highest = highest.max(exact.temperature * (1.0 + tolerance)).min(f32::MAX);
    [exact.temperature, lowest, highest].map(|temperature| exact.clone().temperature(temperature)).into()
}

/// Where the kept ranks may start, and where they may end.
type Bands = (RangeInclusive<usize>, RangeInclusive<usize>);

/// At any of the `heated` requests' temperatures, as each other parameter moves by `tolerance` either way.
fn allowed_bands(ranked: &Ranked<'_>, heated: &[Request], vocab: u32, tolerance: f32) -> Bands {
    let request = &heated[0];
    let mut variations = heated.to_vec();
    if let Some(mu) = request.first_state().mu() {
        let by = tolerance.max(mu.abs() * f32::EPSILON) * std::f32::consts::LOG2_E;
        let with_each_mu =
            |varied: &Request| [mu - by, mu + by].map(|mu| varied.clone().state(SamplerState::of_mirostat(mu)));
        variations = variations.iter().flat_map(with_each_mu).collect();
    }
    for stage in request.stages(vocab, 0) {
        let moved = |varied: &Request, by: f32| {
            let (mut varied, setting) = (varied.clone(), stage.setting(request));
            match stage {
                Stage::Xtc => varied.xtc_threshold = (request.xtc_threshold * (1.0 + by)).min(1.0),
                Stage::TopH => varied.top_h = (setting + by).clamp(f32::MIN_POSITIVE, 1.0),
                Stage::TopP | Stage::TypicalP => stage.set(&mut varied, (setting + by).clamp(0.0, 1.0)),
                _ => stage.set(
                    &mut varied,
                    (setting * (1.0 + by)).min(if stage == Stage::TopNSigma { f32::MAX } else { 1.0 }),
                ),
            }
            varied
        };
        if stage != Stage::TopK && stage != Stage::Temperature {
            variations =
                variations.iter().flat_map(|varied| [moved(varied, -tolerance), moved(varied, tolerance)]).collect();
        }
    }

    let bands: Vec<_> = variations.iter().map(|varied| ranked.kept(varied, 0)).collect();
    let span = |mut edges: Vec<usize>| {
        edges.sort_unstable();
        let (mut low, mut high) = (edges[0], edges[edges.len() - 1]);
        if request.typical_p < 1.0 && request.temperature_at(Stage::TypicalP) > 0.0 {
            // An edge may cross tokens that are nearly equal, but never splits equal ones.
            let nats = |a: usize, b: usize| {
                (ranked.logit(a) - ranked.logit(b)) / f64::from(request.temperature_at(Stage::TypicalP))
            };
            let nearly_equal =
                |a: usize, b: usize| b < ranked.ids.len() && nats(a, b) > 0.0 && nats(a, b) < TYPICAL_TOLERANCE;
            let (lowest, highest) = (low, high);
            while low > 0 && nearly_equal(low - 1, lowest) {
                low -= 1;
            }
            while highest > 0 && nearly_equal(highest - 1, high) {
                high += 1;
            }
        }
        low..=high
    };
    let starts = span(bands.iter().map(|band| band.start).collect());
    let mut ends = span(bands.iter().map(|band| band.end).collect());
    // An end that splits equal tokens was counted from the start, so it moves as far as typical-p moves that.
    let splits_ties = |end: usize| end < ranked.ids.len() && ranked.logit(end - 1) == ranked.logit(end);
    for band in bands.iter().filter(|band| request.typical_p < 1.0 && splits_ties(band.end)) {
        let [low, high] = [starts.start(), starts.end()].map(|start| (start + band.len()).min(ranked.ids.len()));
        ends = low.min(*ends.start())..=high.max(*ends.end());
    }
    (starts, ends)
}

/// The least and the greatest of some values.
fn range_of(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(least, most), value| (least.min(value), most.max(value)))
}

/// `allowed` has the kept tokens' distribution at each temperature that the request may come to.
fn judge_draw(
    logits: &[f32],
    request: &Request,
    allowed: &[Distribution],
    token: u32,
    sample: &Sample,
) -> Result<(), Mismatch> {
    require!(allowed[0].kept.contains(&token), "token {token} is not among the {} kept", allowed[0].kept.len());
    let sums_before = |id: u32| range_of(allowed.iter().map(|from| from.probabilities[..id as usize].iter().sum()));
    let ((start, _), (_, end)) = (sums_before(token), sums_before(token + 1));
    let (least, most) = range_of(allowed.iter().map(|from| from.probabilities[token as usize]));
    // Adaptive-p's logits move up to 33 times as far as the probabilities that they are made from.
    let tolerance = f64::from(TOLERANCE) * if request.adaptive_target.is_some() { 10.0 } else { 1.0 };
    let u = request.uniforms().draw();
    require!(
        most > 0.0 && start - tolerance <= u && u < end + tolerance,
        "token {token} covers {start} to {end}, not u = {u}"
    );
    let is_right = (least * 0.999 - 1e-9..=most * 1.001 + 1e-9).contains(&sample.prob.into());
    require!(
        is_right,
        "token {token} has probability {}, not {}",
        allowed[0].probabilities[token as usize],
        sample.prob
    );
    judge_report(request, &Vec::from_iter(allowed.iter().map(|from| from.describe(logits, request, token))), sample)
}

/// What a sample reports beside its token: the ids and ranks, then the floats, each with its tolerance.
fn reported(request: &Request, sample: &Sample) -> (Vec<u32>, Vec<(f32, f64)>) {
    let (mut exact, mut logprobs) = (vec![sample.logprobs.is_some().into(), sample.scores.len() as u32], Vec::new());
    if let Some(own) = &sample.logprobs {
        exact.extend([own.rank].into_iter().chain(own.top.iter().map(|top| top.0)));
        logprobs.extend([own.logprob].into_iter().chain(own.top.iter().map(|top| top.1)));
    }
    exact.extend(sample.scores.iter().flat_map(|score| [score.token, score.rank]));
    logprobs.extend(sample.scores.iter().map(|score| score.logprob));
    // Eta multiplies whatever error the surprise has.
    let mu_tolerance = 1e-3 * f64::from(request.mirostat_eta.max(1.0));
    let state = sample.state.unwrap_or_default().0.into_iter().zip([mu_tolerance, 1e-3, 1e-5]);
    let state = state.chain([(sample.mirostat_mu, mu_tolerance)]).filter_map(|(word, within)| Some((word?, within)));
    let floats = logprobs.into_iter().map(|logprob| (logprob, 1e-4)).chain(state);
    (exact, floats.collect())
}

fn judge_report(request: &Request, allowed: &[Sample], got: &Sample) -> Result<(), Mismatch> {
    let (expected, (exact, floats)) =
        (Vec::from_iter(allowed.iter().map(|sample| reported(request, sample))), reported(request, got));
    let is_close = |(index, &(value, tolerance)): (usize, &(f32, f64))| {
        let (least, most) = range_of(expected.iter().map(|(_, floats)| floats[index].0.into()));
        // Past a few hundred an f32 cannot hold the tolerance.
        let tolerance = tolerance.max(f64::from(value.abs().min(f32::MAX) * (4.0 * f32::EPSILON)));
        (least - tolerance..=most + tolerance).contains(&value.into())
    };
    let agrees =
        exact == expected[0].0 && floats.len() == expected[0].1.len() && floats.iter().enumerate().all(is_close);
    let shown = |sample: &Sample| format!("{:?}, {:?} and {:?}", sample.logprobs, sample.scores, sample.state);
    require!(agrees, "expected {}, got {}", shown(&allowed[0]), shown(got));
    Ok(())
}
