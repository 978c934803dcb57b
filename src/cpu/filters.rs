//! Each filter as the band of rank order that it keeps.

use std::f64::consts::LN_2;

use libm::{exp, log, log1p, pow};

use super::cut;
use super::passes::{Band, Row, gap_sums, gather, nearness, scan};
use super::survivors::Survivors;
use crate::api::REACH;
use crate::{Request, SamplerState, Stage};

/// Typical-p takes deviations this close, in nats, as equal.
const TYPICAL_TIE: f64 = 1e-5;

/// Below this, nearness soon stops parting tokens, and their order is rank order: the mean is at least -14.
const RANKED_LOG_WEIGHT: f64 = -32.0;

/// From here on mirostat keeps every token.
const BOUNDLESS_MU: f32 = (1 << 20) as f32;

/// What a request's filters rest on, besides the request and the row.
#[derive(Clone, Copy)]
pub struct Setting {
    pub vocab: u32,
    pub xtc_applies: bool,
    pub state: SamplerState,
}

/// Runs the request's stages, and then mirostat or adaptive-p. Returns the temperature to draw at, which is above zero.
pub fn run(survivors: &mut Survivors<'_>, request: &Request, setting: Setting) -> f32 {
    let stages = request.stages_given(setting.vocab, setting.xtc_applies);
    // A greedy request takes the first survivor, which most filters cannot change.
    let mut before_temperature = stages.clone().take_while(|&stage| stage != Stage::Temperature);
    if request.is_greedy() && !before_temperature.any(|stage| matches!(stage, Stage::TypicalP | Stage::Xtc)) {
        survivors.keep_first();
    }
    let mut filters = Filters { survivors, request, temperature: 1.0 };
    for stage in stages {
        if !filters.survivors.is_single() {
            filters.apply(stage);
        }
    }
    if let Some(mu) = setting.state.mu().filter(|&mu| mu < BOUNDLESS_MU) {
        filters.keep_likely(-f64::from(mu) * LN_2, false);
    }
    if let Some((target, (sum, weight))) = request.adaptive_target.zip(setting.state.sum_and_weight()) {
        filters.adaptive_p((2.0 * target - sum / weight).clamp(0.0, 1.0));
    }
    filters.temperature
}

struct Filters<'a, 'b> {
    survivors: &'a mut Survivors<'b>,
    request: &'a Request,
    temperature: f32,
}

impl Filters<'_, '_> {
    fn apply(&mut self, stage: Stage) {
        let (value, keep_ties) = (f64::from(stage.setting(self.request)), self.request.keep_ties);
        match stage {
            Stage::Temperature => self.heat(),
            Stage::TopNSigma | Stage::MinP if self.survivors.top() == f32::INFINITY => {}
            Stage::TopNSigma => self.top_n_sigma(value),
            Stage::TopH => self.top_h(value),
            Stage::TopK => self.survivors.keep_best(self.request.top_k, keep_ties),
            Stage::TopP => self.top_p(value),
            Stage::MinP => self.keep_at_least(Band::down_to(self.lowest_reaching(log(value * REACH)))),
            Stage::TopA => {
                let log_weight = log(value * REACH) - self.log_mass();
                self.survivors.narrow(Band::down_to(self.lowest_reaching(log_weight)));
            }
            Stage::TypicalP => self.typical_p(value),
            Stage::EpsilonCutoff => self.keep_likely(log(value), keep_ties),
            Stage::EtaCutoff => {
                let entropy = self.log_mass() - self.mean_log_weight();
                self.keep_likely(log(value.min(value.sqrt() * exp(-entropy))), keep_ties);
            }
            Stage::Xtc => self.xtc(),
        }
    }

    fn log_mass(&mut self) -> f64 {
        log(self.survivors.weigh(self.temperature).mass)
    }

    fn mean_log_weight(&mut self) -> f64 {
        let heat = self.survivors.heat(self.temperature);
        self.survivors.weigh(self.temperature);
        let (from, weights, _) = self.survivors.parts();
        weights.mean_log_weight(from, heat)
    }

    fn lowest_reaching(&self, log_weight: f64) -> f32 {
        self.survivors.heat(self.temperature).lowest_reaching(log_weight)
    }

    /// The tokens whose logprob reaches this, if any does.
    fn likely(&mut self, logprob: f64) -> Option<Band> {
        let log_weight = logprob + log(REACH) + self.log_mass();
        (log_weight <= 0.0).then(|| Band::down_to(self.lowest_reaching(log_weight)))
    }

    fn keep_likely(&mut self, logprob: f64, keep_ties: bool) {
        match self.likely(logprob) {
            Some(band) => self.survivors.narrow(band),
            None if keep_ties => self.survivors.narrow(Band::down_to(self.survivors.top())),
            None => self.survivors.keep_first(),
        }
    }

    fn heat(&mut self) {
        let Request { temperature, dynatemp_range, .. } = *self.request;
        match if dynatemp_range > 0.0 { self.dynamic_temperature() } else { temperature } {
            0.0 => self.survivors.keep_first(),
            temperature => self.temperature = temperature,
        }
    }

    fn dynamic_temperature(&mut self) -> f32 {
        let share = self.survivors.precise_entropy()
            / log(self.survivors.count().max(self.request.dynatemp_tokens).max(2).into());
        let (low, high) = self.request.temperature_bounds();
        let exact = f64::from(low) + f64::from(high - low) * pow(share.min(1.0), self.request.dynatemp_exponent.into());
        if exact > 0.0 { (exact as f32).max(f32::from_bits(1)) } else { 0.0 }
    }

