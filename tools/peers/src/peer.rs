//! A CPU sampler, and a team of them that shares out a batch.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use anyhow::Result;
use logit_sampler::Request;
use rayon::prelude::*;

use crate::method::Method;

/// One thread's sampler. It keeps its generator and its scratch memory from row to row.
pub trait RowSampler: Send {
    fn sample(&mut self, logits: &[f32]) -> Result<u32>;
}

pub struct Peer {
    pub name: &'static str,
    /// `None` if the peer lacks the method.
    pub sampler: fn(method: Method, seed: u32) -> Option<Box<dyn RowSampler>>,
    /// The request for which the reference keeps what this peer keeps of `logits` for the given one.
    pub equivalent: fn(request: Request, logits: &[f32]) -> Result<Request>,
}

pub struct Team {
    samplers: Vec<Box<dyn RowSampler>>,
}

impl Team {
    /// A sampler for each of rayon's threads, but no more than there are rows.
    pub fn new(peer: &Peer, method: Method, rows: u32) -> Option<Self> {
        let seeds = 0..rows.min(rayon::current_num_threads() as u32);
        Some(Self { samplers: seeds.map(|seed| (peer.sampler)(method, seed)).collect::<Option<_>>()? })
    }

    pub fn sample(&mut self, rows: &[&[f32]]) -> Result<Vec<u32>> {
        let tokens = Vec::from_iter(rows.iter().map(|_| AtomicU32::new(0)));
        // Flat rows cost far more than peaked ones, so each thread claims one row at a time.
        let next = AtomicUsize::new(0);
        self.samplers.par_iter_mut().try_for_each(|sampler| {
            loop {
                let index = next.fetch_add(1, Relaxed);
                let Some(logits) = rows.get(index) else { return anyhow::Ok(()) };
                tokens[index].store(sampler.sample(logits)?, Relaxed);
            }
        })?;
        Ok(tokens.into_iter().map(AtomicU32::into_inner).collect())
    }
}
