//! Orders a job's actions into rounds of dispatches, and adds a pass wherever an action needs totals
//! that the one before it has made stale.

use std::f64::consts::LOG2_E;

use super::filters::{Filter, Method, Needs, filters};
use crate::api::{Request, Stage};
use crate::kernels::Switches;
use crate::kernels::constants::*;
use crate::kernels::records::{Action, Scale};

/// A round is one turn of `spread` and `sigma`, `select`, `gather` and `finish`, or of some of them.
pub type Round = u32;

/// The rounds in which a job needs one of those kernels.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rounds(u64);

// Every round but the last ends with an action of its own.
const _: () = assert!(MAX_ACTIONS < u64::BITS);

impl Rounds {
    fn add(&mut self, round: Round) {
        self.0 |= 1 << round;
    }

    pub fn has(self, round: Round) -> bool {
        self.0 & (1 << round) != 0
    }

    /// One more than the last, or zero.
    pub fn end(self) -> Round {
        u64::BITS - self.0.leading_zeros()
    }
}

/// What it may take to run a job's actions. A job can end in any round.
#[derive(Clone, Copy, Debug, Default)]
pub struct Route {
    pub spreads: Rounds,
    pub selects: Rounds,
    pub gathers: Rounds,
    pub finishes: Rounds,
    pub switches: Switches,
    /// The scale at which `scan` weighs the row, if it does.
    pub scan_scale: Option<Scale>,
    /// Whether a later pass finds the mean distance.
    pub gathers_moments: bool,
    pub rebases: bool,
    /// Whether `gather` lists undecided tokens.
    pub lists: bool,
}

/// The latest pass over the row, while the band is as that pass left it.
#[derive(Clone, Copy)]
struct Pass {
    /// `None` is the scan.
    action: Option<usize>,
    /// Until an action has needed its totals, it may still weigh at any scale.
    scale: Option<Scale>,
    /// The scale at which it would only have to mend the sums of the pass before it.
    mends_at: Option<Scale>,
}

struct Router<'a> {
    actions: &'a mut Vec<Action>,
    route: Route,
    /// The one that is being filled.
    round: Round,
    pass: Option<Pass>,
}

impl Route {
    pub fn rounds(&self) -> Round {
        self.selects.end().max(self.finishes.end())
    }

    /// Logprobs after the edits ask for the whole row's mass, at some temperature.
    pub fn without_actions(weighs_at: Option<f32>) -> Self {
        let scan_scale = weighs_at.map(|temperature| Scale::of(LOG2_E / f64::from(temperature)));
        Self { scan_scale, switches: Switches::WEIGHS.when(weighs_at.is_some()), ..Self::default() }
    }