    fn top_n_sigma(&mut self, sigmas: f64) {
        let (count, (gaps, squares)) = (f64::from(self.survivors.count()), gap_sums(self.survivors.scanned()));
        let deviation = (squares / count - (gaps / count) * (gaps / count)).max(0.0).sqrt();
        let lowest = self.survivors.heat(1.0).lowest_reaching(-sigmas * deviation / REACH);
        self.survivors.narrow(Band::down_to(lowest));
    }

    fn top_h(&mut self, share: f64) {
        self.survivors.keep_best(Stage::TOP_H_TOKENS, false);
        let (mut heat, mut logits, mut count) =
            (self.survivors.heat(self.temperature), [0.0; Stage::TOP_H_TOKENS as usize], 0);
        for (own, (_, logit)) in logits.iter_mut().zip(self.survivors.sorted()) {
            (*own, count) = (logit, count + 1);
        }
        let [_, others @ ..] = &logits[..count] else { return };
        let Some(&second) = others.first() else { return };
        // The terms of a tiny entropy matter too, so they are all divided by the second token's probability.
        let lead = -heat.log_weight(second);
        heat.top = second;
        let gaps = || others.iter().map(|&logit| -heat.log_weight(logit));
        let rest: f64 = gaps().map(|gap| exp(-gap)).sum();
        let odds = (rest * exp(-lead)).max(f64::MIN_POSITIVE);
        let terms = || gaps().map(|gap| exp(-gap) * (lead + gap + log1p(odds)));
        let mut sum = rest * (log1p(odds) / odds);
        let goal = share / REACH * (sum + terms().sum::<f64>());
        let within = terms().take_while(|term| {
            sum += term;
            sum <= goal
        });
        self.survivors.keep_best(1 + within.count() as u32, false);
    }

    fn top_p(&mut self, p: f64) {
        // Most of a model's rows have their nucleus among the few tokens that are this likely.
        let (likely, heat) = (self.likely(log(1e-3)), self.survivors.heat(self.temperature));
        let (from, weights, spare) = self.survivors.parts();
        let goal = p * REACH * weights.mass;
        let band = likely.and_then(|likely| cut::among_the_best(from, weights, goal, likely.lowest, &mut spare.list));
        if let Some(band) = band {
            return self.keep_at_least(band);
        }
        // Then the row is read once more, and not twice. `min_keep` may need the tokens beyond.
        if self.request.min_keep <= 1
            && let Some(near) = cut::around_the_nucleus(from, weights, heat, goal)
        {
            self.survivors.narrow_if_it_weighs(near, self.temperature, goal);
        }
        let (from, weights, spare) = self.survivors.parts();
        let band = cut::by_mass(from, weights, goal, &mut spare.list);
        self.keep_at_least(band);
    }

    /// Keeps a band that starts at the top, or the first `min_keep` tokens if those are more.
    fn keep_at_least(&mut self, band: Band) {
        let min_keep = self.request.min_keep;
        if min_keep > 1 {
            let (from, _, spare) = self.survivors.parts();
            gather(from, band, &mut spare.list);
            if spare.list.logits().len() < min_keep as usize {
                return self.survivors.keep_best(min_keep.min(self.survivors.count()), false);
            }
        }
        self.survivors.narrow(band);
    }

    /// It is top-p on a row that holds each token's nearness to the entropy in place of its logit.
    fn typical_p(&mut self, p: f64) {
        let (heat, mean) = (self.survivors.heat(self.temperature), self.mean_log_weight());
        let (from, weights, spare) = self.survivors.parts();
        nearness(from, heat, mean, &mut spare.row);
        let by_nearness = scan(from.level, Row::F32(&spare.row[..from.row.len()]), &mut spare.peaks);
        let mut farthest = cut::by_mass(by_nearness, weights, p * REACH * weights.mass, &mut spare.list).lowest;
        let mut lowest = f32::INFINITY;
        if self.request.min_keep > 1 {
            match cut::by_count(from, self.request.min_keep, &mut spare.list).lowest {
                last if heat.log_weight(last) < RANKED_LOG_WEIGHT => lowest = last,
                _ => farthest = farthest.min(cut::by_count(by_nearness, self.request.min_keep, &mut spare.list).lowest),
            }
        }
        let radius = TYPICAL_TIE - f64::from(farthest);
        let highest = if lowest.is_finite() { f32::INFINITY } else { heat.highest_within(mean + radius) };
        self.survivors.narrow(Band::between(lowest.min(heat.lowest_reaching(mean - radius)), highest));
    }

    fn adaptive_p(&mut self, aim: f32) {
        self.survivors.reshape(self.temperature, |p| {
            let d = (p - aim).abs() / 0.3;
            libm::expf(-10.0 * d * d / (1.0 + d))
        });
    }

    fn xtc(&mut self) {
        let Some(likely) = self.likely(log(self.request.xtc_threshold.into())) else { return };
        // It drops all but one of the likely tokens.
        let most_likely = (self.survivors.count() + 1).saturating_sub(self.request.min_keep) as usize;
        let (from, _, spare) = self.survivors.parts();
        gather(from, likely, &mut spare.list);
        let likely = spare.list.logits();
        if (2..=most_likely).contains(&likely.len()) {
            let highest = likely.iter().copied().fold(f32::INFINITY, f32::min);
            let skipped_ties = likely.iter().filter(|&&logit| logit == highest).count() as u32 - 1;
            self.survivors.narrow(Band { highest, skipped_ties, ..Band::ALL });
        }
    }
}
