//! Runs one case on a GPU: checks it against the reference, then times it beside the floor.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::clock::{Clock, FEWEST_STEPS, PATIENCE, micros_since, wait_until_idle};
use super::floor::Floor;
use super::problem::{Failure, Problem};
use super::{Case, Measurement, Spread, Timing, Window};
use crate::table::Table;
use crate::{Batch, Dtype, Error, Gpu, Request, Roster, Sample, Sampler, Step};

const WARM_ENCODES: usize = 15;
/// A chain has as many steps as take so long, within these bounds.
const CHAIN_MICROS: f64 = 5000.0;
const CHAIN_STEPS: (usize, usize) = (2, 64);
const CHAINS: usize = 3;

#[derive(Clone, Copy)]
enum Source {
    Requests,
    Roster,
}

#[derive(Debug)]
pub struct Rig {
    gpu: Gpu,
    problem: Problem,
    /// The problem's requests, from when it was loaded.
    roster: Roster,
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
            roster: Roster::default(),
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
        self.roster = Roster::new(self.problem.requests.clone());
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
        self.roster.advance();
        (window, &self.problem.requests)
    }

    fn prepare(&mut self, Window { buffer, layout, .. }: &Window, source: Source) -> Result<Step, Error> {
        let batch = match source {
            Source::Requests => Batch::new(buffer, *layout, &self.problem.requests),
            Source::Roster => Batch::of_roster(buffer, *layout, &self.roster),
        };
        self.sampler.prepare(&self.problem.draft_layout(*layout).map_or(batch, |rows| batch.draft_logits(buffer, rows)))
    }

    /// Also returns how long it took.
    fn encode(&mut self, window: &Window, source: Source) -> Result<(wgpu::CommandEncoder, Step, f64), Error> {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        let start = Instant::now();
        let step = self.prepare(window, source)?;
        step.record(&mut self.clock.begin_pass(&mut encoder));
        Ok((encoder, step, micros_since(start)))
    }

    /// Samples once, and waits for the tokens.
    pub fn step(&mut self) -> Result<(Vec<Sample>, Timing), Failure> {
        self.step_from(Source::Requests)
    }

    fn step_from(&mut self, source: Source) -> Result<(Vec<Sample>, Timing), Failure> {
        let (window, _) = self.advance();
        let start = Instant::now();
        let (mut encoder, step, encode) = self.encode(&window, source)?;
        let mut readback = step.read_back(&mut encoder)?;
        self.gpu.queue.submit([encoder.finish()]);
        let samples = readback.wait(PATIENCE + self.sampler.kernels().time_to_compile(&mut self.settled_kernels))?;
        let host = micros_since(start);
        self.problem.must_all_draw(&samples, window.first_row)?;
        Ok((samples, Timing { gpu: self.clock.last_pass()?, host, encode }))
    }

    /// Runs the floor once.
    pub fn floor(&mut self) -> Result<Timing, Error> {
        self.chain_of_floors(1)
    }

    fn chain_of_floors(&mut self, steps: usize) -> Result<Timing, Error> {
        // Half a rotation away from the sampler, so that neither finds the other's rows in a cache.
        let first = self.floor_turn + 1 + self.rotation.len() / 2;
        let windows =
            Vec::from_iter((first..first + steps).map(|turn| self.rotation[turn % self.rotation.len()].clone()));
        self.floor_turn += steps;
        self.floors[&self.problem.case.dtype].run(&self.clock, &windows)
    }

    /// So many steps in one pass, as a loop with no readback has them.
    fn chain(&mut self, steps: usize) -> Result<Timing, Error> {
        let (start, mut encoder) = (Instant::now(), self.gpu.device.create_command_encoder(&Default::default()));
        let mut pass = self.clock.begin_pass(&mut encoder);
        for _ in 0..steps {
            let (window, _) = self.advance();
            self.prepare(&window, Source::Roster)?.record(&mut pass);
        }
        drop(pass);
        let encode = micros_since(start);
        self.gpu.queue.submit([encoder.finish()]);
        wait_until_idle(&self.gpu)?;
        let host = micros_since(start);
        Ok(Timing { gpu: self.clock.last_pass()?, host, encode })
    }

    fn warm_encode(&mut self, window: &Window, source: Source) -> Result<Spread, Error> {
        let encode = |_| {
            let (.., micros) = self.encode(window, source)?;
            // It frees what the upload was staged in.
            self.gpu.queue.submit([]);
            wait_until_idle(&self.gpu).map(|()| micros)
        };
        (0..WARM_ENCODES).map(encode).collect::<Result<Vec<_>, _>>().map(Spread::of)
    }

    /// Takes turns between the sampler and the floor, so that both meet the same machine. Every other step is the roster's.
    pub fn measure(&mut self, duration: Duration) -> Result<Measurement, Failure> {
        self.step_from(Source::Roster)?;
        self.floor_turn = self.turn;
        let (start, mut pairs) = (Instant::now(), Vec::new());
        while pairs.len() < FEWEST_STEPS || start.elapsed() < duration {
            let source = [Source::Requests, Source::Roster][pairs.len() % 2];
            pairs.push((self.step_from(source)?.1, self.floor()?));
        }
        let on_gpu_clock = pairs.iter().all(|(own, floor)| own.gpu.and(floor.gpu).is_some());
        let time = |timing: &Timing| if on_gpu_clock { timing.best() } else { timing.host };
        let alone = Spread::of(pairs.iter().map(|(own, _)| time(own)));
        let every_other = |first: usize| pairs.iter().skip(first).step_by(2).map(|(own, _)| own);

        let steps = ((CHAIN_MICROS / alone.median) as usize).clamp(CHAIN_STEPS.0, CHAIN_STEPS.1);
        let chains = (0..CHAINS).map(|_| Ok((self.chain(steps)?, self.chain_of_floors(steps)?)));
        let chains = chains.collect::<Result<Vec<_>, Error>>()?;

        let (window, _) = self.advance();
        let step = self.prepare(&window, Source::Requests)?;
        Ok(Measurement {
            time: alone,
            floor: Spread::of(pairs.iter().map(|(_, floor)| time(floor))),
            chained: Spread::of(chains.iter().map(|(own, _)| time(own) / steps as f64)),
            chained_floor: Spread::of(chains.iter().map(|(_, floor)| time(floor) / steps as f64)),
            on_gpu_clock,
            host: Spread::of(every_other(0).map(|own| own.host)),
            encode: Spread::of(every_other(0).map(|own| own.encode)),
            roster_encode: Spread::of(every_other(1).map(|own| own.encode)),
            warm_encode: self.warm_encode(&window, Source::Requests)?,
            warm_roster_encode: self.warm_encode(&window, Source::Roster)?,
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
            let step = self.prepare(&window, Source::Requests)?;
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
