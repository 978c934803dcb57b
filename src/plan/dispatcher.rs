//! The dispatches over one set of jobs that read one buffer of logits.
//!
//! A dispatch ends with the last job that needs it, and `place` puts the most demanding jobs
//! first. Work that grows with a job's lists goes by tasks. So no job pays for a neighbour's.

use super::jobs::Planned;
use super::{Dispatch, Group, Plan, Range};
use crate::kernels::constants::*;
use crate::kernels::records::{Params, Task};
use crate::kernels::{Binding, Kernel, Loader, Switches, Variant};

/// Some jobs, in their order.
#[derive(Clone, Copy, Default)]
pub struct JobList<'a> {
    pub planned: &'a [Planned],
    /// What each was planned as.
    pub indices: &'a [u32],
}

impl<'a> JobList<'a> {
    fn iter(self) -> impl DoubleEndedIterator<Item = &'a Planned> + ExactSizeIterator {
        self.indices.iter().map(|&ix| &self.planned[ix as usize])
    }

    /// Each at least once. Where the whole batch was planned as one, that is quickly done.
    fn kinds(self) -> impl Iterator<Item = &'a Planned> {
        self.iter().take(if self.planned.len() == 1 { 1 } else { usize::MAX })
    }

    pub fn any(self, holds: impl Fn(&Planned) -> bool) -> bool {
        // Most questions are about something that none of the batch's few kinds has.
        (self.planned.len() >= self.indices.len() || self.planned.iter().any(&holds)) && self.iter().any(holds)
    }
}

pub struct Dispatcher<'a> {
    jobs: JobList<'a>,
    switches: Switches,
    /// Whether some job has an overlay that the first pass need not read.
    overrules: bool,
    params: Params,
    ranges: [Range; Binding::COUNT],
    loader: Option<Loader>,
}

/// The kernel that reads the rows first.
fn first_pass(jobs: JobList<'_>, switches: Switches) -> Kernel {
    let is_plain = ![Switches::EDITS, Switches::WEIGHS, Switches::GUIDES].into_iter().any(|own| switches.has(own));
    if is_plain && jobs.any(|planned| planned.job.scores.count > 0) { Kernel::Score } else { Kernel::Scan }
}

impl<'a> Dispatcher<'a> {
    /// `ranges` needs no entry for the params, which are uploaded here.
    pub fn new(
        plan: &mut Plan,
        jobs: JobList<'a>,
        params: Params,
        mut ranges: [Range; Binding::COUNT],
        loader: Option<Loader>,
    ) -> Self {
        // A batch that more than fills the device gives each invocation several chunks, which
        // spreads its set-up and changes no result.
        const MOST_CHUNKS: u32 = 32;
        let job_count = jobs.indices.len() as u32;
        let chunks_each = (params.chunks * job_count / plan.limits.busy_invocations).clamp(1, MOST_CHUNKS);
        // Whole workgroups of invocations then share the row evenly.
        let workgroups = params.chunks.div_ceil(PASS_LANES * chunks_each).max(1);
        let switches =
            jobs.kinds().fold(Switches::for_vocab(params.vocab), |switches, planned| switches | planned.switches());
        let params = Params {
            job_count,
            chunks_each: params.chunks.div_ceil(PASS_LANES * workgroups),
            first_is_counted: (first_pass(jobs, switches) == Kernel::Score).into(),
            ..params
        };
        ranges[Binding::Params as usize] = plan.push_params(params);
        Self { jobs, switches, overrules: jobs.any(|planned| planned.has(FLAG_OVERRULED)), params, ranges, loader }
    }

    pub fn with(&self, binding: Binding, range: Range) -> Self {
        let mut ranges = self.ranges;
        ranges[binding as usize] = range;
        Self { ranges, ..*self }
    }

