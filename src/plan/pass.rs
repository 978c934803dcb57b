//! The dispatches over one set of jobs that read one buffer of logits.

use super::jobs::Planned;
use super::{Dispatch, Group, Plan, Range};
use crate::kernels::constants::*;
use crate::kernels::records::Params;
use crate::kernels::{Binding, Kernel, Loader, Switches, Variant};
use crate::stages::Rounds;

/// What some jobs need between them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demands {
    pub jobs: u32,
    pub flags: u32,
    pub switches: Switches,
    /// The most tokens or patterns that one job matches, and the most that one scores.
    matched: u32,
    pub scored: u32,
    rounds: Rounds,
}

impl Demands {
    pub fn add(&mut self, planned: &Planned) {
        self.jobs += 1;
        self.flags |= planned.job.flags;
        self.matched = self.matched.max(planned.shifts()).max(planned.job.patterns.count);
        self.scored = self.scored.max(planned.job.scores.count);
        self.switches = self.switches | planned.switches();
        self.rounds = self.rounds.or(planned.route.rounds);
    }

    fn first_pass(&self) -> Kernel {
        let is_plain = !self.switches.has(Switches::EDITS) && !self.switches.has(Switches::WEIGHS);
        if is_plain && self.scored > 0 { Kernel::Score } else { Kernel::Scan }
    }
}

pub struct Pass {
    demands: Demands,
    params: Params,
    ranges: [Range; Binding::COUNT],
    loader: Option<Loader>,
}

impl Pass {
    /// `ranges` needs no entry for the params, which are uploaded here.
    pub fn new(
        plan: &mut Plan<'_>,
        demands: Demands,
        params: Params,
        mut ranges: [Range; Binding::COUNT],
        loader: Option<Loader>,
    ) -> Self {
        // A batch that more than fills the device gives each invocation several chunks, which
        // spreads its set-up and changes no result.
        const MOST_CHUNKS: u32 = 32;
        let chunks_each = (params.chunks * demands.jobs / plan.limits.busy_invocations).clamp(1, MOST_CHUNKS);
        // Whole workgroups of invocations then share the row evenly.
        let workgroups = params.chunks.div_ceil(PASS_LANES * chunks_each).max(1);
        let params = Params {
            job_count: demands.jobs,
            chunks_each: params.chunks.div_ceil(PASS_LANES * workgroups),
            first_is_counted: (demands.first_pass() == Kernel::Score).into(),
            ..params
        };
        ranges[Binding::Params as usize] = plan.push(bytemuck::cast_slice(&[params]));
        Self { demands, params, ranges, loader }
    }

    pub fn with(&self, binding: Binding, range: Range) -> Self {
        let mut ranges = self.ranges;
        ranges[binding as usize] = range;
        Self { ranges, ..*self }
    }

    pub fn dispatch(&self, plan: &mut Plan<'_>, kernel: Kernel, workgroups: [u32; 2]) {
        let variant = Variant::new(kernel, self.loader, self.demands.switches);
        let family = kernel.family();
        // Only this slice's groups can match, and they are the latest.
        let recent = plan.groups.iter().enumerate().rev().take(16);
        let known = recent
            .filter(|(_, group)| group.family == family && group.ranges == self.ranges)
            .map(|(index, _)| index)
            .next();
        let group = known.unwrap_or_else(|| {
            plan.groups.push(Group { family, ranges: self.ranges });
            plan.groups.len() - 1
        });
        plan.dispatches.push(Dispatch { variant, group, workgroups });
    }

    /// Workgroups that cover a row.
    pub fn width(&self) -> u32 {
        self.params.chunks.div_ceil(PASS_LANES * self.params.chunks_each)
    }

    pub fn over_chunks(&self, plan: &mut Plan<'_>, kernel: Kernel) {
        self.dispatch(plan, kernel, [self.width(), self.params.job_count]);
    }

    pub fn workgroup_per_job(&self, plan: &mut Plan<'_>, kernel: Kernel) {
        self.dispatch(plan, kernel, [1, self.params.job_count]);
    }

    pub fn invocation_per_job(&self, plan: &mut Plan<'_>, kernel: Kernel) {
        self.dispatch(plan, kernel, [self.params.job_count.div_ceil(PASS_LANES), 1]);
    }

    pub fn any(&self, flags: u32) -> bool {
        self.demands.flags & flags != 0
    }

    /// Takes every job from its logits to its token.
    pub fn sample(&self, plan: &mut Plan<'_>) {
        if self.any(FLAG_RECALLS) {
            self.invocation_per_job(plan, Kernel::Recall);
        }
        if self.any(FLAG_MATCHES) {
            // An invocation starts by matching from nothing, so it should have a fair stretch to go on with.
            let workgroups = self.demands.matched.div_ceil(32 * LANES).min(32);
            self.dispatch(plan, Kernel::Matches, [workgroups, self.params.job_count]);
        }
        if self.any(FLAG_EDITED) {
            self.workgroup_per_job(plan, Kernel::Edit);
        }
        self.over_chunks(plan, self.demands.first_pass());
        let Rounds { spreads, selects, gathers, finishes } = self.demands.rounds;
        for round in (0..MAX_STEPS).map(|index| 1 << index) {
            if spreads & round != 0 {
                self.over_chunks(plan, Kernel::Spread);
                self.workgroup_per_job(plan, Kernel::Sigma);
            }
            if selects & round != 0 {
                self.workgroup_per_job(plan, Kernel::Select);
            }
            if gathers & round != 0 {
                self.over_chunks(plan, Kernel::Gather);
            }
            if finishes & round != 0 {
                self.workgroup_per_job(plan, Kernel::Finish);
            }
        }
    }
}
