//! The logits in a slice. An f32 holds every type's values exactly.

use anyhow::Result;
use logit_sampler::cpu::{Batch, Sampler, Sequences};
use logit_sampler::table::Table;
use logit_sampler::{Dtype, Layout, Output, Request, Sample, SearchUpdate, inspect};

use super::{BackEndSession, DraftRows, Walk};

pub struct OnCpu {
    sampler: Sampler,
    logits: (Vec<f32>, Layout),
    /// With whether they are probabilities.
    draft_rows: Option<((Vec<f32>, Layout), bool)>,
}

fn flattened(table: &Table) -> (Vec<f32>, Layout) {
    let Layout { rows, vocab, .. } = table.layout();
    (table.rows.concat(), Layout::new(Dtype::F32, rows, vocab))
}

impl OnCpu {
    pub fn new(table: &Table, draft_rows: DraftRows<'_>) -> Self {
        let draft_rows = draft_rows.map(|(rows, are_probabilities)| (flattened(rows), are_probabilities));
        Self { sampler: Sampler::new().parallel(true), logits: flattened(table), draft_rows }
    }
}

impl BackEndSession for OnCpu {
    fn must_fit(&self, request: &Request) -> Result<()> {
        Ok(inspect::must_fit(request, self.logits.1, None, None)?)
    }

    fn sample(&mut self, requests: &[Request]) -> Result<Vec<Sample>> {
        let batch = Batch::new(&self.logits.0, self.logits.1, requests);
        Ok(self.sampler.run(match &self.draft_rows {
            Some(((rows, layout), true)) => batch.draft_probabilities(rows, *layout),
            Some(((rows, layout), false)) => batch.draft_logits(rows, *layout),
            None => batch,
        })?)
    }

    fn search(&mut self, request: Request, prompt: &[u32], mut walk: Walk<'_>) -> Result<SearchUpdate> {
        let (table, vocab) = (&self.logits.0, self.logits.1.vocab);
        let mut pool = Sequences::new(2 * request.beams, prompt.len() as u32 + request.max_tokens.unwrap_or(0))?;
        let (search, layout) =
            (pool.create_search(prompt, request.beams)?, Layout::new(Dtype::F32, request.beams, vocab));
        let request = request.search(search);
        loop {
            let rows = walk.rows.iter().map(|&row| &table[row as usize * vocab as usize..][..vocab as usize]);
            let logits = Vec::from_iter(rows).concat();
            let requests = walk.next_request(&request);
            if !walk.follow(&self.sampler.run(Batch::new(&logits, layout, &requests).sequences(&pool))?[0]) {
                return Ok(pool.read_searches(&[search])?.remove(0));
            }
        }
    }

    fn output_and_sample(&mut self, output: Output, request: &Request) -> Result<(Vec<f32>, Sample)> {
        let (logits, layout) = &self.logits;
        let mut values = vec![0.0; output.values_per_request(layout.vocab) as usize];
        let batch = Batch::new(logits, *layout, std::slice::from_ref(request)).output(output, &mut values);
        let sample = self.sampler.run(batch)?.remove(0);
        Ok((values, sample))
    }
}
