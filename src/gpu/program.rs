//! A plan's pipelines and bind groups, which are kept for as long as steps come back to the same buffers.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::{Kernels, wgpu};
use crate::Error;
use crate::plan::{Dispatch, Group, Plan, Resource};

/// A bind group keeps its buffers alive, so those of a caller's that have had no use for so many steps are let go.
const IDLE_STEPS: u64 = 8;
/// Each step in flight has an upload of its own, and so bind groups of its own.
const MOST_IN_FLIGHT: usize = 256;

/// By [`Resource`]: the buffer, and the byte from which the plan's ranges count.
pub type Places<'a> = [Option<(&'a wgpu::Buffer, u64)>; Resource::COUNT];

#[derive(Debug)]
pub struct Program {
    pub dispatches: Vec<Dispatch>,
    pipelines: Vec<wgpu::ComputePipeline>,
    bind_groups: Vec<wgpu::BindGroup>,
    groups: Vec<Group>,
    places: [Option<(wgpu::Buffer, u64)>; Resource::COUNT],
    /// With more, a leaner kernel may have come to stand in for one of these.
    compiled_kernels: u64,
}

impl Program {
    /// What wgpu refuses of the buffers goes to the error scope.
    fn new(kernels: &Kernels, plan: &Plan, places: &Places<'_>) -> Result<Self, Error> {
        let pipelines =
            plan.dispatches.iter().map(|dispatch| kernels.get(dispatch.variant)).collect::<Result<_, _>>()?;
        let bind = |group: &Group| {
            kernels.bind(group.family, |binding| {
                let range = group.ranges[binding as usize];
                let (buffer, start) = places[range.resource as usize].expect("a plan binds only what its batch has");
                (buffer, start + range.offset, range.size)
            })
        };
        Ok(Self {
            dispatches: plan.dispatches.clone(),
            pipelines,
            bind_groups: plan.groups.iter().map(bind).collect(),
            groups: plan.groups.clone(),
            places: places.map(|place| place.map(|(buffer, start)| (buffer.clone(), start))),
            compiled_kernels: kernels.count(),
        })
    }

    fn serves(&self, kernels: &Kernels, plan: &Plan, places: &Places<'_>) -> bool {
        let own_places = self.places.iter().map(|place| place.as_ref().map(|(buffer, start)| (buffer, *start)));
        own_places.eq(places.iter().copied())
            && self.groups == plan.groups
            && self.dispatches == plan.dispatches
            && self.compiled_kernels == kernels.count()
    }

    pub fn record(&self, pass: &mut wgpu::ComputePass<'_>, dispatches: std::ops::Range<usize>) {
        let mut bound = None;
        for index in dispatches {
            let Dispatch { group, workgroups: [x, y], .. } = self.dispatches[index];
            pass.set_pipeline(&self.pipelines[index]);
            if bound.replace(group) != Some(group) {
                pass.set_bind_group(0, &self.bind_groups[group], &[]);
            }
            pass.dispatch_workgroups(x, y, 1);
        }
    }
}

/// The programs on one set of the caller's buffers.
#[derive(Debug)]
struct Shelf {
    /// Of those buffers. Unlike a clone, it lets one that is never used again be freed.
    hash: u64,
    last_step: u64,
    /// By the place of the step's upload in its pool.
    programs: Vec<Option<Arc<Program>>>,
}

#[derive(Debug, Default)]
pub struct Programs {
    shelves: Vec<Shelf>,
    steps: u64,
}

impl Programs {
    /// `callers` are the buffers among `places` that are the caller's to drop or destroy.
    /// What wgpu refuses of the buffers goes to the error scope, and `clear` must follow.
    pub fn get(
        &mut self,
        kernels: &Kernels,
        plan: &Plan,
        places: &Places<'_>,
        callers: &[Option<&wgpu::Buffer>],
        upload: usize,
    ) -> Result<Arc<Program>, Error> {
        let mut hasher = DefaultHasher::new();
        callers.iter().flatten().for_each(|buffer| buffer.hash(&mut hasher));
        let hash = hasher.finish();
        self.steps += 1;
        self.shelves.retain(|shelf| shelf.last_step + IDLE_STEPS >= self.steps);
        let Some(shelf) = self.shelves.iter_mut().find(|shelf| shelf.hash == hash) else {
            self.shelves.push(Shelf { hash, last_step: self.steps, programs: Vec::new() });
            return Program::new(kernels, plan, places).map(Arc::new);
        };
        shelf.last_step = self.steps;
        let upload = upload % MOST_IN_FLIGHT;
        shelf.programs.resize(shelf.programs.len().max(upload + 1), None);
        match &mut shelf.programs[upload] {
            Some(program) if program.serves(kernels, plan, places) => {
                callers.iter().flatten().for_each(|buffer| kernels.try_binding(buffer));
                Ok(program.clone())
            }
            other => Ok(other.insert(Arc::new(Program::new(kernels, plan, places)?)).clone()),
        }
    }

    pub fn clear(&mut self) {
        self.shelves.clear();
    }
}
