//! Cases about whole batches: their size, their order and the statistics of their draws.

use super::inputs::*;
use super::judging::{aligned, brief, for_each_row, judge, same};
use super::rows::VOCAB;
use super::{Batch, Failure, Outcome, Suite};
use crate::table::Table;
use crate::{Dtype, Layout, Request, Sample, reference};

impl Suite {
    pub(super) async fn past_the_binding_limit(&mut self) -> Outcome {
        let random = &mut Random::new(10);
        let table = Table::new(Dtype::F32, (0..9).map(|_| model_like(random, 3000)).collect());
        // Rows so far apart that no binding holds them all, on a device with the default limits.
        let span = self.binding_bytes().min(128 << 20) / 8 * 9;
        let layout = table.layout().offset(4).row_stride(span / 4 / 8);
        let logits = self.empty(layout.row_end_byte(8, 16));
        for (row, values) in (0..).zip(&table.rows) {
            self.write(&logits, 4 * layout.row_start(row), bytemuck::cast_slice(values));
        }
        let requests: Vec<Request> = (0..40).map(|index| random_request(random, index * 5 % 9, 3000)).collect();
        let tokens = self.empty(4 * requests.len() as u64);
        let samples = self.run_batch(&Batch::new(&logits, layout, &requests).tokens(&tokens, 0)).await?;
        judge(&table, &requests, &samples)?;
        let written = self.download(&tokens).await?;
        expect!(
            written.iter().copied().eq(samples.iter().flat_map(Sample::tokens)),
            "the token buffer holds {written:?}"
        );
        Ok(())
    }

    /// A result depends on its row, its request and nothing else.
    pub(super) async fn repeatability(&mut self) -> Outcome {
        let random = &mut Random::new(11);
        let table = Table::new(Dtype::F32, every_shape(random, VOCAB));
        let (layout, logits) = (aligned(&table), self.buffer(&table.bytes(aligned(&table))));
        let requests = for_each_row(&table, |row| every_route(random, row));
        let first = self.run_batch(&Batch::new(&logits, layout, &requests)).await?;
        same("again", &requests, &first, &self.run_batch(&Batch::new(&logits, layout, &requests)).await?)?;

        // These neighbours bring in every optional part of the kernels.
        let neighbours =
            late_filters(random, 0).into_iter().map(|request| with_edits(random, request, VOCAB).top_logprobs(2));
        let crowd: Vec<Request> = neighbours.chain(requests.iter().rev().cloned()).collect();
        let mut among = self.run_batch(&Batch::new(&logits, layout, &crowd)).await?;
        among.reverse();
        same("reversed, among others", &requests, &first, &among[..requests.len()])?;

        for (request, sample) in requests.iter().zip(&first).step_by(5) {
            let one_row = Layout { rows: 1, ..layout }.offset(layout.row_start(request.row));
            let alone = [request.clone().row(0)];
            same(
                "alone",
                &alone,
                std::slice::from_ref(sample),
                &self.run_batch(&Batch::new(&logits, one_row, &alone)).await?,
            )?;
        }
        Ok(())
    }

    pub(super) async fn draw_statistics(&mut self) -> Outcome {
        const DRAWS: u64 = 2000;
        let random = &mut Random::new(12);
        let table = Table::new(Dtype::F32, vec![(0..4500).map(|_| 2.5 * random.bell()).collect()]);
        let plain = Request::new(0).seed(random.bits());
        for request in [plain.clone(), plain.clone().temperature(0.7).top_k(50).top_p(0.9), plain.top_p(0.8)] {
            let requests: Vec<Request> = (0..DRAWS).map(|step| request.clone().step(step)).collect();
            let samples = self.sample(&table, aligned(&table), &requests).await?;
            follows(samples.iter().flat_map(Sample::tokens), &table.rows[0], &request)?;
        }
        Ok(())
    }
}

/// Whether `tokens` could be draws from the reference's distribution.
pub fn follows(tokens: impl Iterator<Item = u32>, logits: &[f32], request: &Request) -> Outcome {
    let mut counts = vec![0; logits.len()];
    for token in tokens {
        expect!((token as usize) < counts.len(), "{} token {token} is outside the vocabulary", brief(request));
        counts[token as usize] += 1;
    }
    fits(&counts, &reference::distribution(logits, request)?.probabilities)
        .map_err(|reason| Failure(format!("{} {reason}", brief(request))))
}
