//! Each filter as an action, and what that action needs. The rules themselves are in `shaders/filters/`.

use std::f64::consts::LOG2_E;

use crate::api::{REACH, Request, SamplerState, Stage};
use crate::kernels::constants::*;
use crate::kernels::records::{Action, Adaptive, Carried, DynamicTemperature, Mirostat, Scale};

/// Up to this many tokens, a bracket would leave most of the row undecided.
pub const SHORT_ROW: u32 = 4096;

/// Stands for log2(0): lower than any distance reaches.
const LOG2_ZERO: f32 = -1e30;

/// How an action finds the end of the band that it keeps.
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

/// What an action must know of the band, besides its top.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    Mass,
    Entropy,
    /// The entropy however small it is, from the sums of a pass that has weighed the whole band.
    Field,
}

#[derive(Clone, Copy, Debug)]
pub struct Filter {
    pub action: Action,
    pub method: Method,
    pub needs: Needs,
}

impl Filter {
    fn new(kind: u32, value: f32, scale: Scale, method: Method, needs: Needs) -> Self {
        Self { action: Action { kind, flags: 0, value, scale }, method, needs }
    }

    fn with(mut self, flag: u32, condition: bool) -> Self {
        self.action.flags |= if condition { flag } else { 0 };
        self
    }

    pub fn is(&self, stage: Stage) -> bool {
        self.action.kind == action_kind(stage)
    }

    pub fn has(&self, flag: u32) -> bool {
        self.action.flags & flag != 0
    }

    pub fn drops_top(&self) -> bool {
        (self.is(Stage::TypicalP) || self.is(Stage::Xtc)) && !self.has(ACTION_MARKS)
    }
}

/// The f32 nearest to `u` that is still below 1.
pub fn below_one(u: f64) -> f32 {
    (u as f32).min(1.0 - f32::EPSILON / 2.0)
}

fn log2(p: f32) -> f32 {
    if p > 0.0 { f64::from(p).log2() as f32 } else { LOG2_ZERO }
}

fn filter(stage: Stage, request: &Request, scale: Scale, vocab: u32) -> Filter {
    let new = |value: f32, method: Method, needs: Needs| Filter::new(action_kind(stage), value, scale, method, needs);
    let setting = stage.setting(request);
    let share = (f64::from(setting) * REACH) as f32;
    let threshold = |needs: Needs| new(log2(setting), Method::Threshold, needs).with(ACTION_IS_THRESHOLD, true);
    let cut = |value: f32, needs: Needs| new(value, Method::Cut, needs).with(ACTION_SEARCHES_ROW, vocab <= SHORT_ROW);
    match stage {
        Stage::TopNSigma => new((f64::from(setting) / REACH).min(1e30) as f32, Method::Spread, Needs::Nothing),
        Stage::TopH => new((f64::from(setting) / REACH) as f32, Method::Shortlist, Needs::Nothing)
            .with(ACTION_IS_SHORTLISTED, true),
        Stage::TopA => threshold(Needs::Mass).with(ACTION_KEEPS_TIES, true),
        Stage::TopK if request.top_k <= FRONT_LANES => new(setting, Method::Shortlist, Needs::Nothing)
            .with(ACTION_IS_SHORTLISTED, true)
            .with(ACTION_KEEPS_TIES, request.keep_ties),
        Stage::TopK => cut(setting, Needs::Nothing).with(ACTION_KEEPS_TIES, request.keep_ties),
        Stage::TopP => cut(share, Needs::Mass),
        Stage::TypicalP => cut(share, Needs::Entropy),
        Stage::Xtc => new(log2(request.xtc_threshold), Method::Cut, Needs::Mass),
        // Only a dynamic one is an action.
        Stage::Temperature => new(0.0, Method::Threshold, Needs::Field),
        Stage::MinP => threshold(Needs::Nothing),
        Stage::EtaCutoff => threshold(Needs::Entropy).with(ACTION_KEEPS_TIES, request.keep_ties),
        _ => threshold(Needs::Mass).with(ACTION_KEEPS_TIES, request.keep_ties),
    }
}

