//! Lists adapters, and opens the one that the user asks for.

use std::io::Write;

use anyhow::{Context, Result};
use logit_sampler::{Error, Gpu, wgpu};
use pollster::block_on;
use serde::Serialize;

use crate::text;

#[derive(Clone, Serialize)]
pub struct Description {
    pub adapter: String,
    pub backend: String,
    pub driver: String,
    pub software: bool,
}

impl Description {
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
        let software = if self.software { ", a software adapter" } else { "" };
        write!(f, "{} on {}, {}{software}", self.adapter, self.backend, self.driver)
    }
}

pub fn all() -> Result<Vec<wgpu::Adapter>> {
    Ok(Some(block_on(Gpu::adapters())).filter(|adapters| !adapters.is_empty()).ok_or(Error::NoAdapter)?)
}

pub fn list(out: &mut dyn Write) -> Result<()> {
    let row = |(number, adapter): (usize, &wgpu::Adapter)| {
        let Description { adapter: name, backend, driver, .. } = Description::of(adapter);
        vec![number.to_string(), name, backend, format!("{:?}", adapter.get_info().device_type), driver]
    };
    text::table(
        out,
        5,
        &["#", "adapter", "back end", "type", "driver"],
        &all()?.iter().enumerate().map(row).collect::<Vec<_>>(),
    )
}

pub fn open(choice: Option<&str>) -> Result<Gpu> {
    let gpu = match choice {
        None => block_on(Gpu::open())?,
        // A longer number is part of a name, such as 4090.
        Some(number) if number.len() <= 2 && number.parse::<usize>().is_ok() => {
            let adapters = all()?;
            let found = adapters.get(number.parse::<usize>()?);
            block_on(Gpu::on(
                found
                    .with_context(|| format!("no adapter {number}: they are numbered 0 to {}", adapters.len() - 1))?
                    .clone(),
            ))?
        }
        Some(name) => block_on(Gpu::open_named(name))?,
    };
    let description = Description::of(&gpu.adapter);
    if description.software {
        let _ = writeln!(
            std::io::stderr(),
            "note: using the software adapter {}, which is exact but slow",
            description.adapter
        );
    }
    Ok(gpu)
}
