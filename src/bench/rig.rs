//! Runs one case: checks it against the reference, then times it beside the floor.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::clock::{Clock, PATIENCE, micros_since, wait_until_idle};
use super::floor::Floor;
use super::workload::DRAFTS;
use super::{Spread, Timing, Window, Workload, stretch};
use crate::reference::{self, DraftRows};
use crate::table::Table;
use crate::{Batch, Draft, Dtype, Error, Gpu, Layout, Request, Sample, Sampler, Status, Step};

/// Sorting a row for the reference takes as long as timing a small case.
const MOST_CHECKED: usize = 18;
const WARM_ENCODES: usize = 15;
const FEWEST_STEPS: usize = 5;

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Case {
    pub workload: Workload,
    pub batch: u32,
    pub vocab: u32,
    pub dtype: Dtype,
}

impl Case {
    /// Cases that agree in this share their inputs.
    fn inputs(self) -> (u32, u32, Dtype, bool) {
        (self.batch * self.workload.rows_per_request(), self.vocab, self.dtype, self.workload == Workload::Ties)
    }
}

/// Times in microseconds. `time` and `floor` are on the GPU's clock if `on_gpu_clock`, and
/// otherwise on the host's.
#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    pub time: Spread,
    pub floor: Spread,
    pub on_gpu_clock: bool,
    pub host: Spread,
    pub encode: Spread,
    /// Encoding again at once. A software adapter's work empties the host's caches between steps.
    pub warm_encode: Spread,
    pub steps: usize,
    pub dispatches: usize,
    pub scratch_bytes: u64,
}

#[derive(Debug)]
pub struct Rig {
    gpu: Gpu,
    source: Vec<Vec<f32>>,
    settings: Vec<Request>,
    sampler: Sampler,
    clock: Clock,
    floors: HashMap<Dtype, Floor>,
    case: Case,
    table: Table,
    rotation: Vec<Window>,
    requests: Vec<Request>,
    turn: usize,
    floor_turn: usize,
    settled_kernels: u64,
}

impl Rig {
    /// Its inputs are `source`, stretched to each case's vocabulary and repeated to fill its batch.
    pub fn new(gpu: &Gpu, source: Vec<Vec<f32>>) -> Self {
        Self {
            gpu: gpu.clone(),
            source,
            settings: Vec::new(),
            sampler: Sampler::new(&gpu.device, &gpu.queue),
            clock: Clock::new(gpu),
            floors: HashMap::new(),
            case: Case { workload: Workload::Greedy, batch: 0, vocab: 0, dtype: Dtype::F32 },
            table: Table::new(Dtype::F32, Vec::new()),
            rotation: Vec::new(),
            requests: Vec::new(),
            turn: 0,
            floor_turn: 0,
            settled_kernels: 0,
        }
    }

    /// The requests that `Workload::Settings` takes in turn. Each gets a row of its own.
    #[must_use]
    pub fn with_settings(self, settings: Vec<Request>) -> Self {
        Self { settings, ..self }
    }

    /// Sets up a case and warms it up. It is an error if the results are not the reference's.
    pub fn load(&mut self, case: Case) -> Result<(), Failure> {
        if case.inputs() != self.case.inputs() {
            let (rows, vocab, dtype, ties) = case.inputs();
            self.table =
                Table::new(dtype, if ties { vec![vec![1.0; vocab as usize]] } else { stretch(&self.source, vocab) });
            self.rotation.clear();
            self.rotation = Window::rotation(&self.gpu, &self.table, rows)?;
            self.floors
                .entry(dtype)
                .or_insert_with(|| Floor::new(&self.gpu, dtype))
                .tune(&self.clock, &self.rotation)?;
        }
        self.case = case;
        self.requests = (0..case.batch).map(|index| self.request(index)).collect();

        // The first window starts with the table's first row.
        self.turn = self.turn.next_multiple_of(self.rotation.len());
        let (samples, _) = self.step()?;
        let kinds = match case.workload {
            Workload::Mixed => 6,
            Workload::Settings => self.settings.len(),
            _ => 1,
        };
        let distinct = self.table.rows.len() * kinds;
        let checked = distinct.min(MOST_CHECKED).div_ceil(case.workload.rows_per_request() as usize);
        for (request, sample) in self.requests.iter().zip(&samples).take(checked) {
            self.check(request, sample)
                .map_err(|error| format!("{} is wrong on row {}: {error}", case.workload.name(), request.row))?;
        }
        Ok(())
    }

