//! Plans a batch, in memory that it keeps from one batch to the next.

use std::sync::Arc;

use super::inputs::Reaches;
use super::jobs::Jobs;
use super::kinds::find_kinds;
use super::place::Placed;
use super::results::Decoder;
use super::schedule::Scheduler;
use super::slices::Slices;
use super::step::{Coin, Scheduled, Shape, coins_of};
use super::{Inputs, Plan};
use crate::api::error::at_most;
use crate::api::{Error, Marks};
use crate::kernels::Kernel;
use crate::kernels::records::Uniforms;

/// A plan holds nothing of the uniforms, the stamp or the offsets of the caller's buffers, so one serves for
/// any number of steps: see [`fill_in`](Self::fill_in).
#[derive(Debug, Default)]
pub struct Planner {
    pub plan: Plan,
    /// A step's readback shares it.
    pub decoder: Arc<Decoder>,
    /// What the plan was made for. It has no shape while it is not whole.
    pub(super) shape: Option<Shape>,
    pub(super) coins: Vec<Coin>,
    pub(super) reaches: [Reaches; 2],
    pub(super) scheduled: Vec<Scheduled>,

    /// For each request, the first that is alike.
    firsts: Vec<u32>,
    marks: Marks,
    jobs: [Jobs; 2],
    slices: Slices,
    placed: Placed,
}

impl Planner {
    pub fn plan(&mut self, inputs: &Inputs<'_>) -> Result<(), Error> {
        self.shape = None;
        self.plan.clear(inputs.limits);
        self.scheduled.clear();
        inputs.validate_arguments()?;
        inputs.validate_sequences()?;
        find_kinds(inputs, &mut self.firsts);
        self.plan_jobs(inputs)?;
        if !inputs.requests.is_empty() {
            self.schedule(inputs)?;
        }
        self.coins.clear();
        self.coins.extend(coins_of(inputs, &self.firsts));
        self.shape = Some(Shape::of(inputs));
        Ok(())
    }

    /// The lists of all parts lie together at the start of the upload.
    fn plan_jobs(&mut self, inputs: &Inputs<'_>) -> Result<(), Error> {
        let (plan, decoder) = (&mut self.plan, Arc::make_mut(&mut self.decoder));
        for (nth, part) in inputs.parts().enumerate() {
            self.reaches[nth] = part.validate(&self.firsts, &mut self.marks)?;
            let results = &mut decoder.parts[nth];
            results.lay_out(&part, plan.results_bytes.next_multiple_of(plan.limits.alignment));
            plan.results_bytes = results.offset + results.bytes();
            at_most("bytes of results", plan.results_bytes, plan.limits.binding_bytes)?;
            decoder.has_reports = part.only_reports;
            self.jobs[nth].plan(&part, &self.firsts, &mut plan.upload)?;
        }
        let uniform_bytes = decoder.parts[0].record_count() as usize * size_of::<Uniforms>();
        plan.step_upload.resize(uniform_bytes / 4, 0);
        Ok(())
    }

    fn schedule(&mut self, inputs: &Inputs<'_>) -> Result<(), Error> {
        let Self { plan, slices, .. } = self;
        let words = plan.range_from(0);
        for (nth, part) in inputs.parts().enumerate() {
            let (results, reaches) = (&self.decoder.parts[nth], self.reaches[nth]);
            let scheduler = Scheduler::new(&part, &self.firsts, &self.jobs[nth], results, reaches, words);
            if part.gives_tokens() {
                plan.tokens_bytes = 4 * reaches.written;
            }
            slices.split(&part, |request| scheduler.placer.scratch_bytes(request))?;
            for slice in &slices.slices {
                let (requests, first_group) = (&mut slices.order[slice.requests.clone()], plan.groups.len());
                scheduler.placer.most_demanding_first(requests);
                scheduler.schedule(plan, requests, &slice.extent, &mut self.placed);
                self.scheduled.push(Scheduled {
                    part: nth,
                    extent: slice.extent,
                    groups: first_group..plan.groups.len(),
                });
            }
        }
        // The tokens may go where a later slice still has drafts to read.
        for at in (0..plan.dispatches.len()).rev() {
            if plan.dispatches[at].variant.kernel == Kernel::Commit {
                plan.dispatches[at..].rotate_left(1);
            }
        }
        Ok(())
    }
}
