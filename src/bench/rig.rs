//! Runs one case on a GPU: checks it against the reference, then times it beside the floor.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::clock::{Clock, FEWEST_STEPS, PATIENCE, micros_since, wait_until_idle};
use super::floor::Floor;
use super::problem::{Failure, Problem};
use super::{Case, Measurement, Spread, Timing, Window};
use crate::table::Table;
use crate::{Batch, Dtype, Error, Gpu, Request, Sample, Sampler, Step};

const WARM_ENCODES: usize = 15;

#[derive(Debug)]
pub struct Rig {
    gpu: Gpu,
    problem: Problem,
    sampler: Sampler,
    clock: Clock,
    floors: HashMap<Dtype, Floor>,
    rotation: Vec<Window>,
    turn: usize,
    floor_turn: usize,
    settled_kernels: u64,
}

impl Rig {
    /// Its inputs are `source`, stretched to each case's vocabulary and repeated to fill its batch.
    pub fn new(gpu: &Gpu, source: Vec<Vec<f32>>) -> Self {
        Self {
            gpu: gpu.clone(),
            problem: Problem::new(source),
            sampler: Sampler::new(&gpu.device, &gpu.queue),
            clock: Clock::new(gpu),
            floors: HashMap::new(),
            rotation: Vec::new(),
            turn: 0,
            floor_turn: 0,
            settled_kernels: 0,
        }
    }

    /// The requests that `Workload::Settings` takes in turn. Each gets a row of its own.
    #[must_use]
    pub fn with_settings(mut self, settings: Vec<Request>) -> Self {
        self.problem.settings = settings;
        self
    }

    /// Sets up a case and warms it up. It is an error if the results are not the reference's.
    pub fn load(&mut self, case: Case) -> Result<(), Failure> {
        if self.problem.set(case) {
            self.rotation.clear();
            self.rotation = Window::rotation(&self.gpu, &self.problem.table, case.rows())?;
            let floor = self.floors.entry(case.dtype).or_insert_with(|| Floor::new(&self.gpu, case.dtype));
            floor.tune(&self.clock, &self.rotation)?;
        }
        // The first window starts with the table's first row.
        self.turn = self.turn.next_multiple_of(self.rotation.len());
        let (samples, _) = self.step()?;
        self.problem.judge(&samples)
    }

    pub fn table(&self) -> &Table {
        &self.problem.table
    }

    /// The next inputs, with a new step for every request's uniforms.
    pub fn advance(&mut self) -> (Window, &[Request]) {
        let window = self.rotation[self.turn % self.rotation.len()].clone();
        self.turn += 1;
        self.problem.advance();
        (window, &self.problem.requests)
    }

    fn prepare(&mut self, Window { buffer, layout, .. }: &Window) -> Result<Step, Error> {
        let batch = Batch::new(buffer, *layout, &self.problem.requests);
        self.sampler.prepare(&self.problem.draft_layout(*layout).map_or(batch, |rows| batch.draft_logits(buffer, rows)))
    }

    /// Also returns how long it took.
    fn encode(&mut self, window: &Window) -> Result<(wgpu::CommandEncoder, Step, f64), Error> {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        let start = Instant::now();
        let step = self.prepare(window)?;
        step.record(&mut self.clock.begin_pass(&mut encoder));
        Ok((encoder, step, micros_since(start)))
    }

    /// Samples once, and waits for the tokens.
    pub fn step(&mut self) -> Result<(Vec<Sample>, Timing), Failure> {
        let (window, _) = self.advance();
        let start = Instant::now();
        let (mut encoder, step, encode) = self.encode(&window)?;
        let mut readback = step.read_back(&mut encoder)?;
        self.gpu.queue.submit([encoder.finish()]);
        let samples = readback.wait(PATIENCE + self.sampler.kernels().time_to_compile(&mut self.settled_kernels))?;
        let host = micros_since(start);
        self.problem.must_all_draw(&samples, window.first_row)?;
        Ok((samples, Timing { gpu: self.clock.last_pass()?, host, encode }))
    }

    /// Runs the floor once.
    pub fn floor(&mut self) -> Result<Timing, Error> {
        // Half a rotation away from the sampler, so that neither finds the other's rows in a cache.
        self.floor_turn += 1;
        let window = &self.rotation[(self.floor_turn + self.rotation.len() / 2) % self.rotation.len()];
        self.floors[&self.problem.case.dtype].run(&self.clock, window)
    }

    /// Takes turns between the sampler and the floor, so that both meet the same machine.
    pub fn measure(&mut self, duration: Duration) -> Result<Measurement, Failure> {
        self.floor_turn = self.turn;
        let (start, mut pairs) = (Instant::now(), Vec::new());
        while pairs.len() < FEWEST_STEPS || start.elapsed() < duration {
            pairs.push((self.step()?.1, self.floor()?));
        }
        let on_gpu_clock = pairs.iter().all(|(own, floor)| own.gpu.and(floor.gpu).is_some());
        let time = |timing: &Timing| if on_gpu_clock { timing.best() } else { timing.host };
        let (window, _) = self.advance();
        let warm_encodes = (0..WARM_ENCODES).map(|_| self.encode(&window).map(|(_, _, micros)| micros));
        let warm_encode = Spread::of(warm_encodes.collect::<Result<Vec<_>, _>>()?);
        self.gpu.queue.submit([]);
        let step = self.prepare(&window)?;
        Ok(Measurement {
            warm_encode,
            time: Spread::of(pairs.iter().map(|(own, _)| time(own))),
            floor: Spread::of(pairs.iter().map(|(_, floor)| time(floor))),
            on_gpu_clock,
            host: Spread::of(pairs.iter().map(|(own, _)| own.host)),
            encode: Spread::of(pairs.iter().map(|(own, _)| own.encode)),
            steps: pairs.len(),
            dispatches: step.dispatches(),
            scratch_bytes: step.scratch_bytes(),
        })
    }

    /// Each dispatch's kernel and median time, from a submit of its own.
    pub fn profile(&mut self) -> Result<Vec<(String, f64)>, Error> {
        let mut dispatches: Vec<(String, Vec<f64>)> = Vec::new();
        for _ in 0..FEWEST_STEPS {
            let (window, _) = self.advance();
            let step = self.prepare(&window)?;
            dispatches.resize_with(step.dispatches(), Default::default);
            for (index, (name, times)) in dispatches.iter_mut().enumerate() {
                let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
                *name = step.record_only(&mut self.clock.begin_pass(&mut encoder), index);
                let start = Instant::now();
                self.gpu.queue.submit([encoder.finish()]);
                wait_until_idle(&self.gpu)?;
                let host = micros_since(start);
                times.push(self.clock.last_pass()?.unwrap_or(host));
            }
        }
        Ok(dispatches.into_iter().map(|(name, times)| (name, Spread::of(times).median)).collect())
    }
}
