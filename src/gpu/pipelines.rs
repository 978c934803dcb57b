//! Compiles each variant of a kernel the first time that it is needed.

use std::collections::HashMap;

use super::{catching, must_be_alive, refused, wgpu};
use crate::Error;
use crate::kernels::{Binding, Family, Variant};

#[derive(Debug)]
pub struct Pipelines {
    device: wgpu::Device,
    layouts: HashMap<Family, wgpu::BindGroupLayout>,
    compiled: HashMap<Variant, wgpu::ComputePipeline>,
    /// Lets a test break a kernel, to see that the conformance suite notices.
    #[cfg(test)]
    pub sabotage: Vec<(&'static str, &'static str)>,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device) -> Self {
        Self {
            device: device.clone(),
            layouts: HashMap::new(),
            compiled: HashMap::new(),
            #[cfg(test)]
            sabotage: Vec::new(),
        }
    }

    pub fn count(&self) -> u64 {
        self.compiled.len() as u64
    }

    pub fn layout(&mut self, family: Family) -> &wgpu::BindGroupLayout {
        self.layouts.entry(family).or_insert_with(|| {
            let entries: Vec<_> = family.bindings().iter().map(|&binding| layout_entry(binding)).collect();
            self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: Some("logit-sampler"),
                entries: &entries,
            })
        })
    }

    pub fn get(&mut self, variant: Variant) -> Result<wgpu::ComputePipeline, Error> {
        if let Some(pipeline) = self.compiled.get(&variant) {
            return Ok(pipeline.clone());
        }
        let device = self.device.clone();
        must_be_alive(&device)?;
        let pipeline = catching(&device, || self.compile(variant)).map_err(|error| refused("a kernel", error))?;
        self.compiled.insert(variant, pipeline.clone());
        Ok(pipeline)
    }

    fn compile(&mut self, variant: Variant) -> wgpu::ComputePipeline {
        let (name, source) = (variant.name(), variant.source());
        #[cfg(test)]
        let source = self.sabotage.iter().fold(source, |source, (right, wrong)| source.replace(right, wrong));
        let (label, group) = (Some(name.as_str()), self.layout(variant.kernel.family()).clone());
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
            cache: None,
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
