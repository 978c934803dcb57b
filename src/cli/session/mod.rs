//! A table of logits, and a sampler to ask about it.

mod cpu;
mod gpu;
mod walk;

use std::borrow::Cow;

use anyhow::Result;
use logit_sampler::table::Table;
use logit_sampler::{Output, Request, Sample, SearchUpdate, inspect};
use walk::{Stops, Walk};

use crate::adapters::BackEnd;

/// Logits to read in one submit. A driver may reset a GPU that stays busy for seconds.
const LOGITS_PER_SUBMIT: usize = 1 << 26;
const BYTES_PER_SUBMIT: usize = 32 << 20;

/// With whether they are probabilities.
type DraftRows<'a> = Option<(&'a Table, bool)>;

trait BackEndSession {
    fn must_fit(&self, request: &Request) -> Result<()>;
    fn sample(&mut self, requests: &[Request]) -> Result<Vec<Sample>>;
    fn output_and_sample(&mut self, output: Output, request: &Request) -> Result<(Vec<f32>, Sample)>;
    /// The request has `max_tokens`, and its rows start at 0.
    fn search(&mut self, request: Request, prompt: &[u32], walk: Walk<'_>) -> Result<SearchUpdate>;
}

/// Which of a file's rows a table holds, in order. `None` is all of them.
#[derive(Clone, Default)]
pub struct UsedRows(pub Option<Vec<u32>>);

impl UsedRows {
    /// The request with its rows' places in the table.
    pub fn placed<'a>(&self, request: &'a Request) -> Cow<'a, Request> {
        let Some(rows) = &self.0 else { return Cow::Borrowed(request) };
        let place = |row: u32| rows.partition_point(|&used| used < row) as u32;
        let mut placed = request.clone().row(place(request.row));
        placed.guidance_row = request.guidance_row.map(place);
        Cow::Owned(placed)
    }
}

pub struct Session {
    used: UsedRows,
    back_end: Box<dyn BackEndSession>,
    vocab: u32,
    rows: u32,
}

impl Session {
    pub fn new(back_end: &BackEnd, table: &Table) -> Result<Self> {
        Self::of_some_rows(back_end, table, UsedRows::default(), None)
    }

    pub fn of_some_rows(back_end: &BackEnd, table: &Table, used: UsedRows, draft_rows: DraftRows<'_>) -> Result<Self> {
        let back_end: Box<dyn BackEndSession> = match back_end {
            BackEnd::Gpu(gpu) => Box::new(gpu::OnGpu::new(gpu, table, draft_rows)?),
            BackEnd::Cpu => Box::new(cpu::OnCpu::new(table, draft_rows)),
        };
        Ok(Self { used, back_end, vocab: table.layout().vocab, rows: table.layout().rows })
    }

    /// The share of one submit that a request takes, by its logits or by its own size.
    pub fn load_of(&self, request: &Request) -> f64 {
        let logits = f64::from(self.vocab.next_multiple_of(4096)) * f64::from(2 * inspect::drafts(request) + 1);
        (logits / LOGITS_PER_SUBMIT as f64).max(inspect::footprint(request) as f64 / BYTES_PER_SUBMIT as f64)
    }

    /// Whether the request is within the device's limits.
    pub fn must_fit(&self, request: &Request) -> Result<()> {
        self.back_end.must_fit(&self.used.placed(request))
    }

    /// In one submit.
    pub fn sample(&mut self, requests: &[Request]) -> Result<Vec<Sample>> {
        self.back_end.sample(&Vec::from_iter(requests.iter().map(|request| self.used.placed(request).into_owned())))
    }

    pub fn search(&mut self, request: &Request, stops: Stops<'_>) -> Result<SearchUpdate> {
        self.back_end.search(
            request.clone().row(0).prompt([]),
            inspect::prompt_of(request),
            Walk::new(request, self.rows, stops),
        )
    }

    pub fn output(&mut self, output: Output, request: &Request) -> Result<Vec<f32>> {
        Ok(self.output_and_sample(output, request)?.0)
    }

    pub fn output_and_sample(&mut self, output: Output, request: &Request) -> Result<(Vec<f32>, Sample)> {
        self.back_end.output_and_sample(output, &self.used.placed(request))
    }
}
