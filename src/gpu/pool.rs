//! Buffers of one kind, or parts of them, that are lent out and come back.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::{lock, wgpu};

/// The places of buffers that have come back since the pool last looked.
type Returns = Arc<Mutex<Vec<usize>>>;

#[derive(Debug)]
struct Holders {
    count: AtomicUsize,
    place: usize,
    returns: Returns,
}

/// The last of its clones to be dropped gives a buffer back. Unlike a browser's buffer it is `Send`, as
/// wgpu wants of a callback. The pool keeps the count, so that a lease allocates nothing.
#[derive(Debug)]
pub struct Claim(Arc<Holders>);

impl Claim {
    fn on(holders: &Arc<Holders>) -> Self {
        holders.count.fetch_add(1, Ordering::Relaxed);
        Self(holders.clone())
    }

    pub fn place(&self) -> usize {
        self.0.place
    }
}

impl Clone for Claim {
    fn clone(&self) -> Self {
        Self::on(&self.0)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.0.count.fetch_sub(1, Ordering::AcqRel) == 1 {
            lock(&self.0.returns).push(self.0.place);
        }
    }
}

/// A pooled buffer. It is free again once its last holder lets go: a step, a readback, or a
/// callback that wgpu drops when the encoder's work is done or abandoned.
#[derive(Clone, Debug)]
pub struct Lease {
    buffer: wgpu::Buffer,
    /// Zero, unless the pool's buffers are divided.
    pub offset: u64,
    pub claim: Claim,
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
    holders: Arc<Holders>,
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
        let Part { buffer, offset, holders, .. } = self.parts[place].as_ref().expect("a place that holds a part");
        Lease { buffer: buffer.clone(), offset: *offset, claim: Claim::on(holders) }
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
            let holders = Arc::new(Holders { count: AtomicUsize::new(0), place, returns: self.returns.clone() });
            self.parts[place] = Some(Part { buffer: buffer.clone(), offset, size, holders });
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
