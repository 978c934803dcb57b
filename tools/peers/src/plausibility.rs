//! Whether a peer's draws could have come from the reference's distribution.
//!
//! Peers have generators of their own and break ties in their own ways, so this looks at the drawn
//! logits and not at the ids.

use anyhow::{Context, Result, ensure};
use logit_sampler::{Request, reference};

/// Enough for the sum of the drawn logits to tell a temperature of 0.8 from 1.
pub const DRAWS: usize = 256;

/// Peers add up a whole row in f32, which moves their cutoffs a little.
const CUTOFF_SLACK: f32 = 2e-3;
const STANDARD_DEVIATIONS: f64 = 5.0;
/// On peaked rows, one rare token can move the sum by many standard deviations.
const ONE_RARE_DRAW: f64 = 10.0;

/// What the logit of a token that is drawn from one row should be.
pub struct Expectation<'a> {
    logits: &'a [f32],
    lowest_kept: f32,
    mean: f64,
    variance: f64,
}

impl<'a> Expectation<'a> {
    pub fn new(logits: &'a [f32], mut request: Request) -> Result<Self> {
        request.top_p = (request.top_p + CUTOFF_SLACK).min(1.0);
        request.min_p *= 1.0 - CUTOFF_SLACK;
        let reference::Distribution { kept, probabilities, .. } = reference::distribution(logits, &request)?;
        let weighted = || kept.iter().map(|&id| (probabilities[id as usize], f64::from(logits[id as usize])));
        let mean = weighted().map(|(probability, logit)| probability * logit).sum::<f64>();
        let variance = weighted().map(|(probability, logit)| probability * (logit - mean).powi(2)).sum();
        let lowest_kept = logits[*kept.last().context("the reference keeps no token")? as usize];
        Ok(Self { logits, lowest_kept, mean, variance })
    }
}

/// Each token must be kept, and together they must be about as likely as the reference's draws.
pub fn check(draws: &[(&Expectation, u32)]) -> Result<()> {
    let (mut excess, mut variance) = (0.0, 0.0);
    for &(expected, token) in draws {
        let &logit = expected.logits.get(token as usize).with_context(|| format!("there is no token {token}"))?;
        let lowest = expected.lowest_kept;
        ensure!(logit >= lowest, "token {token} has the logit {logit}, and the lowest that is kept is {lowest}");
        excess += f64::from(logit) - expected.mean;
        variance += expected.variance;
    }
    let allowed = STANDARD_DEVIATIONS * variance.sqrt() + ONE_RARE_DRAW;
    ensure!(excess.abs() <= allowed, "the sum of the drawn logits is off by {excess:.0}, and may be by {allowed:.0}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use logit_sampler::bench::real_rows;

    use super::*;
    use crate::method::Method;
    use crate::partial_sort;

    fn check_draws(drawn_by: Request, expected_of: Request) -> Result<()> {
        let rows = real_rows();
        let expectations = Vec::from_iter(rows.iter().map(|row| Expectation::new(row, expected_of.clone()).unwrap()));
        let mut sampler = (partial_sort::PEER.sampler)(Method::of(&drawn_by), 0).unwrap();
        let draws = expectations.iter().cycle().map(|expected| (expected, sampler.sample(expected.logits).unwrap()));
        check(&Vec::from_iter(draws.take(DRAWS)))
    }

    #[test]
    fn tells_temperatures_apart() {
        let at = |temperature| Request::new(0).temperature(temperature);
        check_draws(at(0.8), at(0.8)).unwrap();
        assert!(check_draws(at(1.0), at(0.8)).unwrap_err().to_string().contains("the sum"));
    }

    #[test]
    fn notices_a_missing_filter() {
        let error = check_draws(Request::new(0), Request::new(0).top_p(0.95)).unwrap_err();
        assert!(error.to_string().contains("the lowest that is kept"));
    }
}
