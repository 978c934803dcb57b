//! Runs one case on the CPU back end: checks it against the reference, then times it beside the floor.

use std::hint::black_box;
use std::time::{Duration, Instant};

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};
use rayon::prelude::*;

use super::clock::{FEWEST_STEPS, micros_since};
use super::problem::{Failure, Problem};
use super::{Case, Measurement, Spread};
use crate::cpu::passes::{Buffer, CHUNK, LANES};
use crate::cpu::{Batch, Sampler};
use crate::table::Table;
use crate::{Dtype, Layout, Request, Sample};

/// It shares a batch among the threads of the rayon pool that it is run in.
#[derive(Debug)]
pub struct CpuRig {
    problem: Problem,
    sampler: Sampler,
    /// The bits of every step of a lap, one after another.
    logits: Buffer<f32>,
}

impl CpuRig {
    /// Its inputs are `source`, stretched to each case's vocabulary and repeated to fill its batch.
    pub fn new(source: Vec<Vec<f32>>) -> Self {
        Self { problem: Problem::new(source), sampler: Sampler::new().parallel(true), logits: Buffer::default() }
    }

    /// The requests that `Workload::Settings` takes in turn. Each gets a row of its own.
    #[must_use]
    pub fn with_settings(mut self, settings: Vec<Request>) -> Self {
        self.problem.settings = settings;
        self
    }

    pub fn table(&self) -> &Table {
        &self.problem.table
    }

    /// Sets up a case and warms it up. It is an error if the results are not the reference's.
    pub fn load(&mut self, case: Case) -> Result<(), Failure> {
        const MOST_BYTES: u64 = 8 << 30;
        if self.problem.set(case) {
            let layout = Layout { rows: self.steps_in_a_lap() * case.rows(), ..self.table().layout() };
            crate::api::error::at_most("bytes of logits", layout.row_end_byte(layout.rows - 1, 1), MOST_BYTES)?;
            let bytes = self.table().bytes(layout);
            self.logits = Buffer::new(bytes.len() / 4);
            cast_slice_mut(&mut self.logits)[..bytes.len()].copy_from_slice(&bytes);
        }
        let (samples, _) = self.step(0)?;
        self.problem.judge(&samples)
    }

    /// Enough to meet every row of the table, since their costs differ widely.
    pub fn steps_in_a_lap(&self) -> u32 {
        (self.table().rows.len() as u32).div_ceil(self.problem.case.rows())
    }

    fn layout(&self, step: u32) -> Layout {
        let layout = Layout { rows: self.problem.case.rows(), ..self.table().layout() };
        layout.offset(layout.row_start(step * layout.rows))
    }

    /// The whole words that hold a step's logits.
    pub fn words(&self, step: u32) -> &[f32] {
        let layout = self.layout(step);
        let (start, end) = (layout.offset * layout.dtype.size(), layout.row_end_byte(layout.rows - 1, 4));
        &self.logits[start as usize / 4..end as usize / 4]
    }

    /// Samples once. Also returns the microseconds that it took.
    pub fn step(&mut self, step: u32) -> Result<(Vec<Sample>, f64), Failure> {
        self.problem.advance();
        let (layout, requests, logits) = (self.layout(step), &self.problem.requests, &*self.logits);
        let start = Instant::now();
        let drafts = self.problem.draft_layout(layout);
        let samples = self.sampler.run(match layout.dtype {
            Dtype::F32 => batch(logits, layout, drafts, requests),
            _ => batch::<u16>(cast_slice(logits), layout, drafts, requests),
        })?;
        let micros = micros_since(start);
        self.problem.must_all_draw(&samples, (step * layout.rows) as usize)?;
        Ok((samples, micros))
    }

    /// Takes the maximum of a step's logits, and returns the microseconds.
    pub fn floor(&self, step: u32) -> f64 {
        let (words, level, batch) = (self.words(step), self.sampler.level, self.problem.case.batch as usize);
        let start = Instant::now();
        black_box(match batch.min(rayon::current_num_threads()) {
            1 => maximum(level, words),
            threads => {
                let shares = words.par_chunks(words.len().div_ceil(threads));
                shares.map(|share| maximum(level, share)).reduce(|| f32::MIN, f32::max)
            }
        });
        micros_since(start)
    }

    /// The mean times of the sampler and of the floor over one lap. A model has just written the
    /// logits that it samples, so both find them in the caches, as far as they fit.
    pub fn lap(&mut self) -> Result<(f64, f64), Failure> {
        let (steps, mut own, mut floor) = (self.steps_in_a_lap(), 0.0, 0.0);
        for step in 0..steps {
            self.floor(step);
            floor += self.floor(step);
            own += self.step(step)?.1;
        }
        Ok((own / f64::from(steps), floor / f64::from(steps)))
    }

    pub fn measure(&mut self, duration: Duration) -> Result<Measurement, Failure> {
        let (start, mut laps) = (Instant::now(), Vec::new());
        while laps.len() < FEWEST_STEPS || start.elapsed() < duration {
            laps.push(self.lap()?);
        }
        let (time, nothing) = (Spread::of(laps.iter().map(|lap| lap.0)), Spread::of([0.0]));
        let floor = Spread::of(laps.iter().map(|lap| lap.1));
        Ok(Measurement {
            time,
            floor,
            chained: time,
            chained_floor: floor,
            roster_encode: nothing,
            warm_roster_encode: nothing,
            on_gpu_clock: false,
            host: time,
            encode: nothing,
            warm_encode: nothing,
            steps: laps.len() * self.steps_in_a_lap() as usize,
            dispatches: 0,
            scratch_bytes: self.sampler.working_bytes(),
        })
    }
}

fn batch<'a, T: crate::cpu::Logit>(
    logits: &'a [T],
    layout: Layout,
    drafts: Option<Layout>,
    requests: &'a [Request],
) -> Batch<'a> {
    let batch = Batch::new(logits, layout, requests);
    match drafts {
        Some(drafts) => batch.draft_logits(logits, drafts),
        None => batch,
    }
}

fn maximum(level: Level, values: &[f32]) -> f32 {
    let (chunks, rest) = values.as_chunks::<CHUNK>();
    dispatch!(level, simd => {
        let mut highest = [f32x8::splat(simd, f32::MIN); CHUNK / LANES];
        for chunk in chunks {
            for (highest, eight) in highest.iter_mut().zip(chunk.as_chunks::<LANES>().0) {
                *highest = highest.max(f32x8::from_slice(simd, eight));
            }
        }
        for nth in 1..highest.len() {
            highest[0] = highest[0].max(highest[nth]);
        }
        highest[0].iter().chain(rest).copied().fold(f32::MIN, f32::max)
    })
}
