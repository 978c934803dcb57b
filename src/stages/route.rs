//! Orders a job's steps into rounds of dispatches, and adds a pass wherever a step needs totals
//! that the one before it has made stale.

use super::filters::{Filter, Method, Needs, filters};
use crate::api::{Request, Stage};
use crate::kernels::Switches;
use crate::kernels::constants::*;
use crate::kernels::records::{Scale, Step};

/// The kernels that one round needs. They run in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Round {
    pub spreads: bool,
    pub selects: bool,
    pub gathers: bool,
    pub finishes: bool,
}

impl Round {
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
    pub rounds: [Round; MAX_STEPS as usize],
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
    round: usize,
    pass: Option<Pass>,
}

impl Route {
    /// Adds the steps of the position after this many drafts.
    pub fn push(request: &Request, vocab: u32, position: u32, steps: &mut Vec<Step>) -> Self {
        let scan = Pass { step: None, scale: None, mends_at: None };
        let mut router = Router { steps, route: Self::default(), round: 0, pass: Some(scan) };
        let mut filters = filters(request, vocab, position);
        while let Some(mut filter) = filters.next() {
            let ends_on_list =
                |filter: &Filter| filter.method == Method::Shortlist && filter.step.flags & STEP_KEEPS_TIES == 0;
            let leaves_list =
                filter.method == Method::Shortlist && filters.clone().any(|later| later.method == Method::Spread);
            filter.step.flags |= if leaves_list { STEP_LEAVES_LIST } else { 0 };
            router.add(filter);
            if filter.method == Method::First || (ends_on_list(&filter) && !leaves_list) {
                router.steps.extend(filters.by_ref().map(|filter| filter.step));
            } else if filter.method == Method::Shortlist {
                router.measure();
            }
        }
        router.route
    }
}

impl Router<'_> {
    fn current(&mut self) -> &mut Round {
        &mut self.route.rounds[self.round]
    }

    fn turn_on(&mut self, switches: Switches) {
        self.route.switches = self.route.switches | switches;
    }

    /// Ends the round with the pass of the step that was just pushed.
    fn gather(&mut self, scale: Option<Scale>) {
        *self.current() = Round { gathers: true, finishes: true, ..*self.current() };
        self.turn_on(Switches::ROUNDS);
        self.pass = Some(Pass { step: Some(self.steps.len() - 1), scale, mends_at: None });
        self.round += 1;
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
        if filter.method == Method::Spread && self.current().selects {
            self.measure();
        }
        self.steps.push(filter.step);
        match filter.method {
            Method::Draw => self.route.rounds[self.round.saturating_sub(1)].finishes = true,
            Method::Spread => (self.current().spreads, self.pass) = (true, None),
            Method::Threshold | Method::First => (self.current().selects, self.pass) = (true, None),
            Method::Shortlist => {
                self.current().selects = true;
                self.turn_on(Switches::LISTS);
            }
            Method::Cut => self.cut(&filter),
        }
    }

    fn cut(&mut self, filter: &Filter) {
        let (typical, xtc) = (filter.is(Stage::TypicalP), filter.is(Stage::Xtc));
        let sums_are_whole =
            self.pass.is_some_and(|pass| pass.step.is_none_or(|index| self.steps[index].kind == STEP_MEASURE));
        self.current().selects = true;
        self.turn_on(Switches::CUTS | Switches::BRACKETS.when(!xtc) | Switches::LISTS.when(typical));
        self.gather((filter.needs != Needs::Nothing).then_some(filter.step.scale));
        if typical || xtc {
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