    fn row(&self, row: u32) -> &[f32] {
        &self.table.rows[row as usize % self.table.rows.len()]
    }

    /// The draft model's rows follow the target's.
    fn first_draft_row(&self) -> u32 {
        self.case.batch * (DRAFTS + 1)
    }

    fn draft_rows(&self, first: u32) -> Vec<&[f32]> {
        (0..DRAFTS).map(|position| self.row(self.first_draft_row() + first + position)).collect()
    }

    fn request(&self, index: u32) -> Request {
        let request = match self.case.workload {
            Workload::Settings => self.settings[index as usize % self.settings.len()].clone().row(index),
            workload => workload.request(index, self.case.vocab),
        };
        let Some(first) = request.draft.as_ref().and_then(|draft| draft.row) else { return request };
        let likeliest = |row: &[f32]| (0..).zip(row).max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |(id, _)| id);
        request.draft(Draft::new(Vec::from_iter(self.draft_rows(first).into_iter().map(likeliest))).row(first))
    }

    fn check(&self, request: &Request, sample: &Sample) -> Result<(), Box<dyn std::error::Error>> {
        let Some(first) = request.draft.as_ref().and_then(|draft| draft.row) else {
            return Ok(reference::judge(self.row(request.row), request, sample)?);
        };
        let target: Vec<&[f32]> = (0..=DRAFTS).map(|position| self.row(request.row + position)).collect();
        let expected = reference::verify(&target, DraftRows::Logits(&self.draft_rows(first)), request)?;
        if expected.tokens().eq(sample.tokens()) {
            Ok(())
        } else {
            Err(format!("expected {expected:?}, got {sample:?}").into())
        }
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The next inputs, with a new step for every request's uniforms.
    pub fn advance(&mut self) -> (Window, &[Request]) {
        let window = self.rotation[self.turn % self.rotation.len()].clone();
        self.turn += 1;
        self.requests.iter_mut().for_each(|request| request.step = request.step.wrapping_add(1));
        (window, &self.requests)
    }

    fn prepare(&mut self, Window { buffer, layout, .. }: &Window) -> Result<Step, Error> {
        let mut batch = Batch::new(buffer, *layout, &self.requests);
        if self.case.workload == Workload::Speculative {
            let drafts = Layout { rows: self.case.batch * DRAFTS, ..*layout };
            batch = batch.draft_logits(buffer, drafts.offset(layout.row_start(self.first_draft_row())));
        }
        self.sampler.prepare(&batch)
    }

    /// Also returns how long it took.
    fn encode(&mut self, window: &Window) -> Result<(wgpu::CommandEncoder, Step, f64), Error> {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        let start = Instant::now();
        let step = self.prepare(window)?;
        step.record(&mut self.clock.begin_pass(&mut encoder));
        Ok((encoder, step, micros_since(start)))
    }

    /// Samples once, and waits for the tokens. A row that draws nothing does less work, so it is an error.
    pub fn step(&mut self) -> Result<(Vec<Sample>, Timing), Failure> {
        let (window, _) = self.advance();
        let start = Instant::now();
        let (mut encoder, step, encode) = self.encode(&window)?;
        let mut readback = step.read_back(&mut encoder)?;
        self.gpu.queue.submit([encoder.finish()]);
        let samples = readback.wait(PATIENCE + self.sampler.kernels().time_to_compile(&mut self.settled_kernels))?;
        let host = micros_since(start);
        if let Some((request, sample)) =
            self.requests.iter().zip(&samples).find(|(_, sample)| sample.status != Status::Ok)
        {
            let row = (window.first_row + request.row as usize + sample.accepted.len()) % self.table.rows.len();
            let (name, status) = (self.case.workload.name(), format!("{:?}", sample.status).to_lowercase());
            return Err(format!("row {row} is {status} under {name}, so its time would mean nothing").into());
        }
        Ok((samples, Timing { gpu: self.clock.last_pass()?, host, encode }))
    }

    /// Runs the floor once.
    pub fn floor(&mut self) -> Result<Timing, Error> {
        // Half a rotation away from the sampler, so that neither finds the other's rows in a cache.
        self.floor_turn += 1;
        let window = &self.rotation[(self.floor_turn + self.rotation.len() / 2) % self.rotation.len()];
        self.floors[&self.case.dtype].run(&self.clock, window)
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
