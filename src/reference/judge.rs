//! Whether a sample is one that the contract's tolerances allow.

use std::ops::{Range, RangeInclusive};

use super::edits::edited;
use super::filters::Ranked;
use super::report::scored;
use super::{Distribution, finish_after, log_softmax, validate};
use crate::{Logprobs, Request, Sample, Score, Stage, Status};

/// On `u`, `top_p` and `typical_p`, and relatively on the thresholds.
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
/// with the reference; comparing with [`sample`](super::sample) fails about once in 10⁵ draws.
///
/// # Errors
///
/// How the sample is wrong, or why the request cannot be judged.
pub fn judge(logits: &[f32], request: &Request, sample: &Sample) -> Result<(), Mismatch> {
    validate(logits, request, true).map_err(|error| Mismatch(error.to_string()))?;
    require!(request.draft_count() == 0, "a request with drafts cannot be judged from one row");
    let edited = edited(logits, request, &[]);
    let ranked = match (finish_after(request, &[]), Ranked::new(&edited)) {
        (None, Ok(ranked)) => ranked,
        (finish, ranked) => {
            let status = ranked.err().filter(|_| finish.is_none()).unwrap_or(Status::Finished);
            require!(*sample == Sample::without_token(status, finish), "expected {status:?}, got {sample:?}");
            return Ok(());
        }
    };
    if request.only_scores() {
        let expected = scored(logits, request);
        require!(
            *sample == Sample { scores: sample.scores.clone(), ..expected.clone() },
            "expected only scores, got {sample:?}"
        );
        return judge_report(&expected, sample);
    }
    let Some(token) = sample.token.filter(|_| sample.status == Status::Ok) else {
        return Err(Mismatch(format!("expected a token, got {:?}", sample.status)));
    };
    let finish = finish_after(request, &[token]);
    require!(sample.finish == finish, "expected finish {finish:?}, got {:?}", sample.finish);

    let temperature = ranked.fixed(request, 0).temperature;
    let judge_within = |tolerance: f32| {
        let (starts, ends) = allowed_bands(&ranked, request, logits.len() as u32, tolerance);
        let no_band =
            format!("kept {} tokens, but the band starts at rank {starts:?} and ends at {ends:?}", sample.kept);
        let mut verdict = Err(Mismatch(no_band));
        for start in starts.filter(|start| ends.contains(&(start + sample.kept as usize))) {
            verdict = verdict.or_else(|_| {
                let kept = ranked.ids[start..start + sample.kept as usize].to_vec();
                let from = Distribution::over(Status::Ok, edited.clone(), kept, temperature);
                judge_draw(logits, request, &from, token, sample)
            });
        }
        verdict
    };
    // A filter may keep fewer tokens when an earlier one keeps more, so the ends of the tolerances
    // need not give every band that is allowed.
    let is_allowed_inside = || [0.5, 0.2, 0.05].into_iter().any(|share| judge_within(share * TOLERANCE).is_ok());
    judge_within(TOLERANCE).or_else(|mismatch| is_allowed_inside().then_some(()).ok_or(mismatch))
}

/// Where the kept ranks may start, and where they may end.
type Bands = (RangeInclusive<usize>, RangeInclusive<usize>);

/// As each parameter moves by `tolerance` either way.
fn allowed_bands(ranked: &Ranked<'_>, request: &Request, vocab: u32, tolerance: f32) -> Bands {
    let (is_dynamic, lowest_temperature) = (request.dynatemp_range > 0.0, request.temperature_bounds().0);
    let request = &*ranked.fixed(request, 0);
    let mut variations = vec![request.clone()];
    if let Some(mu) = request.first_mu() {
        let by = tolerance.max(mu.abs() * f32::EPSILON) * std::f32::consts::LOG2_E;
        variations = [mu - by, mu + by].map(|mu| request.clone().mirostat_mu(mu)).into();
    }
    for stage in request.stages(vocab, 0) {
        let moved = |varied: &Request, by: f32| {
            let (mut varied, setting) = (varied.clone(), stage.setting(request));
            match stage {
                Stage::Xtc => varied.xtc_threshold = (request.xtc_threshold * (1.0 + by)).min(1.0),
                Stage::TopP | Stage::TypicalP => stage.set(&mut varied, (setting.value + by).clamp(0.0, 1.0)),
                _ => stage.set(&mut varied, (setting.value * (1.0 + by)).min(setting.most)),
            }
            varied
        };
        if stage != Stage::TopK && (stage != Stage::Temperature || is_dynamic) {
            variations =
                variations.iter().flat_map(|varied| [moved(varied, -tolerance), moved(varied, tolerance)]).collect();
        }
    }

    let mut bands: Vec<_> = variations.iter().map(|varied| ranked.kept(varied, 0)).collect();
    // An entropy within its tolerance of zero may make the request greedy.
    let top_share = |band: &Range<usize>| log_softmax(ranked.logits, &ranked.ids[band.clone()], 1.0)[0];
    if is_dynamic && lowest_temperature == 0.0 && top_share(&bands[0]) > -1e-6 {
        bands.push(bands[0].start..bands[0].start + 1);
    }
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

fn judge_draw(
    logits: &[f32],
    request: &Request,
    from: &Distribution,
    token: u32,
    sample: &Sample,
) -> Result<(), Mismatch> {
    require!(from.kept.contains(&token), "token {token} is not among the {} kept", from.kept.len());
    let before: f64 = from.probabilities[..token as usize].iter().sum();
    let (prob, u, tolerance) = (from.probabilities[token as usize], request.draw_uniform(), f64::from(TOLERANCE));
    let covers = prob > 0.0 && before - tolerance <= u && u < before + prob + tolerance;
    require!(covers, "token {token} covers {before} to {}, not u = {u}", before + prob);
    require!(
        (f64::from(sample.prob) - prob).abs() <= prob * 1e-3 + 1e-9,
        "token {token} has probability {prob}, not {}",
        sample.prob
    );

    judge_report(&from.describe(logits, request, token), sample)
}

/// Past a few hundred an f32 cannot hold 1e-4, and past 1e37 the kernels stop counting.
fn close(a: f32, b: f32, tolerance: f32) -> bool {
    (a - b).abs() <= tolerance.max(a.abs() * 4.0 * f32::EPSILON) || a.max(b) < -1e37
}

fn judge_report(expected: &Sample, got: &Sample) -> Result<(), Mismatch> {
    fn all_agree<T>(a: &[T], b: &[T], agree: impl Fn(&T, &T) -> bool) -> bool {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b))
    }
    let logprobs = |a: &Logprobs, b: &Logprobs| {
        a.rank == b.rank
            && close(a.logprob, b.logprob, 1e-4)
            && all_agree(&a.top, &b.top, |a, b| a.0 == b.0 && close(a.1, b.1, 1e-4))
    };
    let scores = |a: &Score, b: &Score| (a.token, a.rank) == (b.token, b.rank) && close(a.logprob, b.logprob, 1e-4);
    let (a, b) = (expected, got);
    require!(
        all_agree(a.logprobs.as_slice(), b.logprobs.as_slice(), logprobs),
        "expected {:?}, got {:?}",
        a.logprobs,
        b.logprobs
    );
    require!(all_agree(&a.scores, &b.scores, scores), "expected {:?}, got {:?}", a.scores, b.scores);
    let mus_agree = all_agree(a.mirostat_mu.as_slice(), b.mirostat_mu.as_slice(), |&a, &b| close(a, b, 1e-3));
    require!(mus_agree, "expected mu {:?}, got {:?}", a.mirostat_mu, b.mirostat_mu);
    Ok(())
}
