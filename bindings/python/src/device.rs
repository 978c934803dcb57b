//! Runs a batch on the CPU or on the GPU.

use std::cell::RefCell;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use logit_sampler::wgpu::util::{BufferInitDescriptor, DeviceExt};
use logit_sampler::*;
use pyo3::prelude::*;

use crate::logits::Rows;
use crate::{exception, wrong};

const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
pub enum Device {
    Cpu { parallel: bool },
    Gpu,
}

pub enum Pool {
    Cpu(cpu::Sequences),
    Gpu(Box<Sequences>),
}

pub struct Job<'a> {
    pub logits: Rows<'a>,
    pub requests: &'a [Request],
    /// One for each request, or none.
    pub masks: &'a [Vec<u32>],
    pub draft_logits: Option<Rows<'a>>,
    pub draft_probabilities: Option<Rows<'a>>,
    pub pool: Option<&'a Pool>,
}

impl<'a> Job<'a> {
    pub fn new(logits: Rows<'a>, requests: &'a [Request]) -> Self {
        Self { logits, requests, masks: &[], draft_logits: None, draft_probabilities: None, pool: None }
    }
}

/// Calls what takes a slice of logits and its layout.
macro_rules! with_slice {
    ($rows:expr, |$slice:ident, $layout:ident| $call:expr) => {
        match $rows {
            Rows { bytes, layout: $layout } if $layout.dtype == Dtype::F32 => {
                let $slice: &[f32] = if bytes.is_empty() { &[] } else { bytemuck::cast_slice(bytes) };
                $call
            }
            Rows { bytes, layout: $layout } => {
                let $slice: &[u16] = bytemuck::cast_slice(bytes);
                $call
            }
        }
    };
}

/// The process has one GPU, which its threads take turns with.
fn on_gpu<T>(work: impl FnOnce(&Gpu, &mut Sampler) -> Result<T, Error>) -> Result<T, Error> {
    static OPENED: Mutex<Option<(Gpu, Sampler)>> = Mutex::new(None);
    let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    let (gpu, sampler) = match &mut *opened {
        Some(opened) => opened,
        none => {
            let gpu = pollster::block_on(Gpu::open())?;
            let sampler = Sampler::new(&gpu.device, &gpu.queue);
            none.insert((gpu, sampler))
        }
    };
    work(gpu, sampler)
}

fn submitted<T>(gpu: &Gpu, record: impl FnOnce(&mut wgpu::CommandEncoder) -> Result<T, Error>) -> Result<T, Error> {
    let mut encoder = gpu.device.create_command_encoder(&Default::default());
    let recorded = record(&mut encoder)?;
    gpu.queue.submit([encoder.finish()]);
    Ok(recorded)
}

/// Without what lies between the rows.
fn upload(gpu: &Gpu, Rows { bytes, layout }: Rows<'_>) -> (wgpu::Buffer, Layout) {
    let [length, stride] = [layout.vocab.into(), layout.row_stride].map(|count| (count * layout.dtype.size()) as usize);
    let contents = Vec::from_iter(bytes.chunks(stride).map(|row| &row[..length])).concat();
    let descriptor = BufferInitDescriptor { label: None, contents: &contents, usage: wgpu::BufferUsages::STORAGE };
    (gpu.device.create_buffer_init(&descriptor), layout.row_stride(layout.vocab.into()))
}

