//! A case's rows and requests, and the checks on what a back end makes of them.

use super::workload::DRAFTS;
use super::{Workload, stretch};
use crate::reference::{self, DraftRows};
use crate::table::Table;
use crate::{Draft, Dtype, Layout, Request, Sample, Status};

/// Sorting a row for the reference takes as long as timing a small case.
const MOST_CHECKED: usize = 18;

pub type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Case {
    pub workload: Workload,
    pub batch: u32,
    pub vocab: u32,
    pub dtype: Dtype,
}

impl Case {
    /// The rows that a step reads.
    pub(super) fn rows(self) -> u32 {
        self.batch * self.workload.rows_per_request()
    }

    /// Cases that agree in this share their inputs.
    fn inputs(self) -> (u32, u32, Dtype, bool) {
        (self.rows(), self.vocab, self.dtype, self.workload == Workload::Ties)
    }
}

#[derive(Debug)]
pub struct Problem {
    source: Vec<Vec<f32>>,
    /// The requests that `Workload::Settings` takes in turn. Each gets a row of its own.
    pub settings: Vec<Request>,
    pub case: Case,
    pub table: Table,
    pub requests: Vec<Request>,
}

impl Problem {
    /// Its rows are `source`, stretched to each case's vocabulary and repeated to fill its batch.
    pub fn new(source: Vec<Vec<f32>>) -> Self {
        let case = Case { workload: Workload::Greedy, batch: 0, vocab: 0, dtype: Dtype::F32 };
        Self { source, settings: Vec::new(), case, table: Table::new(Dtype::F32, Vec::new()), requests: Vec::new() }
    }

    /// Returns whether the rows have changed.
    pub fn set(&mut self, case: Case) -> bool {
        let has_new_rows = case.inputs() != self.case.inputs();
        if has_new_rows {
            let (_, vocab, dtype, ties) = case.inputs();
            self.table =
                Table::new(dtype, if ties { vec![vec![1.0; vocab as usize]] } else { stretch(&self.source, vocab) });
        }
        self.case = case;
        self.requests = (0..case.batch).map(|index| self.request(index)).collect();
        has_new_rows
    }

    /// Gives every request new uniforms.
    pub fn advance(&mut self) {
        self.requests.iter_mut().for_each(|request| request.advance(1));
    }

    /// Where the draft model's rows are among a step's, if there are any.
    pub fn draft_layout(&self, step: Layout) -> Option<Layout> {
        let drafts = Layout { rows: self.case.batch * DRAFTS, ..step }.offset(step.row_start(self.first_draft_row()));
        (self.case.workload == Workload::Speculative).then_some(drafts)
    }

    /// Holds some samples to the reference. Their step must have started with the table's first row.
    pub fn judge(&self, samples: &[Sample]) -> Result<(), Failure> {
        let workload = self.case.workload;
        let kinds = match workload {
            Workload::Mixed => 6,
            Workload::Settings => self.settings.len(),
            _ => 1,
        };
        let checked = (self.table.rows.len() * kinds).min(MOST_CHECKED).div_ceil(workload.rows_per_request() as usize);
        for (request, sample) in self.requests.iter().zip(samples).take(checked) {
            self.check(request, sample)
                .map_err(|error| format!("{} is wrong on row {}: {error}", workload.name(), request.row))?;
        }
        Ok(())
    }

    /// A row that draws nothing does less work, so it is an error.
    pub fn must_all_draw(&self, samples: &[Sample], first_row: usize) -> Result<(), Failure> {
        let Some((request, sample)) = self.requests.iter().zip(samples).find(|(_, sample)| sample.status != Status::Ok)
        else {
            return Ok(());
        };
        let row = (first_row + request.row as usize + sample.accepted.len()) % self.table.rows.len();
        let (name, status) = (self.case.workload.name(), format!("{:?}", sample.status).to_lowercase());
        Err(format!("row {row} is {status} under {name}, so its time would mean nothing").into())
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
            return Ok(reference::judge(&self.table.rows_of(request, 0), request, sample)?);
        };
        let target: Vec<&[f32]> = (0..=DRAFTS).map(|position| self.row(request.row + position)).collect();
        let expected = reference::verify(&target, DraftRows::Logits(&self.draft_rows(first)), request)?;
        if expected.tokens().eq(sample.tokens()) {
            Ok(())
        } else {
            Err(format!("expected {expected:?}, got {sample:?}").into())
        }
    }
}
