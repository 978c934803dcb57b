use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use super::memory::{Role, create};
use super::watcher::Watcher;
use super::{catching, device_limits, lock, must_be_alive, refused, wgpu};
use crate::kernels::{Binding, Family, Variant};
use crate::plan::reservation;
use crate::{Error, Reservation};

/// For one kernel.
const COMPILING_PATIENCE: std::time::Duration = std::time::Duration::from_secs(600);

/// The kernels that have been compiled for a device. Clones share them, across threads too.
///
/// A [`Sampler`](super::Sampler) makes its own unless it is given these. Each kernel is compiled
/// when a batch first needs it, or ahead of time by [`warm`](Self::warm).
#[derive(Clone, Debug)]
pub struct Kernels {
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    cache: Option<wgpu::PipelineCache>,
    shared: Arc<Mutex<Shared>>,
    pub(crate) watcher: Watcher,
    /// Lets the cost report add its counters to each kernel's WGSL.
    #[cfg(feature = "bench")]
    pub(crate) rewrite: fn(&str, String) -> String,
    /// Lets a test break a kernel, to see that the conformance suite notices.
    #[cfg(test)]
    pub(crate) sabotage: Vec<(&'static str, &'static str)>,
    /// Lets a test fill workgroup and scratch memory with junk first.
    #[cfg(test)]
    pub(crate) junk: bool,
    /// Lets a test spoil the arithmetic, with these bits in every stamp.
    #[cfg(test)]
    pub(crate) sloppiness: Option<u32>,
}

#[derive(Debug, Default)]
struct Shared {
    layouts: HashMap<Family, wgpu::BindGroupLayout>,
    compiled: HashMap<Variant, wgpu::ComputePipeline>,
    /// Those that a reservation has compiled and run. They stand in for the variants that they cover.
    warmed: HashSet<Variant>,
}

