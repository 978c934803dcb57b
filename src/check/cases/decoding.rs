//! Cases about masks, penalties, logprobs and sequences.

use super::inputs::*;
use super::judging::{aligned, both_layouts, for_each_row, judge, same};
use super::rows::VOCAB;
use super::{Batch, Failure, Outcome, Suite};
use crate::table::Table;
use crate::{Dtype, Finish, Mask, Request, Sample, Status};

impl Suite {
    pub(super) async fn masks_and_penalties(&mut self) -> Outcome {
        let random = &mut Random::new(6);
        let table = Table::new(Dtype::F32, [every_shape(random, VOCAB), odd_rows(random, VOCAB, [0, 1, 2])].concat());
        let edited = |row| {
            let requests = every_route(random, row).into_iter().skip(row as usize % 2).step_by(2);
            requests.map(|request| with_edits(random, request, VOCAB)).collect()
        };
        let mut requests = for_each_row(&table, edited);
        // Each of these overflows, and must stop at the largest finite value.
        requests.extend([
            Request::new(0)
                .logit_bias([(5, f32::MAX), (9, f32::MAX)])
                .output([5, 5, 9])
                .frequency_penalty(f32::MIN)
                .seed(1),
            Request::new(8).prompt(0..300).repetition_penalty(1e30).mask(Mask::allowing(0..300)).seed(2),
            Request::new(5).prompt(9000..9100).repetition_penalty(2e-38).seed(3),
            // Only the second may stop early, since its mask leaves it no other way.
            Request::greedy(3).mask(Mask::allowing([7, 9, 12_000])).stop_tokens([9, 7, 9]).min_tokens(1),
            Request::greedy(3).mask(Mask::allowing([7, 9, VOCAB])).stop_tokens([9, 7, 9]).min_tokens(1),
        ]);
        let [layout, unaligned] = both_layouts(&table);
        let samples = self.judged(&table, layout, &requests).await?;
        let early: Vec<_> = samples[samples.len() - 2..].iter().map(|sample| (sample.token, sample.finish)).collect();
        expect!(
            early == [(Some(12_000), None), (Some(7), Some(Finish::Stop))],
            "min_tokens under a mask gave {early:?}"
        );
        same("unaligned", &requests, &samples, &self.sample(&table, unaligned, &requests).await?)?;

        // The same masks, from a buffer.
        let width = VOCAB as usize / 32 + 3;
        let mut words = vec![u32::MAX; 3];
        let mut from_buffer = requests.clone();
        for (row, mask) in (0..).zip(from_buffer.iter_mut().filter_map(|request| request.mask.as_mut())) {
            if let Mask::Words(mut own) = std::mem::replace(mask, Mask::Row(row)) {
                own.resize(width, 0);
                words.extend(own);
            }
        }
        let (logits, masks) = (self.buffer(&table.bytes(layout)), self.buffer(bytemuck::cast_slice(&words)));
        let batch = Batch::new(&logits, layout, &from_buffer).masks(&masks, 12, width as u32);
        same("masks in a buffer", &requests, &samples, &self.run_batch(&batch).await?)
    }

    pub(super) async fn logprobs(&mut self) -> Outcome {
        let random = &mut Random::new(7);
        let table = Table::new(Dtype::F32, [every_shape(random, VOCAB), odd_rows(random, VOCAB, [0, 1, 2])].concat());
        let requests = for_each_row(&table, |row| {
            let plain = Request::new(row).seed(random.bits());
            let banned = plain.clone().logit_bias([0, 1, 2].map(|token| (token, f32::NEG_INFINITY)));
            vec![
                Request::greedy(row).top_logprobs(0),
                plain.clone(),
                plain.clone().temperature(5.0).top_logprobs(20),
                banned.top_k(50).top_logprobs(128),
                with_edits(random, plain.clone().temperature(0.7).top_p(0.9), VOCAB)
                    .top_logprobs(20)
                    .final_logprobs(true),
                plain.clone().top_k(3).top_logprobs(5).final_logprobs(true),
                plain.clone().top_k(40).xtc_probability(1.0).xtc_threshold(0.03).top_logprobs(9).final_logprobs(true),
                plain.typical_p(0.5).top_logprobs(5).final_logprobs(true),
            ]
        });
        self.judged(&table, aligned(&table), &requests).await.map(drop)
    }