/// Finds the tokens that `min_keep` saves from this stage: the first so many in the stage's own order.
fn mark(stage: Stage, min_keep: u32, scale: Scale, vocab: u32) -> Filter {
    let new = |stage, method, needs| Filter::new(action_kind(stage), min_keep as f32, scale, method, needs);
    let counting = match stage {
        // A bracket for typical-p goes by mass alone.
        Stage::TypicalP => new(stage, Method::Cut, Needs::Entropy).with(ACTION_SEARCHES_ROW, true),
        _ if min_keep <= FRONT_LANES => new(Stage::TopK, Method::Shortlist, Needs::Nothing)
            .with(ACTION_IS_SHORTLISTED | ACTION_LEAVES_SHORTLIST, true),
        _ => new(Stage::TopK, Method::Cut, Needs::Nothing).with(ACTION_SEARCHES_ROW, vocab <= SHORT_ROW),
    };
    counting.with(ACTION_MARKS, true)
}

/// A request's filters for one position, and then its draw. They lie on the stack, since a step allocates nothing.
pub struct Filters {
    list: [Filter; MAX_FILTERS as usize],
    count: usize,
}

impl Filters {
    fn push(&mut self, filter: Filter) {
        self.list[self.count] = filter;
        self.count += 1;
    }
}

impl std::ops::Deref for Filters {
    type Target = [Filter];

    fn deref(&self) -> &[Filter] {
        &self.list[..self.count]
    }
}

pub fn filters(request: &Request, vocab: u32, xtc_applies: bool) -> Filters {
    let (greedy, is_dynamic) = (request.is_greedy(), request.dynatemp_range > 0.0);
    let mut scale = Scale::of(LOG2_E);
    let heated = match () {
        _ if is_dynamic => Scale::default(),
        _ if greedy => scale,
        _ => Scale::of(LOG2_E / f64::from(request.temperature)),
    };
    let draw = Filter::new(ACTION_DRAW, 0.0, heated, Method::Draw, Needs::Mass);
    let mut filters = Filters { list: [draw; MAX_FILTERS as usize], count: 0 };
    for stage in request.stages_given(vocab, xtc_applies).take_while(|&stage| !greedy || stage != Stage::Temperature) {
        let heeds_min_keep = request.min_keep > 1 && stage.heeds_min_keep();
        // Far from the top, deviations are too coarse to part tokens. Their order is rank order there.
        if heeds_min_keep && stage == Stage::TypicalP {
            filters.push(mark(Stage::TopK, request.min_keep.min(vocab), scale, vocab));
        }
        if heeds_min_keep && stage != Stage::Xtc {
            filters.push(mark(stage, request.min_keep.min(vocab), scale, vocab));
        }
        if stage != Stage::Temperature || is_dynamic {
            filters.push(filter(stage, request, scale, vocab).with(ACTION_HEEDS_MIN_KEEP, heeds_min_keep));
        }
        if stage == Stage::Temperature {
            scale = heated;
        }
    }
    if greedy {
        // It takes the first survivor, which most filters cannot change.
        filters.count = filters.iter().rposition(Filter::drops_top).map_or(0, |last| last + 1);
        filters.push(Filter::new(ACTION_FIRST, 0.0, heated, Method::First, Needs::Nothing));
    } else if let Some(mu) = request.first_state().mu() {
        let mirostat = Filter::new(ACTION_MIROSTAT, -mu, heated, Method::Threshold, Needs::Mass);
        filters.push(mirostat.with(ACTION_IS_THRESHOLD, true));
    }
    filters.push(draw);
    filters
}

pub fn dynamic_temperature(request: &Request) -> DynamicTemperature {
    let (low, high) = request.temperature_bounds();
    // Past these the power of any share is 0 or 1 already, and the kernel's product could leave an f32's range.
    let exponent = if request.dynatemp_exponent == 0.0 { 0.0 } else { request.dynatemp_exponent.clamp(1e-30, 1e30) };
    DynamicTemperature {
        low: Scale::of(low.into()),
        span: Scale::of((high - low).into()),
        exponent,
        least_tokens: request.dynatemp_tokens,
    }
}

pub fn mirostat(request: &Request) -> Mirostat {
    Mirostat { tau: request.mirostat_tau.unwrap_or(0.0), eta: request.mirostat_eta }
}

pub fn adaptive(request: &Request) -> Adaptive {
    Adaptive { target_prob: request.adaptive_target.unwrap_or(0.0), decay: request.adaptive_decay }
}

pub fn carried(SamplerState(words): SamplerState) -> Carried {
    bytemuck::cast(words.map(|word| word.unwrap_or(0.0)))
}
