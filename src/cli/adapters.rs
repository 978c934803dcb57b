//! Lists adapters, and opens the one that the user asks for.

use std::io::Write;

use anyhow::{Result, ensure};
use logit_sampler::{Error, Gpu, cpu, wgpu};
use pollster::block_on;
use serde::Serialize;

use crate::text;

const CPU: &str = "cpu";

/// What a command runs on.
#[derive(Clone)]
pub enum BackEnd {
    Gpu(Gpu),
    Cpu,
}

#[derive(Clone, Serialize)]
pub struct Description {
    pub adapter: String,
    pub backend: String,
    pub driver: String,
    pub software: bool,
}

impl Description {
    /// With the threads of the current rayon pool.
    pub fn of_cpu() -> Self {
        let threads = rayon::current_num_threads();
        let plural = if threads == 1 { "" } else { "s" };
        let driver = format!("{}, {threads} thread{plural}", cpu::Sampler::new().instruction_set());
        Self { adapter: CPU.to_owned(), backend: CPU.to_owned(), driver, software: true }
    }

    /// A command line that runs on this adapter.
    pub fn command(&self, name: &str) -> String {
        let environment = if self.backend == CPU { String::new() } else { format!("WGPU_BACKEND={} ", self.backend) };
        format!("{environment}logit-sampler {name} --adapter {:?}", self.adapter)
    }

    pub fn of(adapter: &wgpu::Adapter) -> Self {
        let info = adapter.get_info();
        let driver = format!("{} {}", info.driver, info.driver_info).trim().to_owned();
        Self {
            adapter: info.name,
            backend: info.backend.to_string(),
            driver,
            software: info.device_type == wgpu::DeviceType::Cpu,
        }
    }
}

impl std::fmt::Display for Description {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.backend == CPU {
            return write!(f, "The CPU back end, {}", self.driver);
        }
        let software = if self.software { ", a software adapter" } else { "" };
        write!(f, "{} on {}, {}{software}", self.adapter, self.backend, self.driver)
    }
}

pub fn gpus() -> Vec<wgpu::Adapter> {
    block_on(Gpu::adapters())
}

pub fn list(out: &mut dyn Write) -> Result<()> {
    let described = gpus().into_iter().map(|adapter| (Description::of(&adapter), adapter.get_info().device_type));
    let row = |(number, (description, kind)): (usize, (Description, wgpu::DeviceType))| {
        vec![number.to_string(), description.adapter, description.backend, format!("{kind:?}"), description.driver]
    };
    let rows = described.chain([(Description::of_cpu(), wgpu::DeviceType::Cpu)]).enumerate().map(row);
    text::table(out, 5, &["#", "adapter", "back end", "type", "driver"], &Vec::from_iter(rows))
}

fn note(message: std::fmt::Arguments<'_>) {
    let _ = writeln!(std::io::stderr(), "note: {message}");
}

pub fn open(choice: Option<&str>) -> Result<BackEnd> {
    let from_environment = std::env::var("WGPU_ADAPTER_NAME").unwrap_or_default();
    let gpu = match choice.unwrap_or(&from_environment) {
        name if name.eq_ignore_ascii_case(CPU) => return Ok(BackEnd::Cpu),
        // A longer number is part of a name, such as 4090.
        number if choice.is_some() && number.len() <= 2 && number.parse::<usize>().is_ok() => {
            let (gpus, number) = (gpus(), number.parse::<usize>()?);
            ensure!(number <= gpus.len(), "no adapter {number}: they are numbered 0 to {}", gpus.len());
            let Some(adapter) = gpus.get(number) else { return Ok(BackEnd::Cpu) };
            block_on(Gpu::on(adapter.clone()))?
        }
        name => match block_on(Gpu::open_named(name)) {
            Err(missing @ Error::NoAdapter) if name.is_empty() => {
                note(format_args!("using the CPU back end; {missing}"));
                return Ok(BackEnd::Cpu);
            }
            gpu => gpu?,
        },
    };
    let Description { adapter, software, .. } = Description::of(&gpu.adapter);
    if software {
        note(format_args!("using the software adapter {adapter}, which is exact but slow; --adapter cpu is quicker"));
    }
    Ok(BackEnd::Gpu(gpu))
}
