//! Each filter as a step, and what that step needs. The rules themselves are in `shaders/filters/`.

use std::f64::consts::LOG2_E;

use crate::api::{Request, Stage};
use crate::kernels::constants::*;
use crate::kernels::records::{DynamicTemperature, Mirostat, Scale, Step};

/// A sum this close to `top_p` counts as reaching it, so round examples come out as on paper.
const REACH: f64 = 1e-6;

/// Stands for log2(0): lower than any distance reaches.
const LOG2_ZERO: f32 = -1e30;

/// How a step finds the end of the band that it keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// From the top and the totals, with no pass over the row.
    Threshold,
    /// From the logits' standard deviation.
    Spread,
    /// From a list of the best tokens.
    Shortlist,
    /// Among the tokens that a pass leaves undecided.
    Cut,
    /// It keeps only the first token.
    First,
    Draw,
}

/// What a step must know of the band, besides its top.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    Mass,
    Entropy,
}

#[derive(Clone, Copy, Debug)]
pub struct Filter {
    pub step: Step,
    pub method: Method,
    pub needs: Needs,
}

impl Filter {
    fn new(kind: u32, value: f32, scale: Scale, method: Method, needs: Needs) -> Self {
        Self { step: Step { kind, flags: 0, value, scale }, method, needs }
    }

    fn with(mut self, flag: u32, condition: bool) -> Self {
        self.step.flags |= if condition { flag } else { 0 };
        self
    }

    pub fn is(&self, stage: Stage) -> bool {
        self.step.kind == step_kind(stage)
    }
}

/// The f32 nearest to `u` that is still below 1.
pub fn below_one(u: f64) -> f32 {
    (u as f32).min(1.0 - f32::EPSILON / 2.0)
}

pub fn drops_top(stage: Stage) -> bool {
    matches!(stage, Stage::TypicalP | Stage::Xtc)
}

fn log2(p: f32) -> f32 {
    if p > 0.0 { f64::from(p).log2() as f32 } else { LOG2_ZERO }
}

fn filter(stage: Stage, request: &Request, scale: Scale) -> Filter {
    let new = |value: f32, method: Method, needs: Needs| Filter::new(step_kind(stage), value, scale, method, needs);
    let setting = stage.setting(request).value;
    let share = (f64::from(setting) * (1.0 - REACH)) as f32;
    let threshold = |needs: Needs| new(log2(setting), Method::Threshold, needs).with(STEP_IS_THRESHOLD, true);
    match stage {
        Stage::TopNSigma => new((f64::from(setting) * (1.0 + REACH)).min(1e30) as f32, Method::Spread, Needs::Nothing),
        Stage::TopK => {
            let listed = request.top_k <= LANES;
            let method = if listed { Method::Shortlist } else { Method::Cut };
            new(setting, method, Needs::Nothing).with(STEP_IS_LISTED, listed).with(STEP_KEEPS_TIES, request.keep_ties)
        }
        Stage::TopP => new(share, Method::Cut, Needs::Mass),
        Stage::TypicalP => new(share, Method::Cut, Needs::Entropy),
        Stage::Xtc => new(log2(request.xtc_threshold), Method::Cut, Needs::Mass),
        // Only a dynamic one is a step.
        Stage::Temperature => threshold(Needs::Entropy),
        Stage::MinP => threshold(Needs::Nothing),
        Stage::EtaCutoff => threshold(Needs::Entropy).with(STEP_KEEPS_TIES, request.keep_ties),
        _ => threshold(Needs::Mass).with(STEP_KEEPS_TIES, request.keep_ties),
    }
}

/// The request's filters for one position, and then its draw.
pub fn filters(request: &Request, vocab: u32, position: u32) -> impl Iterator<Item = Filter> + Clone {
    let stages = request.stages(vocab, position);
    // A greedy request takes the first survivor, which most filters cannot change.
    let before_temperature = stages.clone().take_while(|&stage| stage != Stage::Temperature);
    let deciding =
        (1..).zip(before_temperature).filter(|&(_, stage)| drops_top(stage)).last().map_or(0, |(count, _)| count);
    let greedy = request.is_greedy();

    let unheated = Scale::of(LOG2_E);
    let is_dynamic = request.dynatemp_range > 0.0;
    let heated = match () {
        _ if is_dynamic => Scale::default(),
        _ if greedy => unheated,
        _ => Scale::of(LOG2_E / f64::from(request.temperature)),
    };
    let filters = stages.take(if greedy { deciding } else { usize::MAX }).scan(unheated, move |scale, stage| {
        let is_step = stage != Stage::Temperature || is_dynamic;
        let own = std::mem::replace(scale, if stage == Stage::Temperature { heated } else { *scale });
        Some(is_step.then(|| filter(stage, request, own)))
    });
    let mirostat =
        |mu: f32| Filter::new(STEP_MIROSTAT, -mu, heated, Method::Threshold, Needs::Mass).with(STEP_IS_THRESHOLD, true);
    let last = match greedy {
        true => Some(Filter::new(STEP_FIRST, 0.0, heated, Method::First, Needs::Nothing)),
        false => request.first_mu().map(mirostat),
    };
    let draw = Filter::new(STEP_DRAW, below_one(request.draw_uniform()), heated, Method::Draw, Needs::Mass);
    filters.flatten().chain(last).chain([draw])
}

pub fn dynamic_temperature(request: &Request) -> DynamicTemperature {
    let (low, high) = request.temperature_bounds();
    // Past this the power of any share is 0 or 1 already, and the kernel's product could overflow.
    DynamicTemperature { low, high, exponent: request.dynatemp_exponent.min(1e30) }
}

pub fn mirostat(request: &Request) -> Mirostat {
    let on = |(tau, mu): (f32, f32)| Mirostat { tau, eta: request.mirostat_eta, mu };
    request.mirostat_tau.zip(request.first_mu()).map(on).unwrap_or_default()
}
