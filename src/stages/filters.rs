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

    pub fn drops_top(&self) -> bool {
        self.is(Stage::TypicalP) || self.is(Stage::Xtc)
    }
}

/// The f32 nearest to `u` that is still below 1.
pub fn below_one(u: f64) -> f32 {
    (u as f32).min(1.0 - f32::EPSILON / 2.0)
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
pub fn filters(request: &Request, vocab: u32, position: u32) -> Vec<Filter> {
    let (greedy, is_dynamic) = (request.is_greedy(), request.dynatemp_range > 0.0);
    let mut scale = Scale::of(LOG2_E);
    let heated = match () {
        _ if is_dynamic => Scale::default(),
        _ if greedy => scale,
        _ => Scale::of(LOG2_E / f64::from(request.temperature)),
    };
    let mut filters = Vec::with_capacity(Stage::ALL.len() + 2);
    for stage in request.stages(vocab, position).take_while(|&stage| !greedy || stage != Stage::Temperature) {
        if stage != Stage::Temperature || is_dynamic {
            filters.push(filter(stage, request, scale));
        }
        if stage == Stage::Temperature {
            scale = heated;
        }
    }
    if greedy {
        // It takes the first survivor, which most filters cannot change.
        filters.truncate(filters.iter().rposition(Filter::drops_top).map_or(0, |last| last + 1));
        filters.push(Filter::new(STEP_FIRST, 0.0, heated, Method::First, Needs::Nothing));
    } else if let Some(mu) = request.first_mu() {
        let mirostat = Filter::new(STEP_MIROSTAT, -mu, heated, Method::Threshold, Needs::Mass);
        filters.push(mirostat.with(STEP_IS_THRESHOLD, true));
    }
    filters.push(Filter::new(STEP_DRAW, below_one(request.draw_uniform()), heated, Method::Draw, Needs::Mass));
    filters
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
