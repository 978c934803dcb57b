//! Cases about adaptive-p, and about the state that it and mirostat carry.

use super::inputs::*;
use super::judging::{aligned, brief, for_each_row, judge, same};
use super::rows::VOCAB;
use super::{Batch, Failure, Outcome, Suite};
use crate::table::Table;
use crate::{Dtype, Output, Request, Sample, SamplerState, reference};

impl Suite {
    pub(super) async fn adaptive_p(&mut self) -> Outcome {
        // The aim is 0.2, so d is 2 and 0, and the logits are 5 - 40 / 3 and 5.
        let paper = Table::new(Dtype::F32, vec![vec![4f32.ln(), 0.0]]);
        let request = Request::new(0).adaptive_target(0.2).uniform(0.0);
        let first = self.judged(&paper, aligned(&paper), &[request]).await?.remove(0);
        let [_, sum, weight] = first.state.unwrap_or_default().0.map(Option::unwrap_or_default);
        let are_right =
            [(first.prob, 1.6196e-6), (sum, 2.6), (weight, 10.0)].map(|(got, right)| (got / right - 1.0).abs() < 1e-3);
        expect!(are_right == [true; 3], "the example gave {first:?}");

        let random = &mut Random::new(41);
        let table = Table::new(Dtype::F32, [every_shape(random, VOCAB), odd_rows(random, VOCAB, [0, 1, 2])].concat());
        let requests = for_each_row(&table, |row| {
            let aiming = |target: f32| Request::new(row).adaptive_target(target);
            let requests = [
                aiming(0.0),
                aiming(1.0).temperature(2.0),
                aiming(0.3).min_p(0.05).top_logprobs(2),
                aiming(0.5).top_k(40).adaptive_decay(0.0).state(SamplerState([None, Some(0.9), Some(1.0)])),
                aiming(0.1).top_p(0.9).xtc_probability(1.0).logit_bias([(3, 2.0)]),
                aiming(0.0).temperature(0.0),
                Request::new(row).top_p(0.9),
            ];
            requests.into_iter().map(|request| request.seed(random.bits())).collect()
        });
        self.judged(&table, aligned(&table), &requests).await?;

        let (logits, written) = (self.buffer(&table.bytes(aligned(&table))), self.empty(4 * 7 * u64::from(VOCAB)));
        let batch = Batch::new(&logits, aligned(&table), &requests[..7]).output(Output::Probabilities, &written, 0);
        self.run_batch(&batch).await?;
        for (request, got) in requests.iter().zip(self.download(&written).await?.chunks(VOCAB as usize)) {
            let expected = reference::distribution(&table.rows_of(request, 0), request)?.probabilities;
            let apart: f64 =
                expected.iter().zip(got).map(|(p, &bits)| (p - f64::from(f32::from_bits(bits))).abs()).sum();
            expect!(apart < 1e-3, "the probabilities of {} are {apart} off in all", brief(request));
        }
        Ok(())
    }

    /// Sequences that are read halfway through a loop with no readback, and made anew, go on as the first did.
    pub(super) async fn resumed_state(&mut self) -> Outcome {
        const HALF: usize = 12;
        let random = &mut Random::new(42);
        let table = Table::new(Dtype::F32, vec![(0..60).map(|_| 2.0 * random.bell()).collect()]);
        let (layout, logits) = (aligned(&table), self.buffer(&table.bytes(aligned(&table))));
        let seeded = || Request::new(0).seed(3).auto_step(true);
        let (mut pool, mut encoder) = (self.pool(4, 64)?, self.encoder());
        let mut requests = Vec::new();
        for request in [seeded().mirostat_tau(2.0).mirostat_eta(0.5), seeded().adaptive_target(0.1).adaptive_decay(0.5)]
        {
            requests.push(request.sequence(pool.create(&mut encoder, &[7], &[])?));
        }
        self.submit_without_waiting(encoder);

        let mut halves: [Vec<Vec<Sample>>; 2] = Default::default();
        for (half, steps) in halves.iter_mut().enumerate() {
            let (mut encoder, mut readbacks) = (self.encoder(), Vec::new());
            for _ in 0..HALF {
                let step = self.encode(&mut encoder, &Batch::new(&logits, layout, &requests).sequences(&pool))?;
                readbacks.push(step.read_back(&mut encoder)?);
            }
            let reads = Vec::from_iter(requests.iter().filter_map(|request| Some((request.sequence?, 1))));
            let read = pool.read(&mut encoder, &reads, 64)?;
            let updates = self.submit(encoder, read).await?;
            for readback in readbacks {
                steps.push(self.submit(self.encoder(), readback).await?);
            }
            let mut encoder = self.encoder();
            for (index, update) in updates.into_iter().enumerate().filter(|_| half == 0) {
                let sequence = pool.create(&mut encoder, &[7], &update.tokens)?;
                requests.push(Request { state: update.state, ..requests[index].clone().sequence(sequence) });
            }
            self.submit_without_waiting(encoder);
        }

        halves[1].iter().try_for_each(|step| same("resumed", &requests, &step[..2], &step[2..]))?;
        for (index, request) in requests[..2].iter().enumerate() {
            let mut on_host = Request { sequence: None, ..request.clone() };
            for step in halves.concat() {
                judge(&table, std::slice::from_ref(&on_host), &step[index..=index])?;
                on_host.output.extend(step[index].token);
                on_host.state = step[index].state;
            }
        }
        Ok(())
    }
}
