//! The dispatches over one set of jobs that read one buffer of logits.

use super::{Dispatch, Group, Plan, Range};
use crate::records::*;
use crate::shaders::{Binding, Kernel, Loader, Variant, switch};

pub struct Pass<'a> {
    jobs: &'a [Job],
    params: Params,
    ranges: [Range; Binding::COUNT],
    loader: Option<Loader>,
    switches: u8,
}

impl<'a> Pass<'a> {
    /// `ranges` needs no entry for the params, which are uploaded here.
    pub fn new(
        plan: &mut Plan,
        jobs: &'a [Job],
        params: Params,
        mut ranges: [Range; Binding::COUNT],
        loader: Option<Loader>,
    ) -> Self {
        let params = Params { job_count: jobs.len() as u32, ..params };
        ranges[Binding::Params as usize] = plan.push(bytemuck::cast_slice(&[params]));
        let when = |condition: bool, switch: u8| if condition { switch } else { 0 };
        let switches = jobs.iter().fold(0, |switches, job| {
            switches
                | when(job.has(FLAG_EDITED), switch::EDITS)
                | when(job.has(FLAG_WEIGHS), switch::WEIGHS)
                | when(job.depth != 0, switch::SHORTLISTS)
                | when(job.rounds() != 0, switch::ROUNDS)
                | when(job.steps & STEPS_BY_HISTOGRAM != 0, switch::CUTS)
                | when(job.has_bands(), switch::BANDS)
                | when(job.has(FLAG_LOGPROBS) && !job.has(FLAG_RAW_LOGPROBS), switch::FINAL)
        });
        Self { jobs, params, ranges, loader, switches }
    }

    pub fn with(&self, binding: Binding, range: Range) -> Self {
        let mut ranges = self.ranges;
        ranges[binding as usize] = range;
        Self { ranges, ..*self }
    }

    pub fn dispatch(&self, plan: &mut Plan, kernel: Kernel, workgroups: [u32; 2]) {
        let variant = Variant::new(kernel, self.loader, self.switches);
        let family = variant.family();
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

    pub fn tiles(&self) -> u32 {
        self.params.chunks / TILE_CHUNKS
    }

    pub fn workgroup_per_tile(&self, plan: &mut Plan, kernel: Kernel) {
        self.dispatch(plan, kernel, [self.tiles(), self.params.job_count]);
    }

    /// For kernels that stride over the chunks. A batch that more than fills the device gives each
    /// invocation several, which spreads its set-up and changes no result.
    pub fn over_chunks(&self, plan: &mut Plan, kernel: Kernel, lanes: u32) {
        const MOST_CHUNKS: u32 = 16;
        let Params { chunks, job_count, .. } = self.params;
        let each = (chunks * job_count / plan.busy_invocations).clamp(1, MOST_CHUNKS);
        self.dispatch(plan, kernel, [chunks.div_ceil(lanes * each), job_count]);
    }

    pub fn workgroup_per_job(&self, plan: &mut Plan, kernel: Kernel) {
        self.dispatch(plan, kernel, [1, self.params.job_count]);
    }

    pub fn invocation_per_job(&self, plan: &mut Plan, kernel: Kernel) {
        self.dispatch(plan, kernel, [self.params.job_count.div_ceil(JOB_LANES), 1]);
    }

    pub fn any(&self, flags: u32) -> bool {
        self.jobs.iter().any(|job| job.has(flags))
    }

    /// Takes every job from its logits to its token.
    pub fn sample(&self, plan: &mut Plan) {
        if self.any(FLAG_EDITED) {
            self.dispatch(plan, Kernel::Mask, [self.tiles().div_ceil(8), self.params.job_count]);
        }
        if self.jobs.iter().any(Job::is_penalized) {
            self.workgroup_per_job(plan, Kernel::Penalize);
        }
        self.over_chunks(plan, Kernel::Scan, TILE_CHUNKS);
        if self.any(FLAG_SIGMA) {
            self.over_chunks(plan, Kernel::Moments, TILE_CHUNKS);
            self.workgroup_per_job(plan, Kernel::Sigma);
        }
        self.workgroup_per_job(plan, Kernel::Select);

        let rounds = self.jobs.iter().map(Job::rounds).max().unwrap_or(0);
        let histogram_rounds = self.jobs.iter().fold(0, |rounds, job| rounds | job.histogram_rounds());
        for round in 0..rounds {
            if histogram_rounds & (1 << round) != 0 {
                self.over_chunks(plan, Kernel::Histogram, HISTOGRAM_LANES);
            }
            self.workgroup_per_job(plan, Kernel::Locate);
            self.over_chunks(plan, Kernel::Gather, TILE_CHUNKS);
            self.workgroup_per_job(plan, Kernel::Finish);
        }
        if rounds == 0 && self.jobs.iter().any(|job| job.steps != 0) {
            self.workgroup_per_job(plan, Kernel::Finish);
        }
    }
}
