//! Buffers of one kind that are lent out and come back.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use super::{lock, wgpu};

/// The places of buffers that have come back since the pool last looked.
type Returns = Arc<Mutex<Vec<usize>>>;

/// Gives a buffer back when it is dropped. Unlike a browser's buffer it is `Send`, as wgpu wants
/// of a callback.
#[derive(Debug)]
pub struct Claim {
    place: usize,
    returns: Returns,
}

impl Drop for Claim {
    fn drop(&mut self) {
        lock(&self.returns).push(self.place);
    }
}

/// A pooled buffer. It is free again once its last holder lets go: a step, a readback, or a
/// callback that wgpu drops when the encoder's work is done or abandoned.
#[derive(Clone, Debug)]
pub struct Lease {
    buffer: wgpu::Buffer,
    pub claim: Arc<Claim>,
}

impl std::ops::Deref for Lease {
    type Target = wgpu::Buffer;

    fn deref(&self) -> &wgpu::Buffer {
        &self.buffer
    }
}

#[derive(Debug, Default)]
pub struct Pool {
    buffers: Vec<Option<wgpu::Buffer>>,
    /// Places that hold no buffer.
    vacant: Vec<usize>,
    /// The size and place of each buffer that nobody holds.
    free: BTreeSet<(u64, usize)>,
    returns: Returns,
}

impl Pool {
    fn take_returns(&mut self) {
        for place in lock(&self.returns).drain(..) {
            self.free.extend(self.buffers[place].as_ref().map(|buffer| (buffer.size(), place)));
        }
    }

    fn lend(&self, place: usize) -> Lease {
        let buffer = self.buffers[place].clone().expect("a place that holds a buffer");
        Lease { buffer, claim: Arc::new(Claim { place, returns: self.returns.clone() }) }
    }

    fn discard(&mut self, (_, place): (u64, usize)) {
        self.buffers[place] = None;
        self.vacant.push(place);
    }

    /// The smallest free buffer of at least `size` bytes.
    pub fn lease(&mut self, size: u64) -> Option<Lease> {
        self.take_returns();
        let fitting = *self.free.range((size, 0)..).next()?;
        self.free.remove(&fitting);
        Some(self.lend(fitting.1))
    }

    /// Adds a buffer and lends it. One that is free, and so was too small, makes way.
    pub fn add(&mut self, buffer: wgpu::Buffer) -> Lease {
        self.free.pop_first().into_iter().for_each(|outgrown| self.discard(outgrown));
        let place = self.vacant.pop().unwrap_or(self.buffers.len());
        self.buffers.resize(self.buffers.len().max(place + 1), None);
        self.buffers[place] = Some(buffer);
        self.lend(place)
    }

    pub fn trim(&mut self) {
        self.take_returns();
        std::mem::take(&mut self.free).into_iter().for_each(|free| self.discard(free));
    }

    pub fn bytes(&self) -> u64 {
        self.buffers.iter().flatten().map(wgpu::Buffer::size).sum()
    }
}
