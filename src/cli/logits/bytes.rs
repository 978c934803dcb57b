//! A tensor's bytes, which are read from first to last with gaps.

use std::io::{self, Read};

use anyhow::{Context, Result, ensure};

pub struct Bytes<R> {
    pub reader: R,
    /// Passes over up to so many bytes, and returns how many there were.
    skip: fn(&mut R, u64) -> io::Result<u64>,
    position: u64,
}

impl<'a> Bytes<&'a [u8]> {
    pub fn in_place(bytes: &'a [u8]) -> Self {
        let skip = |bytes: &mut &[u8], count: u64| {
            let count = count.min(bytes.len() as u64);
            *bytes = &bytes[count as usize..];
            Ok(count)
        };
        Self { reader: bytes, skip, position: 0 }
    }
}

impl<R: Read> Bytes<R> {
    /// A zip's entry cannot be entered in the middle, and its checksum needs all of it.
    pub fn streamed(reader: R) -> Self {
        Self { reader, skip: |reader, count| io::copy(&mut reader.take(count), &mut io::sink()), position: 0 }
    }

    pub fn read_at(&mut self, position: u64, bytes: &mut [u8]) -> Result<()> {
        const DAMAGED: &str = "it is truncated or damaged";
        let gap = position - self.position;
        ensure!(gap == 0 || (self.skip)(&mut self.reader, gap).context(DAMAGED)? == gap, DAMAGED);
        self.position = position + bytes.len() as u64;
        self.reader.read_exact(bytes).context(DAMAGED)
    }
}