impl Device {
    pub fn named(name: &str, parallel: bool) -> PyResult<Self> {
        match (name, parallel) {
            ("cpu", _) => Ok(Self::Cpu { parallel }),
            ("gpu", false) => Ok(Self::Gpu),
            ("gpu", true) => Err(wrong("parallel", "True", "False on the GPU")),
            _ => Err(wrong("device", format!("{name:?}"), r#""cpu" or "gpu""#)),
        }
    }

    pub fn name(self) -> &'static str {
        if matches!(self, Self::Gpu) { "gpu" } else { "cpu" }
    }

    /// `explain` turns the crate's error into Python's.
    pub fn run(self, py: Python<'_>, job: &Job<'_>, explain: fn(Error) -> PyErr) -> PyResult<Vec<Sample>> {
        let lent = Vec::from_iter(job.masks.iter().map(|mask| Lent::default().mask(mask)));
        let Self::Cpu { parallel } = self else {
            let most = py.detach(|| on_gpu(|gpu, _| Ok(gpu.device.limits().max_buffer_size))).map_err(exception)?;
            for Rows { layout, .. } in
                [Some(job.logits), job.draft_logits, job.draft_probabilities].into_iter().flatten()
            {
                let size = u64::from(layout.rows) * u64::from(layout.vocab) * layout.dtype.size();
                if size > most {
                    return Err(wrong("the size of the logits", size, format!("at most {most} bytes on this GPU")));
                }
            }
            return py.detach(|| run_on_gpu(job, &lent)).map_err(explain);
        };
        py.detach(|| run_on_cpu(job, &lent, parallel)).map_err(explain)
    }

    pub fn start_search(self, prompt: &[u32], beams: u32, most_tokens: u32) -> Result<(Pool, Search), Error> {
        let (count, capacity) = (2 * beams, most_tokens.saturating_add(prompt.len() as u32));
        if let Self::Cpu { .. } = self {
            let mut pool = cpu::Sequences::new(count, capacity)?;
            return pool.create_search(prompt, beams).map(|search| (Pool::Cpu(pool), search));
        }
        on_gpu(|gpu, sampler| {
            let mut pool = Box::new(Sequences::with_kernels(sampler.kernels(), count, capacity)?);
            submitted(gpu, |encoder| pool.create_search(encoder, prompt, beams)).map(|search| (Pool::Gpu(pool), search))
        })
    }
}

impl Pool {
    pub fn read(&mut self, search: Search) -> Result<SearchUpdate, Error> {
        let updates = match self {
            Self::Cpu(pool) => pool.read_searches(&[search]),
            Self::Gpu(pool) => {
                on_gpu(|gpu, _| submitted(gpu, |encoder| pool.read_searches(encoder, &[search]))?.wait(PATIENCE))
            }
        };
        Ok(updates?.remove(0))
    }
}

fn run_on_cpu(job: &Job<'_>, lent: &[Lent<'_>], parallel: bool) -> Result<Vec<Sample>, Error> {
    thread_local!(static SAMPLER: RefCell<cpu::Sampler> = RefCell::default());
    let mut batch = with_slice!(job.logits, |slice, layout| cpu::Batch::new(slice, layout, job.requests)).lent(lent);
    if let Some(rows) = job.draft_logits {
        batch = with_slice!(rows, |slice, layout| batch.draft_logits(slice, layout));
    }
    if let Some(rows) = job.draft_probabilities {
        batch = with_slice!(rows, |slice, layout| batch.draft_probabilities(slice, layout));
    }
    if let Some(Pool::Cpu(pool)) = job.pool {
        batch = batch.sequences(pool);
    }
    SAMPLER.with_borrow_mut(|sampler| {
        *sampler = std::mem::take(sampler).parallel(parallel);
        sampler.run(batch)
    })
}

fn run_on_gpu(job: &Job<'_>, lent: &[Lent<'_>]) -> Result<Vec<Sample>, Error> {
    on_gpu(|gpu, sampler| {
        let (logits, layout) = upload(gpu, job.logits);
        let [drafts, probabilities] = [job.draft_logits, job.draft_probabilities].map(|rows| Some(upload(gpu, rows?)));
        let mut batch = Batch::new(&logits, layout, job.requests).lent(lent);
        if let Some((buffer, layout)) = &drafts {
            batch = batch.draft_logits(buffer, *layout);
        }
        if let Some((buffer, layout)) = &probabilities {
            batch = batch.draft_probabilities(buffer, *layout);
        }
        if let Some(Pool::Gpu(pool)) = job.pool {
            batch = batch.sequences(pool);
        }
        submitted(gpu, |encoder| sampler.encode(encoder, &batch)?.read_back(encoder))?.wait(PATIENCE)
    })
}