    /// 32 steps in one submit, 32 with a readback each, and the reference must all agree.
    pub(super) async fn sequences(&mut self) -> Outcome {
        const STEPS: u32 = 32;
        const PROMPT: [u32; 3] = [1, 1, 2];
        let random = &mut Random::new(8);
        let mut rows: Vec<Vec<f32>> = (0..5).map(|_| model_like(random, 700)).collect();
        rows[0][7] = rows[0].iter().copied().fold(f32::MIN, f32::max) + 9.0;
        rows.push(vec![f32::NAN; 700]);
        let table = Table::new(Dtype::F32, rows);
        let (layout, logits) = (aligned(&table), self.buffer(&table.bytes(aligned(&table))));
        let settings = [
            Request::greedy(0).stop_tokens([7]).min_tokens(4),
            Request::new(0).top_k(20).repetition_penalty(1.3).frequency_penalty(0.8).top_logprobs(1),
            Request::greedy(0).presence_penalty(50.0).penalty_window(6),
            Request::new(0).top_p(0.9).frequency_penalty(0.3).max_tokens(10),
            Request::new(0).min_p(0.1),
        ];
        // The last sequence meets the NaN row at step 20.
        let request = |index: usize, step: u32| {
            let row = if index == 4 && step == 20 { 5 } else { index as u32 * (step + 1) % 5 };
            settings[index].clone().row(row).seed(index as u64).step(step.into())
        };

        let mut expected: Vec<(Vec<Sample>, Option<Finish>)> = vec![Default::default(); settings.len()];
        for step in 0..STEPS {
            let live: Vec<usize> = (0..settings.len()).filter(|&index| expected[index].1.is_none()).collect();
            let on_host = |&index: &usize| {
                request(index, step).prompt(PROMPT).output(expected[index].0.iter().flat_map(Sample::tokens))
            };
            let requests: Vec<Request> = live.iter().map(on_host).collect();
            let samples = self.run_batch(&Batch::new(&logits, layout, &requests)).await?;
            judge(&table, &requests, &samples)?;
            for (index, sample) in live.into_iter().zip(samples) {
                expected[index].1 = if sample.status == Status::Nan { Some(Finish::Nan) } else { sample.finish };
                expected[index].0.extend(sample.token.map(|_| sample));
            }
        }
        let finishes: Vec<_> = expected.iter().map(|(samples, finish)| (samples.len(), *finish)).collect();
        let planned =
            [(5, Some(Finish::Stop)), (32, None), (32, None), (10, Some(Finish::Length)), (20, Some(Finish::Nan))];
        expect!(finishes == planned, "the sequences ended as {finishes:?}");

        for steps_per_submit in [STEPS, 1] {
            let mut pool = self.pool(5, 40)?;
            let mut encoder = self.encoder();
            let handles =
                settings.iter().map(|_| pool.create(&mut encoder, &PROMPT, &[])).collect::<Result<Vec<_>, _>>()?;
            for step in 0..STEPS {
                let mut requests: Vec<Request> =
                    (0..).zip(&handles).map(|(index, &handle)| request(index, step).sequence(handle)).collect();
                requests.rotate_left(step as usize % handles.len());
                let recorded = self.encode(&mut encoder, &Batch::new(&logits, layout, &requests).sequences(&pool))?;
                if steps_per_submit == 1 {
                    let readback = recorded.read_back(&mut encoder)?;
                    self.submit(std::mem::replace(&mut encoder, self.encoder()), readback).await?;
                }
            }
            let reads: Vec<_> = handles.iter().map(|&handle| (handle, PROMPT.len() as u32)).collect();
            let readback = pool.read(&mut encoder, &reads, STEPS)?;
            for (update, (samples, finish)) in self.submit(encoder, readback).await?.iter().zip(&expected) {
                let tokens: Vec<u32> = samples.iter().flat_map(Sample::tokens).collect();
                let logprobs = samples.iter().map(|sample| sample.logprobs.as_ref().map(|logprobs| logprobs.logprob));
                let agrees =
                    update.tokens == tokens && update.finish == *finish && logprobs.eq(update.logprobs.iter().copied());
                expect!(agrees, "{steps_per_submit} steps a submit gave {update:?}, not {tokens:?} and {finish:?}");
            }
        }
        Ok(())
    }
}
