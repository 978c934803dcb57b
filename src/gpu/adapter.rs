use super::{refused, wgpu};
use crate::Error;

/// A device of the sampler's own, for programs that have none.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gpu {
    /// The adapter that was chosen.
    pub adapter: wgpu::Adapter,
    /// A device with the default limits, but for the adapter's largest buffer.
    pub device: wgpu::Device,
    /// Its queue.
    pub queue: wgpu::Queue,
}

impl Gpu {
    /// The adapters that can run compute shaders, best first: hardware before software, and
    /// OpenGL last. `WGPU_BACKEND` narrows the list, and `WGPU_POWER_PREF=low` puts an integrated
    /// GPU first.
    pub async fn adapters() -> Vec<wgpu::Adapter> {
        let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
        // Validation layers are for `WGPU_VALIDATION=1` to ask for, not for a debug build.
        descriptor.flags = wgpu::InstanceFlags::empty();
        let mut adapters = wgpu::Instance::new(descriptor.with_env()).enumerate_adapters(wgpu::Backends::all()).await;
        adapters.retain(|adapter| {
            adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
        });

        let preferred = match wgpu::PowerPreference::from_env() {
            Some(wgpu::PowerPreference::LowPower) => wgpu::DeviceType::IntegratedGpu,
            _ => wgpu::DeviceType::DiscreteGpu,
        };
        adapters.sort_by_cached_key(|adapter| {
            let info = adapter.get_info();
            (
                info.device_type == wgpu::DeviceType::Cpu,
                info.backend == wgpu::Backend::Gl,
                info.device_type != preferred,
            )
        });
        adapters
    }

    /// Opens the best adapter or, if `WGPU_ADAPTER_NAME` is set, the best whose name contains it.
    ///
    /// # Errors
    ///
    /// As [`open_named`](Self::open_named).
    pub async fn open() -> Result<Self, Error> {
        Self::open_named(&std::env::var("WGPU_ADAPTER_NAME").unwrap_or_default()).await
    }

    /// Opens the best adapter whose name contains `name`, in upper or lower case.
    ///
    /// # Errors
    ///
    /// If there is no adapter, none has that name, or it refuses a device.
    pub async fn open_named(name: &str) -> Result<Self, Error> {
        let adapters = Self::adapters().await;
        let names: Vec<String> = adapters.iter().map(|adapter| adapter.get_info().name).collect();
        match names.iter().position(|known| known.to_lowercase().contains(&name.to_lowercase())) {
            Some(index) => Self::on(adapters[index].clone()).await,
            None if names.is_empty() => Err(Error::NoAdapter),
            None => {
                Err(Error::argument("the adapter's name", format!("{name:?}"), format!("part of one of {names:?}")))
            }
        }
    }

    /// Opens a device on `adapter`, with timestamp queries if it has them.
    ///
    /// # Errors
    ///
    /// If the adapter refuses a device.
    pub async fn on(adapter: wgpu::Adapter) -> Result<Self, Error> {
        let available = adapter.limits();
        let descriptor = wgpu::DeviceDescriptor {
            label: Some("logit-sampler"),
            required_features: adapter.features() & wgpu::Features::TIMESTAMP_QUERY,
            required_limits: wgpu::Limits {
                max_buffer_size: available.max_buffer_size,
                ..wgpu::Limits::default().or_worse_values_from(&available)
            },
            ..Default::default()
        };
        let (device, queue) = adapter.request_device(&descriptor).await.map_err(|error| refused("a device", error))?;
        Ok(Self { adapter, device, queue })
    }
}
