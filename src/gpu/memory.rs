//! The buffers that the library owns.

use super::pool::{Lease, Pool};
use super::{catching, must_be_alive, refused, wgpu};
use crate::Error;
use crate::api::error::at_most;

#[derive(Clone, Copy, Debug)]
pub enum Role {
    Upload,
    Results,
    Staging,
    Scratch,
    Tokens,
    /// Logits that came as a slice.
    #[cfg(not(target_family = "wasm"))]
    Logits,
    Sequences,
}

impl Role {
    const COUNT: usize = Self::Sequences as usize + 1;

    fn usage(self) -> wgpu::BufferUsages {
        use wgpu::BufferUsages as Usages;
        match self {
            Self::Upload => Usages::STORAGE | Usages::UNIFORM | Usages::COPY_DST,
            Self::Results | Self::Tokens => Usages::STORAGE | Usages::COPY_SRC,
            Self::Staging => Usages::MAP_READ | Usages::COPY_DST,
            #[cfg(not(target_family = "wasm"))]
            Self::Logits => Usages::STORAGE | Usages::COPY_DST,
            Self::Scratch if cfg!(test) => Usages::STORAGE | Usages::COPY_DST,
            Self::Scratch | Self::Sequences => Usages::STORAGE,
        }
    }
}

pub fn create(device: &wgpu::Device, role: Role, size: u64) -> Result<wgpu::Buffer, Error> {
    at_most("bytes in one buffer", size, device.limits().max_buffer_size)?;
    must_be_alive(device)?;
    let label = format!("logit-sampler {role:?}");
    let descriptor =
        wgpu::BufferDescriptor { label: Some(&label), size, usage: role.usage(), mapped_at_creation: false };
    catching(device, || device.create_buffer(&descriptor)).map_err(|error| match error {
        wgpu::Error::OutOfMemory { .. } => Error::OutOfMemory { bytes: size },
        other => refused("a buffer", other),
    })
}

#[derive(Debug)]
pub struct Memory {
    device: wgpu::Device,
    pools: [Pool; Role::COUNT],
    pub created: u64,
}

impl Memory {
    pub fn new(device: &wgpu::Device) -> Self {
        Self { device: device.clone(), pools: Default::default(), created: 0 }
    }

    /// A buffer of at least `size` bytes that nobody else holds.
    pub fn lease(&mut self, role: Role, size: u64) -> Result<Lease, Error> {
        let pool = &mut self.pools[role as usize];
        if let Some(lease) = pool.lease(size) {
            return Ok(lease);
        }
        // Sizes grow in steps of an eighth.
        let step = (size.next_power_of_two() / 8).max(4096);
        let roomy = size.max(1).next_multiple_of(step).min(self.device.limits().max_buffer_size).max(size);
        // Dropping a buffer takes wgpu a look at every other, so a great many uploads share a few.
        let parts = if let Role::Upload = role { (pool.count() / 16).min((1 << 20) / roomy).max(1) } else { 1 };
        let buffer = create(&self.device, role, parts * roomy)?;
        self.created += 1;
        Ok(pool.add(&buffer, roomy))
    }

    /// Makes sure of `count` buffers of at least `size` bytes, beside those that are held.
    pub fn reserve(&mut self, role: Role, size: u64, count: u32) -> Result<(), Error> {
        (0..count).map(|_| self.lease(role, size)).collect::<Result<Vec<_>, _>>().map(drop)
    }

    /// The one buffer of its role, for contents that only the queue's order has to protect.
    pub fn shared(&mut self, role: Role, size: u64) -> Result<wgpu::Buffer, Error> {
        Ok(wgpu::Buffer::clone(&*self.lease(role, size)?))
    }

    pub fn bytes(&self) -> u64 {
        self.pools.iter().map(Pool::bytes).sum()
    }

    pub fn trim(&mut self) {
        self.pools.iter_mut().for_each(Pool::trim);
    }
}
