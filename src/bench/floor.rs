//! The floor: the fastest of several kernels that only read the logits and take maxima.

use std::time::Instant;

use super::clock::{Clock, micros_since, wait_until_idle};
use super::{Spread, Timing, Window};
use crate::{Dtype, Error, Gpu};

/// (16-byte loads for each invocation, invocations in a workgroup)
const SHAPES: [(u64, u64); 6] = [(4, 256), (8, 128), (16, 64), (16, 256), (64, 32), (256, 32)];
const TRIALS: usize = 5;

/// As much as any device binds at once.
const SLICE_BYTES: u64 = 128 << 20;

#[derive(Debug)]
struct Shape {
    pipeline: wgpu::ComputePipeline,
    workgroup_bytes: u64,
}

#[derive(Debug)]
pub struct Floor {
    gpu: Gpu,
    maxima: wgpu::Buffer,
    shapes: Vec<Shape>,
    fastest: usize,
}

impl Floor {
    pub fn new(gpu: &Gpu, dtype: Dtype) -> Self {
        let shapes = SHAPES.map(|(loads, width)| {
            let constants =
                format!("const LOADS = {loads}u; const WIDTH = {width}u; const HALVES = {};\n", dtype.size() == 2);
            let source = wgpu::ShaderSource::Wgsl((constants + include_str!("floor.wgsl")).into());
            let pipeline = gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some("floor"),
                layout: None,
                module: &gpu.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: Some("floor"), source }),
                entry_point: None,
                compilation_options: Default::default(),
                cache: None,
            });
            Shape { pipeline, workgroup_bytes: 16 * loads * width }
        });
        let maxima = wgpu::BufferDescriptor {
            label: Some("maxima"),
            size: SLICE_BYTES / 16,
            usage: wgpu::BufferUsages::STORAGE,
            mapped_at_creation: false,
        };
        Self { gpu: gpu.clone(), maxima: gpu.device.create_buffer(&maxima), shapes: shapes.into(), fastest: 0 }
    }

    /// Tries every shape on these inputs, and keeps the fastest.
    pub fn tune(&mut self, clock: &Clock, rotation: &[Window]) -> Result<(), Error> {
        let mut windows = rotation.iter().cycle();
        let mut times = vec![Vec::new(); self.shapes.len()];
        for _ in 0..TRIALS {
            for ((shape, times), window) in self.shapes.iter().zip(&mut times).zip(&mut windows) {
                times.push(self.run_shape(shape, clock, std::slice::from_ref(window))?.best());
            }
        }
        let medians = times.into_iter().map(|times| Spread::of(times).median);
        self.fastest = medians.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index);
        Ok(())
    }

    /// Reads one window after another, in one pass.
    pub fn run(&self, clock: &Clock, windows: &[Window]) -> Result<Timing, Error> {
        self.run_shape(&self.shapes[self.fastest], clock, windows)
    }

    fn run_shape(&self, shape: &Shape, clock: &Clock, windows: &[Window]) -> Result<Timing, Error> {
        let start = Instant::now();
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        let mut pass = clock.begin_pass(&mut encoder);
        pass.set_pipeline(&shape.pipeline);
        let alignment = u64::from(self.gpu.device.limits().min_storage_buffer_offset_alignment);
        let slices = windows.iter().flat_map(|window| {
            let (first, end) = window.bytes();
            let starts = (first - first % alignment..end).step_by(SLICE_BYTES as usize);
            starts.map(move |offset| (window, offset, SLICE_BYTES.min(end - offset)))
        });
        for (window, offset, size) in slices {
            let logits = wgpu::BufferBinding { buffer: &window.buffer, offset, size: wgpu::BufferSize::new(size) };
            let entries = [
                wgpu::BindGroupEntry { binding: 0, resource: wgpu::BindingResource::Buffer(logits) },
                wgpu::BindGroupEntry { binding: 1, resource: self.maxima.as_entire_binding() },
            ];
            let group = wgpu::BindGroupDescriptor {
                label: None,
                layout: &shape.pipeline.get_bind_group_layout(0),
                entries: &entries,
            };
            pass.set_bind_group(0, &self.gpu.device.create_bind_group(&group), &[]);
            pass.dispatch_workgroups(size.div_ceil(shape.workgroup_bytes) as u32, 1, 1);
        }
        drop(pass);
        let encode = micros_since(start);
        self.gpu.queue.submit([encoder.finish()]);
        wait_until_idle(&self.gpu)?;
        let host = micros_since(start);
        Ok(Timing { gpu: clock.last_pass()?, host, encode })
    }
}
