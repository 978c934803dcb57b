//! Buffers of one kind, or parts of them, that are lent out and come back.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use super::{lock, wgpu};

/// The places of buffers that have come back since the pool last looked.
type Returns = Arc<Mutex<Vec<usize>>>;

/// Gives a buffer back when it is dropped. Unlike a browser's buffer it is `Send`, as wgpu wants
/// of a callback.
#[derive(Debug)]
pub struct Claim {
    pub place: usize,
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
    /// Zero, unless the pool's buffers are divided.
    pub offset: u64,
    pub claim: Arc<Claim>,
}

impl std::ops::Deref for Lease {
    type Target = wgpu::Buffer;

    fn deref(&self) -> &wgpu::Buffer {
        &self.buffer
    }
}

#[derive(Clone, Debug)]
struct Part {
    buffer: wgpu::Buffer,
    offset: u64,
    size: u64,
}

#[derive(Debug, Default)]
pub struct Pool {
    parts: Vec<Option<Part>>,
    /// Places that hold no part.
    vacant: Vec<usize>,
    /// The size and place of each part that nobody holds.
    free: BTreeSet<(u64, usize)>,
    returns: Returns,
}

impl Pool {
    fn take_returns(&mut self) {
        for place in lock(&self.returns).drain(..) {
            self.free.extend(self.parts[place].as_ref().map(|part| (part.size, place)));
        }
    }

    fn lend(&self, place: usize) -> Lease {
        let Part { buffer, offset, .. } = self.parts[place].clone().expect("a place that holds a part");
        Lease { buffer, offset, claim: Arc::new(Claim { place, returns: self.returns.clone() }) }
    }

    fn discard(&mut self, (_, place): (u64, usize)) {
        self.parts[place] = None;
        self.vacant.push(place);
    }

    pub fn count(&self) -> u64 {
        (self.parts.len() - self.vacant.len()) as u64
    }

    /// The smallest free part of at least `size` bytes.
    pub fn lease(&mut self, size: u64) -> Option<Lease> {
        self.take_returns();
        let fitting = *self.free.range((size, 0)..).next()?;
        self.free.remove(&fitting);
        Some(self.lend(fitting.1))
    }

    /// Adds a buffer in parts of `size` bytes, and lends one. A part that is free, and so was too small, makes way.
    pub fn add(&mut self, buffer: &wgpu::Buffer, size: u64) -> Lease {
        self.free.pop_first().into_iter().for_each(|outgrown| self.discard(outgrown));
        for offset in (0..buffer.size() / size).map(|index| index * size) {
            let place = self.vacant.pop().unwrap_or(self.parts.len());
            self.parts.resize(self.parts.len().max(place + 1), None);
            self.parts[place] = Some(Part { buffer: buffer.clone(), offset, size });
            self.free.insert((size, place));
        }
        self.lease(size).expect("just added")
    }

    pub fn trim(&mut self) {
        self.take_returns();
        std::mem::take(&mut self.free).into_iter().for_each(|free| self.discard(free));
    }

    pub fn bytes(&self) -> u64 {
        self.parts.iter().flatten().map(|part| part.size).sum()
    }
}