impl Kernels {
    /// None is compiled yet.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self {
            device: device.clone(),
            queue: queue.clone(),
            cache: None,
            shared: Arc::default(),
            watcher: Watcher::new(device),
            #[cfg(feature = "bench")]
            rewrite: |_, source| source,
            #[cfg(test)]
            sabotage: Vec::new(),
            #[cfg(test)]
            junk: false,
            #[cfg(test)]
            sloppiness: None,
        }
    }

    /// Compiles through a pipeline cache of yours, which you may save and load again.
    #[must_use]
    pub fn cache(self, cache: &wgpu::PipelineCache) -> Self {
        Self { cache: Some(cache.clone()), ..self }
    }

    /// Compiles each kernel that the reservation's batches can need, and runs it on nothing, since
    /// a driver may compile only then. `progress` is told how many are done, and of how many.
    ///
    /// A kernel is compiled once, with all the reservation's features. To give your commonest batches
    /// leaner ones, warm a second reservation with just their features.
    ///
    /// It submits to the queue and, outside a browser, blocks while up to four threads compile. Samplers may go on meanwhile.
    ///
    /// # Errors
    ///
    /// If the driver refuses a kernel, or the device is lost.
    pub fn warm(&self, reservation: &Reservation, progress: impl FnMut(usize, usize)) -> Result<(), Error> {
        self.warm_variants(&reservation::variants(reservation), progress)
    }

    pub(super) fn warm_variants(
        &self,
        variants: &[Variant],
        mut progress: impl FnMut(usize, usize),
    ) -> Result<(), Error> {
        let mut done = 0;
        let mut count = |outcome: Result<(), Error>| {
            done += 1;
            outcome.map(|()| progress(done, variants.len()))
        };
        #[cfg(target_family = "wasm")]
        return variants.iter().try_for_each(|&variant| count(self.warm_one(variant)));

        #[cfg(not(target_family = "wasm"))]
        {
            const MOST_THREADS: usize = 4;
            let threads =
                std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS).min(variants.len());
            let waiting = Mutex::new(variants.iter());
            let next = || lock(&waiting).next();
            std::thread::scope(|scope| {
                let (sender, outcomes) = std::sync::mpsc::channel();
                for sender in vec![sender; threads] {
                    scope.spawn(move || {
                        std::iter::from_fn(next).try_for_each(|&variant| sender.send(self.warm_one(variant)).ok())
                    });
                }
                outcomes.into_iter().try_for_each(&mut count)
            })
        }
    }

    fn warm_one(&self, variant: Variant) -> Result<(), Error> {
        if !lock(&self.shared).warmed.contains(&variant) {
            self.run_on_nothing(variant, &self.compiled(variant)?)?;
            lock(&self.shared).warmed.insert(variant);
        }
        Ok(())
    }

    /// Records of zeros ask for no work.
    fn run_on_nothing(&self, variant: Variant, pipeline: &wgpu::ComputePipeline) -> Result<(), Error> {
        let size = device_limits(&self.device).alignment.max(1024);
        let read = create(&self.device, Role::Upload, size)?;
        let written = create(&self.device, Role::Scratch, size * Binding::COUNT as u64)?;
        let family = variant.kernel.family();
        let place = |binding: Binding| {
            if binding.is_written() { (&written, size * binding as u64, size) } else { (&read, 0, size) }
        };
        let (done, arrival) = std::sync::mpsc::channel::<()>();
        catching(&self.device, || {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, &self.bind(family, place), &[]);
            pass.dispatch_workgroups(1, 1, 1);
            pass.on_submitted_work_done(move || drop(done));
            drop(pass);
            self.queue.submit([encoder.finish()]);
        })
        .map_err(|error| refused("a kernel", error))?;
        #[cfg(not(target_family = "wasm"))]
        {
            let patience = COMPILING_PATIENCE;
            let has_run = || arrival.try_recv() == Err(std::sync::mpsc::TryRecvError::Disconnected);
            super::waiting::until(&self.device, patience, has_run).then_some(()).ok_or(Error::Timeout(patience))?;
        }
        drop(arrival);
        Ok(())
    }

    /// How much longer to wait for work whose kernels are new since `seen` were compiled. A driver may
    /// compile one only as it first runs it, which on a slow machine takes minutes.
    #[allow(dead_code, reason = "only the conformance suite and the benchmark have to guess at a timeout")]
    pub(crate) fn time_to_compile(&self, seen: &mut u64) -> std::time::Duration {
        let count = self.count();
        COMPILING_PATIENCE * (count - std::mem::replace(seen, count)) as u32
    }

    #[cfg(test)]
    pub(crate) fn kinds(&self) -> HashSet<crate::kernels::Kernel> {
        lock(&self.shared).compiled.keys().map(|variant| variant.kernel).collect()
    }

    pub(super) fn count(&self) -> u64 {
        lock(&self.shared).compiled.len() as u64
    }

    /// `place` gives a binding's buffer, offset and size.
    pub(super) fn bind<'a>(
        &self,
        family: Family,
        place: impl Fn(Binding) -> (&'a wgpu::Buffer, u64, u64),
    ) -> wgpu::BindGroup {
        let entry = |&binding: &Binding| {
            let (buffer, offset, size) = place(binding);
            let bound = wgpu::BufferBinding { buffer, offset, size: wgpu::BufferSize::new(size) };
            wgpu::BindGroupEntry { binding: binding as u32, resource: wgpu::BindingResource::Buffer(bound) }
        };
        let bindings = family.bindings();
        let entries: [_; Family::MOST_BINDINGS] =
            std::array::from_fn(|nth| entry(&bindings[nth.min(bindings.len() - 1)]));
        self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.layout(family),
            entries: &entries[..bindings.len()],
        })
    }

    /// Sends an error to the scope if the buffer has been destroyed. wgpu has no cheaper way to tell, and would
    /// otherwise find it in a kept bind group only as the caller finishes the encoder.
    pub(super) fn try_binding(&self, buffer: &wgpu::Buffer) {
        self.bind(Family::Trial, |_| (buffer, 0, 4));
    }

    fn layout(&self, family: Family) -> wgpu::BindGroupLayout {
        let create = || {
            let entries: Vec<_> = family.bindings().iter().map(|&binding| layout_entry(binding)).collect();
            self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: Some("logit-sampler"),
                entries: &entries,
            })
        };
        lock(&self.shared).layouts.entry(family).or_insert_with(create).clone()
    }

    /// The variant itself if it is compiled, or else a warmed one that covers it, or else it is compiled now.
    pub(super) fn get(&self, variant: Variant) -> Result<wgpu::ComputePipeline, Error> {
        let shared = lock(&self.shared);
        let is_compiled = shared.compiled.contains_key(&variant);
        let variant = if is_compiled { variant } else { variant.or_covering(shared.warmed.iter().copied()) };
        drop(shared);
        self.compiled(variant)
    }

    /// No lock is held while it compiles, so that other threads can go on with the kernels they have.
    fn compiled(&self, variant: Variant) -> Result<wgpu::ComputePipeline, Error> {
        if let Some(pipeline) = lock(&self.shared).compiled.get(&variant) {
            return Ok(pipeline.clone());
        }
        must_be_alive(&self.device)?;
        let pipeline = catching(&self.device, || self.compile(variant)).map_err(|error| refused("a kernel", error))?;
        Ok(lock(&self.shared).compiled.entry(variant).or_insert(pipeline).clone())
    }

    fn compile(&self, variant: Variant) -> wgpu::ComputePipeline {
        let (name, source) = (variant.name(), variant.source());
        #[cfg(feature = "bench")]
        let source = (self.rewrite)(&name, source);
        #[cfg(test)]
        let source = self.sabotage.iter().fold(source, |source, (right, wrong)| source.replace(right, wrong));
        #[cfg(test)]
        let source = if self.junk { crate::kernels::junk::with_junk(&source) } else { source };
        #[cfg(test)]
        let source = self
            .sloppiness
            .iter()
            .fold(source, |source, _| crate::kernels::sloppy::with_sloppy_arithmetic(&name, &source));
        let (label, group) = (Some(name.as_str()), self.layout(variant.kernel.family()));
        let module = self.device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label,
            source: wgpu::ShaderSource::Wgsl(source.into()),
        });
        let layout =
            wgpu::PipelineLayoutDescriptor { label, bind_group_layouts: &[Some(&group)], ..Default::default() };
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&self.device.create_pipeline_layout(&layout)),
            module: &module,
            entry_point: Some("main"),
            // The kernels clear what they need, in parallel.
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: self.cache.as_ref(),
        })
    }
}

fn layout_entry(binding: Binding) -> wgpu::BindGroupLayoutEntry {
    let ty = match binding {
        Binding::Params => wgpu::BufferBindingType::Uniform,
        _ => wgpu::BufferBindingType::Storage { read_only: !binding.is_written() },
    };
    wgpu::BindGroupLayoutEntry {
        binding: binding as u32,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
        count: None,
    }
}
