use std::ops::{Deref, DerefMut};

use bytemuck::Zeroable;

use super::lanes::CHUNK;

const CACHE_LINE: usize = 64;

/// Working memory that starts on a cache line. Its pages cost nothing until they are written.
#[derive(Debug, Default)]
pub struct Buffer<T> {
    values: Vec<T>,
    start: usize,
}

impl<T: Zeroable> Buffer<T> {
    /// Room for `count` values in whole chunks, and a chunk to spare.
    pub fn new(count: usize) -> Self {
        let values = bytemuck::zeroed_vec::<T>(count.next_multiple_of(CHUNK) + CHUNK + CACHE_LINE);
        Self { start: values.as_ptr().align_offset(CACHE_LINE).min(CACHE_LINE), values }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.values[self.start..]
    }
}

impl<T> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.values[self.start..]
    }
}