    /// Nothing is dispatched if there are no workgroups.
    pub fn dispatch(&self, plan: &mut Plan, kernel: Kernel, workgroups: [u32; 2]) {
        if workgroups.contains(&0) {
            return;
        }
        let family = kernel.family();
        // Only this slice's groups can match, and they are the latest.
        let mut recent = plan.groups.iter().enumerate().rev().take(16);
        let known = recent.find(|(_, group)| group.family == family && group.ranges == self.ranges);
        let group = known.map(|(index, _)| index).unwrap_or_else(|| {
            plan.groups.push(Group { family, ranges: self.ranges });
            plan.groups.len() - 1
        });
        let switches = self.switches | Switches::EDITS.when(self.overrules && kernel != Kernel::Scan);
        plan.dispatches.push(Dispatch { variant: Variant::new(kernel, self.loader, switches), group, workgroups });
    }

    /// Workgroups that cover a row.
    pub fn row_width(&self) -> u32 {
        self.params.chunks.div_ceil(PASS_LANES * self.params.chunks_each)
    }

    /// Gives `width` workgroups to each job, up to the last that needs them.
    pub fn over_jobs(&self, plan: &mut Plan, kernel: Kernel, width: u32, needs: impl Fn(&Planned) -> bool) {
        if self.jobs.any(&needs) {
            let count = self.jobs.iter().rposition(needs).map_or(0, |last| last + 1);
            self.dispatch(plan, kernel, [width, count as u32]);
        }
    }

    /// Gives `width` workgroups to each of a job's parts.
    pub fn over_tasks(&self, plan: &mut Plan, kernel: Kernel, width: u32, parts: impl Fn(&Planned) -> u32) {
        if !self.jobs.any(|planned| parts(planned) > 0) {
            return;
        }
        let tasks_of = |(job, parts): (u32, u32)| (0..parts).map(move |part| Task { job, part, parts });
        let mut tasks = (0..).zip(self.jobs.iter().map(&parts)).flat_map(tasks_of).peekable();
        while tasks.peek().is_some() {
            let (some, mut count) = (tasks.by_ref().take(plan.limits.workgroups as usize), 0);
            let range =
                plan.push_with(|upload| count = some.map(|task| upload.push(bytemuck::cast_slice(&[task]))).count());
            self.with(Binding::Tasks, range).dispatch(plan, kernel, [width, count as u32]);
        }
    }

    pub fn invocation_per_job(&self, plan: &mut Plan, kernel: Kernel) {
        self.dispatch(plan, kernel, [self.params.job_count.div_ceil(PASS_LANES), 1]);
    }

    /// Takes every job from its logits to its token.
    pub fn sample(&self, plan: &mut Plan) {
        if self.jobs.any(|planned| planned.has(FLAG_RECALLS)) {
            self.invocation_per_job(plan, Kernel::Recall);
        }
        self.over_tasks(plan, Kernel::Matches, 1, Planned::matching_parts);
        self.over_jobs(plan, Kernel::Edit, 1, |planned| planned.has(FLAG_EDITED));
        let row = self.row_width();
        self.over_jobs(plan, first_pass(self.jobs, self.switches), row, |_| true);
        self.over_tasks(plan, Kernel::Penalize, 1, |planned| planned.has(FLAG_PENALIZES_LATE).into());
        self.over_jobs(plan, Kernel::Overrule, 1, |planned| planned.has(FLAG_OVERRULED | FLAG_EDITED_LOGPROBS));
        for round in 0..self.jobs.kinds().map(|planned| planned.route.rounds()).max().unwrap_or(0) {
            self.over_jobs(plan, Kernel::Spread, row, |planned| planned.route.spreads.has(round));
            self.over_jobs(plan, Kernel::Sigma, 1, |planned| planned.route.spreads.has(round));
            self.over_jobs(plan, Kernel::Select, 1, |planned| planned.route.selects.has(round));
            self.over_jobs(plan, Kernel::Gather, row, |planned| planned.route.gathers.has(round));
            self.over_jobs(plan, Kernel::Finish, 1, |planned| planned.route.finishes.has(round));
        }
    }
}
