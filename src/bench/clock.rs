//! Times compute passes, on the GPU where it has timestamps, and always on the host.

use std::time::{Duration, Instant};

use crate::{Error, Gpu};

pub const FEWEST_STEPS: usize = 5;
pub const PATIENCE: Duration = Duration::from_secs(120);

/// One step's times, in microseconds.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub gpu: Option<f64>,
    /// From the start of encoding until the results are on the host.
    pub host: f64,
    pub encode: f64,
}

impl Timing {
    /// The GPU's time, or the host's where there is none.
    pub fn best(&self) -> f64 {
        self.gpu.unwrap_or(self.host)
    }
}

/// A median, between the 10th and 90th percentiles.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

impl Spread {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        let at = |share: f64| values[((values.len() - 1) as f64 * share).round() as usize];
        Self { low: at(0.1), median: at(0.5), high: at(0.9) }
    }
}

/// Times in microseconds. `time` and `floor` are on the GPU's clock if `on_gpu_clock`, and
/// otherwise on the host's.
#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    pub time: Spread,
    pub floor: Spread,
    /// The same two for one step of a chain, with no launch of its own.
    pub chained: Spread,
    pub chained_floor: Spread,
    pub on_gpu_clock: bool,
    pub host: Spread,
    pub encode: Spread,
    /// Encoding again at once. A software adapter's work empties the host's caches between steps.
    pub warm_encode: Spread,
    /// Encoding a further step of a roster: between steps, and again at once.
    pub roster_encode: Spread,
    pub warm_roster_encode: Spread,
    pub steps: usize,
    pub dispatches: usize,
    pub scratch_bytes: u64,
}

pub fn micros_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e6
}

pub fn wait_until_idle(gpu: &Gpu) -> Result<(), Error> {
    gpu.device
        .poll(wgpu::PollType::Wait { submission_index: None, timeout: Some(PATIENCE) })
        .map(drop)
        .map_err(|_| Error::Timeout(PATIENCE))
}

#[derive(Debug)]
struct Timestamps {
    queries: wgpu::QuerySet,
    resolved: wgpu::Buffer,
    staging: wgpu::Buffer,
}

#[derive(Debug)]
pub struct Clock {
    gpu: Gpu,
    timestamps: Option<Timestamps>,
}

impl Clock {
    pub fn new(gpu: &Gpu) -> Self {
        use wgpu::BufferUsages as Usages;
        let buffer = |usage| {
            gpu.device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size: 16,
                usage,
                mapped_at_creation: false,
            })
        };
        let timestamps = gpu.device.features().contains(wgpu::Features::TIMESTAMP_QUERY).then(|| Timestamps {
            queries: gpu.device.create_query_set(&wgpu::QuerySetDescriptor {
                label: None,
                ty: wgpu::QueryType::Timestamp,
                count: 2,
            }),
            resolved: buffer(Usages::QUERY_RESOLVE | Usages::COPY_SRC),
            staging: buffer(Usages::MAP_READ | Usages::COPY_DST),
        });
        Self { gpu: gpu.clone(), timestamps }
    }

    pub fn begin_pass<'a>(&self, encoder: &'a mut wgpu::CommandEncoder) -> wgpu::ComputePass<'a> {
        let timestamp_writes = self.timestamps.as_ref().map(|timestamps| wgpu::ComputePassTimestampWrites {
            query_set: &timestamps.queries,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        });
        encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes })
    }

    /// The GPU's time for the last pass, which must have ended. It is fetched in a submit of its
    /// own, so that the host's time does not include it.
    pub fn last_pass(&self) -> Result<Option<f64>, Error> {
        let Some(Timestamps { queries, resolved, staging }) = &self.timestamps else { return Ok(None) };
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        encoder.resolve_query_set(queries, 0..2, resolved, 0);
        encoder.copy_buffer_to_buffer(resolved, 0, staging, 0, 16);
        encoder.map_buffer_on_submit(staging, wgpu::MapMode::Read, .., drop);
        self.gpu.queue.submit([encoder.finish()]);
        wait_until_idle(&self.gpu)?;
        let [start, end]: [u64; 2] =
            bytemuck::pod_read_unaligned(&staging.get_mapped_range(..).map_err(|_| Error::DeviceLost)?);
        staging.unmap();
        Ok((end > start).then(|| (end - start) as f64 * f64::from(self.gpu.queue.get_timestamp_period()) / 1e3))
    }
}
