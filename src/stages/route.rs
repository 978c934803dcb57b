//! Orders a job's steps into rounds of dispatches, and adds a pass wherever a step needs totals
//! that the one before it has made stale.

use super::filters::{Filter, Method, Needs, filters};
use crate::api::{Request, Stage};
use crate::kernels::Switches;
use crate::kernels::constants::*;
use crate::kernels::records::{Scale, Step};

/// For each kernel, a bit for every round that needs it. In a round they run in this order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rounds {
    pub spreads: u32,
    pub selects: u32,
    pub gathers: u32,
    pub finishes: u32,
}

impl Rounds {
    pub fn or(self, other: Self) -> Self {
        Self {
            spreads: self.spreads | other.spreads,
            selects: self.selects | other.selects,
            gathers: self.gathers | other.gathers,
            finishes: self.finishes | other.finishes,
        }
    }
}

/// What it may take to run a job's steps. A job can end in any round.
#[derive(Clone, Copy, Debug, Default)]
pub struct Route {
    pub rounds: Rounds,
    pub switches: Switches,
    /// The scale at which `scan` weighs the row, if it does.
    pub scan_scale: Option<Scale>,
    /// Whether a later pass finds the mean distance.
    pub gathers_moments: bool,
    pub rebases: bool,
}

/// The latest pass over the row, while the band is as that pass left it.
#[derive(Clone, Copy)]
struct Pass {
    /// `None` is the scan.
    step: Option<usize>,
    /// Until a step has needed its totals, it may still weigh at any scale.
    scale: Option<Scale>,
    /// The scale at which it would only have to mend the sums of the pass before it.
    mends_at: Option<Scale>,
}

struct Router<'a> {
    steps: &'a mut Vec<Step>,
    route: Route,
    /// The bit of the round that is being filled.
    round: u32,
    pass: Option<Pass>,
}

impl Route {
    /// Adds the steps of the position after this many drafts.
    pub fn push(request: &Request, vocab: u32, position: u32, steps: &mut Vec<Step>) -> Self {
        let scan = Pass { step: None, scale: None, mends_at: None };
        let mut router = Router { steps, route: Self::default(), round: 1, pass: Some(scan) };
        let filters = filters(request, vocab, position);
        for (index, mut filter) in filters.iter().copied().enumerate() {
            let (later, is_listed) = (&filters[index + 1..], filter.method == Method::Shortlist);
            if is_listed && later.iter().any(|later| later.method == Method::Spread) {
                filter.step.flags |= STEP_LEAVES_LIST;
            }
            router.add(filter);
            let ends_on_list = is_listed && filter.step.flags & (STEP_KEEPS_TIES | STEP_LEAVES_LIST) == 0;
            if filter.method == Method::First || ends_on_list {
                router.steps.extend(later.iter().map(|filter| filter.step));
                break;
            } else if is_listed {
                router.measure();
            }
        }
        router.route
    }
}

impl Router<'_> {
    fn turn_on(&mut self, switches: Switches) {
        self.route.switches = self.route.switches | switches;
    }

    /// Ends the round with the pass of the step that was just pushed.
    fn gather(&mut self, scale: Option<Scale>) {
        self.route.rounds.gathers |= self.round;
        self.route.rounds.finishes |= self.round;
        self.turn_on(Switches::ROUNDS);
        self.pass = Some(Pass { step: Some(self.steps.len() - 1), scale, mends_at: None });
        self.round <<= 1;
    }

    fn measure(&mut self) {
        self.steps.push(Step { kind: STEP_MEASURE, scale: Scale::of(1.0), ..Step::default() });
        self.gather(None);
    }

    /// Makes the latest pass leave what `filter` needs, or adds one that does.
    fn provide(&mut self, filter: &Filter) {
        let scale = filter.step.scale;
        if self.pass.is_none_or(|pass| pass.scale.is_some_and(|fixed| fixed != scale)) {
            self.measure();
        }
        let with_moments = filter.needs == Needs::Entropy;
        let pass = self.pass.as_mut().expect("just measured");
        pass.scale = Some(scale);
        match pass.step {
            Some(index) => {
                let step = &mut self.steps[index];
                step.scale = scale;
                step.flags |= if pass.mends_at.take() == Some(scale) { STEP_MENDS_SUMS } else { 0 };
                if with_moments {
                    step.flags = step.flags & !STEP_MENDS_SUMS | STEP_WITH_MOMENTS;
                }
                self.route.gathers_moments |= with_moments;
                self.turn_on(Switches::CUTS.when(with_moments));
            }
            None => {
                self.route.scan_scale = Some(scale);
                self.turn_on(Switches::WEIGHS | Switches::MOMENTS.when(with_moments));
                self.turn_on(Switches::ROUNDS.when(filter.method != Method::Draw));
            }
        }
    }

    fn add(&mut self, filter: Filter) {
        if filter.needs != Needs::Nothing {
            self.provide(&filter);
        }
        // `spread` opens a round, so thresholds that `select` has yet to apply need one of their own.
        if filter.method == Method::Spread && self.route.rounds.selects & self.round != 0 {
            self.measure();
        }
        self.steps.push(filter.step);
        let rounds = &mut self.route.rounds;
        match filter.method {
            // The last pass draws.
            Method::Draw => rounds.finishes |= (self.round >> 1).max(1),
            Method::Spread => (rounds.spreads, self.pass) = (rounds.spreads | self.round, None),
            Method::Threshold | Method::First => (rounds.selects, self.pass) = (rounds.selects | self.round, None),
            Method::Shortlist => {
                rounds.selects |= self.round;
                self.turn_on(Switches::LISTS);
            }
            Method::Cut => self.cut(&filter),
        }
    }

    fn cut(&mut self, filter: &Filter) {
        let (typical, xtc) = (filter.is(Stage::TypicalP), filter.is(Stage::Xtc));
        let sums_are_whole =
            self.pass.is_some_and(|pass| pass.step.is_none_or(|index| self.steps[index].kind == STEP_MEASURE));
        self.route.rounds.selects |= self.round;
        self.turn_on(Switches::CUTS | Switches::BRACKETS.when(!xtc) | Switches::LISTS.when(typical));
        self.gather((filter.needs != Needs::Nothing).then_some(filter.step.scale));
        if filter.drops_top() {
            // Weights must be measured from the band's new top.
            self.route.rebases = true;
            self.measure();
            self.pass =
                self.pass.map(|pass| Pass { mends_at: (xtc && sums_are_whole).then_some(filter.step.scale), ..pass });
        } else if filter.step.flags & STEP_KEEPS_TIES != 0 {
            // The k-th token's ties may run on past the bracket.
            self.measure();
        }
    }
}
