//! A whole beam search, with scores in f64.

use super::edits::edited;
use super::filters::Ranked;
use super::rules::forced;
use super::{finish_after, log_softmax, validate_lists};
use crate::api::layout::validate_vocab;
use crate::api::validate::Rules;
use crate::{EarlyStopping, Error, Finish, Hypothesis, Request, SearchUpdate, Status};

/// Runs the request's beam search from its `prompt`. `model` gives the logits that follow an output.
///
/// # Errors
///
/// If the request is invalid or no search, or refers to a mask or a history that is not on the host.
/// A beam here has no index, so `beam_masks` are refused too.
pub fn search(request: &Request, mut model: impl FnMut(&[u32]) -> Vec<f32>) -> Result<SearchUpdate, Error> {
    let (rules, beams) = (Rules(0), request.beams as usize);
    rules.require(beams > 0, "beams", 0, "at least 1 for a search")?;
    rules.require(request.beam_masks.is_empty(), "beam_masks", "given", "absent for the reference")?;
    validate_lists(request)?;
    let over_length = |score: f64, length: usize| score / (length as f64).powf(request.length_penalty.into());

    let (mut live, mut hypotheses) = (vec![(0.0, Vec::new())], Vec::<(f64, Vec<u32>, Finish)>::new());
    let mut length = 0;
    let finish = loop {
        let mut candidates = Vec::new();
        for (score, output) in &live {
            let logits = model(output);
            request.validate(validate_vocab(logits.len())?)?;
            let Ok(gains) = gains(&logits, request, output) else {
                return Ok(SearchUpdate::new(Some(Finish::Nan), Vec::new()));
            };
            let best = gains.into_iter().take(request.considered_candidates() as usize);
            candidates.extend(best.map(|(token, gain)| (score + gain, [output.as_slice(), &[token]].concat())));
        }
        // The sort is stable, so equal scores stay in the order of their beams and ids.
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        candidates.truncate(request.considered_candidates() as usize);
        let is_at_limit = !candidates.is_empty() && Some(length as u32 + 1) == request.max_tokens;
        (live, length) = (Vec::new(), length + 1);
        for (place, (score, output)) in candidates.into_iter().enumerate() {
            match finish_after(request, &output) {
                Some(finish) if place < beams => hypotheses.push((over_length(score, length), output, finish)),
                None if live.len() < beams => live.push((score, output)),
                _ => {}
            }
        }
        hypotheses.sort_by(|a, b| b.0.total_cmp(&a.0));
        hypotheses.truncate(beams);

        let hopes = request.early_stopping == EarlyStopping::Never && request.length_penalty > 0.0;
        let judged_at = request.max_tokens.filter(|_| hopes).map_or(length, |most| most as usize);
        match (live.first(), hypotheses.get(beams - 1)) {
            (None, _) if hypotheses.is_empty() => break Finish::Empty,
            (None, _) => break if is_at_limit { Finish::Length } else { Finish::Stop },
            (Some(_), Some(_)) if request.early_stopping == EarlyStopping::Always => break Finish::Stop,
            (Some(best), Some(worst)) if over_length(best.0, judged_at) <= worst.0 => break Finish::Stop,
            _ => {}
        }
    };
    let hypothesis =
        |(score, tokens, finish): (f64, _, _)| Hypothesis { tokens, score: (score as f32).max(f32::MIN), finish };
    Ok(SearchUpdate::new(Some(finish), hypotheses.into_iter().map(hypothesis).collect()))
}

/// What each token that is not banned adds to a beam's score, best first. It fails on a NaN.
fn gains(logits: &[f32], request: &Request, output: &[u32]) -> Result<Vec<(u32, f64)>, Status> {
    let numbers = Vec::from_iter(logits.iter().map(|&logit| if logit.is_nan() { f32::NEG_INFINITY } else { logit }));
    let infinities = numbers.iter().filter(|&&logit| logit == f32::INFINITY).count();
    let mut logprobs = logits.to_vec();
    // No edit changes +inf, so a row that holds one is edited as it is.
    if let (0, Ok(Ranked { ids, .. })) = (infinities, Ranked::new(&numbers)) {
        for (&id, logprob) in ids.iter().zip(log_softmax(&numbers, &ids, 1.0)) {
            logprobs[id as usize] = (logprob as f32).max(f32::MIN);
        }
    }
    let edited = edited(&logprobs, request, output);
    let ids = match Ranked::new(&edited) {
        Ok(ranked) => ranked.ids,
        Err(Status::Empty) => return Ok(Vec::new()),
        Err(failure) => return Err(failure),
    };
    let is_forced = forced(request, &[request.whole_prompt(), output].concat(), output.len()).is_some();
    let gains = match () {
        _ if request.renormalize => log_softmax(&edited, &ids, 1.0),
        _ if infinities == 0 || is_forced => ids.iter().map(|&id| edited[id as usize].into()).collect(),
        _ if edited[ids[0] as usize] == f32::INFINITY => vec![-(infinities as f64).ln(); ids.len()],
        _ => Vec::new(),
    };
    Ok(ids.into_iter().zip(gains).map(|(id, gain)| (id, gain + 0.0)).collect())
}
