//! Kernels by id, and the plans that name them.

use crate::bridge::pools::Started;
use crate::bridge::replies::{Reply, object};
use crate::kernels::{Binding, Variant};
use crate::plan::{Dispatch, Group, Plan, Range};
use crate::stages::Loan;

type Lender<'f, 'a> = &'f dyn Fn(&Loan) -> &'a [u32];

#[derive(Default)]
pub struct Kernels {
    /// A kernel's id is its place here.
    known: Vec<Variant>,
    /// They stand in for the variants that they cover.
    warmed: Vec<Variant>,
}

impl Kernels {
    fn id_of(&mut self, variant: Variant) -> usize {
        self.known.iter().position(|&known| known == variant).unwrap_or_else(|| {
            self.known.push(variant);
            self.known.len() - 1
        })
    }

    fn id_to_run(&mut self, variant: Variant) -> usize {
        let is_known = self.known.contains(&variant);
        self.id_of(if is_known { variant } else { variant.or_covering(self.warmed.iter().copied()) })
    }

    pub fn id_to_warm(&mut self, variant: Variant) -> usize {
        if !self.warmed.contains(&variant) {
            self.warmed.push(variant);
        }
        self.id_of(variant)
    }

    pub fn source(&self, id: usize) -> Reply {
        let variant = self.known[id];
        let family = variant.kernel.family();
        let kind = |binding: Binding| match binding {
            Binding::Params => "uniform",
            _ if binding.is_written() => "storage",
            _ => "read-only-storage",
        };
        let bindings = Vec::from_iter(family.bindings().iter().map(|&binding| (binding as u32, kind(binding))));
        Reply::of(object! { name: variant.name(), family: family as u32, bindings: bindings })
            .followed_by(&variant.source())
    }

    /// `lent` finds the words of the upload's loans. Without it, an earlier step has uploaded the plan.
    pub fn planned<'a>(&mut self, plan: &'a Plan, lent: Option<Lender<'_, 'a>>, started: Started) -> Reply {
        let mut words = lent.map(|lent| Vec::from_iter(plan.upload.pieces(lent)).concat()).unwrap_or_default();
        let step_offset = lent.map_or(0, |_| plan.step_upload_offset());
        words.resize(step_offset as usize / 4, 0);
        words.extend(&plan.step_upload);
        let group = |group: &Group| {
            Vec::from_iter(group.family.bindings().iter().map(|&binding| {
                let Range { resource, offset, size } = group.ranges[binding as usize];
                (binding as u32, resource, offset, size)
            }))
        };
        let dispatch =
            |&Dispatch { variant, group, workgroups: [x, y], .. }: &Dispatch| (self.id_to_run(variant), group, x, y);
        let reply = Reply::of(object! {
            groups: Vec::from_iter(plan.groups.iter().map(group)),
            dispatches: Vec::from_iter(plan.dispatches.iter().map(dispatch)),
            scratch_bytes: plan.scratch_bytes,
            results_bytes: plan.results_bytes,
            tokens_bytes: plan.tokens_bytes,
            step_offset: step_offset,
            is_uploaded: lent.is_none(),
            started: started,
        });
        Reply { words, ..reply }
    }

    pub fn planned_for_pool(&mut self, plan: &Plan, started: Started) -> Reply {
        self.planned(plan, Some(&|_| unreachable!("a pool's plans borrow nothing")), started)
    }
}