    /// Adds the actions of one position.
    pub fn push(request: &Request, vocab: u32, xtc_applies: bool, actions: &mut Vec<Action>) -> Self {
        let reports_edited = request.edited_logprobs && request.top_logprobs.is_some();
        let route = Self::without_actions(reports_edited.then_some(request.logprobs_temperature));
        let scale = route.scan_scale;
        let mut router = Router { actions, route, round: 0, pass: Some(Pass { action: None, scale, mends_at: None }) };
        let filters = filters(request, vocab, xtc_applies);
        router.turn_on(Switches::TOP_H.when(filters.iter().any(|filter| filter.is(Stage::TopH))));
        router.turn_on(Switches::DYNAMIC.when(filters.iter().any(|filter| filter.needs == Needs::Field)));
        router.turn_on(Switches::MIN_KEEP.when(filters.iter().any(|filter| filter.has(ACTION_HEEDS_MIN_KEEP))));
        for (index, mut filter) in filters.iter().copied().enumerate() {
            let (later, is_listed) = (&filters[index + 1..], filter.method == Method::Shortlist);
            if is_listed && later.iter().any(|later| later.method == Method::Spread) {
                filter.action.flags |= ACTION_LEAVES_SHORTLIST;
            }
            router.add(filter);
            let ends_on_list = is_listed && filter.action.flags & (ACTION_KEEPS_TIES | ACTION_LEAVES_SHORTLIST) == 0;
            if filter.method == Method::First || ends_on_list {
                router.actions.extend(later.iter().map(|filter| filter.action));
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

    /// Ends the round with the pass of the action that was just pushed.
    fn end_round(&mut self, scale: Option<Scale>) {
        self.route.finishes.add(self.round);
        self.turn_on(Switches::ROUNDS);
        self.pass = Some(Pass { action: Some(self.actions.len() - 1), scale, mends_at: None });
        self.round += 1;
    }

    fn measure(&mut self) {
        self.actions.push(Action { kind: ACTION_MEASURE, scale: Scale::of(1.0), ..Action::default() });
        self.route.gathers.add(self.round);
        self.end_round(None);
    }

    /// Whether the chunks' sums are those of the band. A cut's leave out the tokens that were undecided.
    fn sums_are_whole(&self) -> bool {
        self.pass.is_some_and(|pass| pass.action.is_none_or(|index| self.actions[index].kind == ACTION_MEASURE))
    }

    /// Makes the latest pass leave what `filter` needs, or adds one that does.
    fn provide(&mut self, filter: &Filter) {
        let scale = filter.action.scale;
        let is_stale = self.pass.is_none_or(|pass| pass.scale.is_some_and(|fixed| fixed != scale));
        if is_stale || (filter.needs == Needs::Field && !self.sums_are_whole()) {
            self.measure();
        }
        let with_moments = filter.needs != Needs::Mass;
        let pass = self.pass.as_mut().expect("just measured");
        pass.scale = Some(scale);
        match pass.action {
            Some(index) => {
                let action = &mut self.actions[index];
                action.scale = scale;
                if pass.mends_at.take() == Some(scale) {
                    action.flags |= ACTION_MENDS_SUMS;
                }
                if with_moments {
                    // The sums that it would mend have no moments, so every chunk is weighed afresh.
                    action.flags &= !ACTION_MENDS_SUMS;
                    action.flags |= ACTION_WITH_MOMENTS;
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
        // It needs the band's count, which `scan` does not add up.
        if filter.is(Stage::Xtc)
            && filter.has(ACTION_HEEDS_MIN_KEEP)
            && self.pass.is_some_and(|own| own.action.is_none())
        {
            self.pass = None;
        }
        if filter.needs != Needs::Nothing {
            self.provide(&filter);
        }
        // `spread` opens a round, so thresholds that `select` has yet to apply need one of their own.
        if filter.method == Method::Spread && self.route.selects.has(self.round) {
            self.measure();
        }
        self.actions.push(filter.action);
        match filter.method {
            // The last pass draws.
            Method::Draw => self.route.finishes.add(self.round.saturating_sub(1)),
            Method::Spread => {
                self.route.spreads.add(self.round);
                self.pass = None;
            }
            Method::Threshold | Method::First => {
                self.route.selects.add(self.round);
                self.pass = None;
            }
            Method::Shortlist => {
                self.route.selects.add(self.round);
                self.turn_on(Switches::LISTS);
            }
            Method::Cut => self.cut(&filter),
        }
    }

    fn cut(&mut self, filter: &Filter) {
        let (typical, xtc) = (filter.is(Stage::TypicalP), filter.is(Stage::Xtc));
        let sums_are_whole = self.sums_are_whole();
        self.route.selects.add(self.round);
        self.turn_on(Switches::CUTS);
        if filter.action.flags & ACTION_SEARCHES_ROW == 0 {
            self.route.gathers.add(self.round);
            self.route.lists = true;
            self.turn_on(Switches::BRACKETS.when(!xtc) | Switches::LISTS.when(typical));
        }
        self.end_round((filter.needs != Needs::Nothing).then_some(filter.action.scale));
        if filter.drops_top() {
            // Weights must be measured from the band's new top.
            self.route.rebases = true;
            self.measure();
            self.pass =
                self.pass.map(|pass| Pass { mends_at: (xtc && sums_are_whole).then_some(filter.action.scale), ..pass });
        } else if filter.has(ACTION_KEEPS_TIES | ACTION_MARKS | ACTION_HEEDS_MIN_KEEP) {
            // The pass has weighed only the tokens up to its cutoff, and the band may run on past that.
            self.measure();
        }
    }
}
