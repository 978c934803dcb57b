//! The buffers that the library owns.

use std::sync::Arc;

use super::{catching, must_be_alive, refused, wgpu};
use crate::Error;
use crate::api::error::at_most;

/// A pooled buffer. It is free again once its last holder lets go: a step, a readback, or a
/// callback that wgpu drops when the encoder's work is done or abandoned.
#[derive(Clone, Debug)]
pub struct Lease {
    buffer: wgpu::Buffer,
    /// Counts the holders. Unlike a browser's buffer it is `Send`, as wgpu wants of a callback.
    pub claim: Arc<()>,
}

impl Lease {
    pub fn new(buffer: wgpu::Buffer) -> Self {
        Self { buffer, claim: Arc::default() }
    }
}

impl std::ops::Deref for Lease {
    type Target = wgpu::Buffer;

    fn deref(&self) -> &wgpu::Buffer {
        &self.buffer
    }
}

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
    pools: [Vec<Lease>; Role::COUNT],
    pub created: u64,
}

impl Memory {
    pub fn new(device: &wgpu::Device) -> Self {
        Self { device: device.clone(), pools: Default::default(), created: 0 }
    }

    /// A buffer of at least `size` bytes that nobody else holds.
    pub fn lease(&mut self, role: Role, size: u64) -> Result<Lease, Error> {
        let pool = &mut self.pools[role as usize];
        let is_free = |lease: &Lease| Arc::strong_count(&lease.claim) == 1;
        if let Some(fitting) =
            pool.iter().filter(|lease| is_free(lease) && lease.size() >= size).min_by_key(|lease| lease.size())
        {
            return Ok(fitting.clone());
        }
        // Sizes grow in steps of an eighth, and outgrown buffers make way.
        let step = (size.next_power_of_two() / 8).max(4096);
        let roomy = size.max(1).next_multiple_of(step).min(self.device.limits().max_buffer_size).max(size);
        let lease = Lease::new(create(&self.device, role, roomy)?);
        if let Some(outgrown) = pool.iter().position(is_free) {
            pool.swap_remove(outgrown);
        }
        pool.push(lease.clone());
        self.created += 1;
        Ok(lease)
    }

    /// The one buffer of its role, for contents that only the queue's order has to protect.
    pub fn shared(&mut self, role: Role, size: u64) -> Result<wgpu::Buffer, Error> {
        Ok(wgpu::Buffer::clone(&*self.lease(role, size)?))
    }

    pub fn bytes(&self) -> u64 {
        self.pools.iter().flatten().map(|lease| lease.size()).sum()
    }
}
