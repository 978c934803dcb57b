//! Cases about speculative decoding.

use super::batches::follows;
use super::inputs::*;
use super::judging::{aligned, brief};
use super::{Batch, Failure, Outcome, Suite};
use crate::reference::{self, DraftRows};
use crate::table::Table;
use crate::{Draft, Dtype, Engine, Mask, Request, Sample};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Given {
    Nothing,
    Logits,
    Probabilities,
}

/// Tokens, statuses and ranks must be equal, and the numbers close.
pub fn agree(expected: &Sample, got: &Sample) -> bool {
    let exact = |sample: &Sample| {
        (
            sample.status,
            sample.token,
            sample.finish,
            sample.accepted.len(),
            sample.logprobs.as_ref().map(|logprobs| logprobs.rank),
        )
    };
    let logprob = |sample: &Sample| sample.logprobs.as_ref().map_or(0.0, |logprobs| logprobs.logprob);
    exact(expected) == exact(got)
        && (expected.prob - got.prob).abs() <= expected.prob * 1e-3 + 1e-9
        && (logprob(expected) - logprob(got)).abs() <= 1e-4
        && expected.accepted.iter().zip(&got.accepted).all(|(expected, got)| agree(expected, got))
}

impl Suite {
    pub(in super::super) async fn speculation(&mut self, draft_dtype: Dtype) -> Outcome {
        const VOCAB: u32 = 4500;
        const ROWS: usize = 24;
        let random = &mut Random::new(13);
        let peaked = |random: &mut Random| (0..VOCAB).map(|_| 5.0 * random.bell()).collect::<Vec<f32>>();
        let mut target = Table::new(Dtype::F32, (0..ROWS).map(|_| peaked(random)).collect());
        let noisy = |row: &Vec<f32>| row.iter().map(|logit| logit + 0.3 * random.bell()).collect();
        let mut draft_logits = Table::new(draft_dtype, target.rows.iter().map(noisy).collect());
        (target.rows[ROWS - 1][9], draft_logits.rows[ROWS - 3][9]) = (f32::NAN, f32::NAN);
        let softmax = |row: &Vec<f32>| {
            Ok(reference::distribution(row, &Request::new(0))?.probabilities.iter().map(|&p| p as f32).collect())
        };
        let draft_probabilities =
            Table::new(Dtype::F32, draft_logits.rows.iter().map(softmax).collect::<Outcome<_>>()?);

        let mut requests = Vec::new();
        for index in 0..54 {
            let count = [0, 1, 4, 4, 4, 16][index % 6];
            let row = random.below(ROWS as u32 - count);
            let plain = Request::new(row).seed(random.bits());
            let mut request = match index / 6 {
                0 => plain.temperature(0.0),
                1 => plain.top_logprobs(2),
                2 => plain.temperature(0.7).top_k(50).top_p(0.9),
                3 => plain.top_k(200).xtc_probability(0.5).top_logprobs(0).final_logprobs(true),
                4 => plain.top_k(9).max_tokens(3),
                5 => plain.like(Engine::LlamaCpp).top_k(40).typical_p(0.9).top_p(0.95).temperature(1.4),
                6 => in_any_order(random, plain.temperature(1.2).top_p(0.9).min_p(1e-3).typical_p(0.95).top_k(300)),
                7 => {
                    plain.top_k(3).dry_multiplier(0.5).dry_allowed_length(0).no_repeat_ngram_size(2).dynatemp_range(0.3)
                }
                _ => plain.top_k(20).frequency_penalty(-0.5).repetition_penalty(1.05).penalty_window(3),
            };
            let mut tokens = Vec::new();
            for position in 0..count {
                let drafting = request.clone().drafting(position).output(tokens.clone());
                tokens.push(
                    reference::sample(&draft_logits.rows[(row + position) as usize], &drafting)?.token.unwrap_or(0),
                );
            }
            if index % 5 == 2 {
                request.stop_tokens.extend(tokens.get(1));
            }
            if index % 5 == 3 {
                request.stop_sequences.extend(tokens.get(..2).map(<[u32]>::to_vec));
            }
            let masks = (0..=count)
                .filter(|_| index % 7 == 3)
                .map(|_| Mask::Words((0..VOCAB / 32).map(|_| (random.bits() | random.bits()) as u32).collect()));
            requests.push(request.draft(Draft::new(tokens).masks(masks)));
        }

        let (layout, logits) = (aligned(&target), self.buffer(&target.bytes(aligned(&target))));
        for given in [Given::Nothing, Given::Logits, Given::Probabilities] {
            let drafts = if given == Given::Logits { &draft_logits } else { &draft_probabilities };
            for request in &mut requests {
                request.draft.iter_mut().for_each(|draft| draft.row = (given != Given::Nothing).then_some(request.row));
            }
            let (buffer, tokens) =
                (self.buffer(&drafts.bytes(aligned(drafts))), self.empty(4 * 19 * requests.len() as u64));
            let batch = Batch::new(&logits, layout, &requests).tokens(&tokens, 0).fallback_token(VOCAB - 1);
            let batch = match given {
                Given::Nothing => batch,
                Given::Logits => batch.draft_logits(&buffer, aligned(drafts)),
                Given::Probabilities => batch.draft_probabilities(&buffer, aligned(drafts)),
            };
            let samples = self.run_batch(&batch).await?;
            let words = self.download(&tokens).await?;

            for (index, (request, sample)) in requests.iter().zip(&samples).enumerate() {
                let (first, count) = (request.row as usize, request.draft_count() as usize);
                let own: Vec<&[f32]> = target.rows[first..=first + count].iter().map(Vec::as_slice).collect();
                let others: Vec<&[f32]> = drafts.rows[first..first + count].iter().map(Vec::as_slice).collect();
                let draft_rows = match given {
                    Given::Nothing => DraftRows::None,
                    Given::Logits => DraftRows::Logits(&others),
                    Given::Probabilities => DraftRows::Probabilities(&others),
                };
                let expected = reference::verify(&own, draft_rows, request)?;
                expect!(
                    agree(&expected, sample),
                    "given {given:?}, {} gave {sample:?}, not {expected:?}",
                    brief(request)
                );

                let on_gpu =
                    (words[index], words[requests.len() + index], &words[2 * requests.len() + 17 * index..][..17]);
                let run: Vec<u32> = sample.tokens().chain(std::iter::repeat(VOCAB - 1)).take(17).collect();
                expect!(
                    on_gpu == (sample.token.unwrap_or(VOCAB - 1), sample.tokens().count() as u32, &run[..]),
                    "the token buffer holds {on_gpu:?} for {sample:?}"
                );
            }
        }
        Ok(())
    }

    /// Whatever the draft, the tokens follow the target. Drafts go from buffer to buffer, and share
    /// their seeds with the requests that verify them.
    pub(super) async fn speculation_statistics(&mut self) -> Outcome {
        const DRAWS: u32 = 600;
        let random = &mut Random::new(14);
        let row = |random: &mut Random| (0..12).map(|_| random.bell()).collect::<Vec<f32>>();
        let (first, second) = (row(random), row(random));
        let opposite = first.iter().map(|logit| -logit).collect();
        let table = Table::new(Dtype::F32, vec![first, second, row(random), opposite]);
        let (layout, logits) = (aligned(&table), self.buffer(&table.bytes(aligned(&table))));
        // The runs are written over the drafts.
        let (drafts, drafts_at) = (self.empty(16 * u64::from(DRAWS)), 8 * u64::from(DRAWS));

        // An unrelated draft, the same, one that shares no token with the target, and a greedy one.
        for (draft_row, top_k, greedy) in [(2, 0, false), (0, 0, false), (3, 6, false), (2, 0, true)] {
            let base = Request::new(0).top_k(top_k).seed(random.bits());
            let steps = || (0..DRAWS).map(|index| base.clone().step(index.into()));
            let drafting: Vec<Request> =
                steps().map(|request| request.row(draft_row).drafting(0).temperature(f32::from(!greedy))).collect();
            let draft = |index: u32| Draft { row: (!greedy).then_some(draft_row), ..Draft::in_buffer(index, 1, 1) };
            let verifying: Vec<Request> =
                (0..).zip(steps()).map(|(index, request)| request.draft(draft(index))).collect();

            self.run_batch(&Batch::new(&logits, layout, &drafting).tokens(&drafts, drafts_at)).await?;
            let samples = self
                .run_batch(
                    &Batch::new(&logits, layout, &verifying)
                        .draft_logits(&logits, layout)
                        .draft_tokens(&drafts, drafts_at)
                        .tokens(&drafts, 0),
                )
                .await?;
            follows(samples.iter().filter_map(|sample| sample.tokens().next()), &table.rows[0], &base)?;
            let accepted = samples.iter().filter(|sample| !sample.accepted.is_empty()).count() as u32;
            match draft_row {
                0 => expect!(accepted == DRAWS, "only {accepted} of {DRAWS} drafts from the target itself passed"),
                3 => expect!(accepted == 0, "{accepted} drafts passed that the target does not keep"),
                _ => {}
            }
            if !greedy && accepted > 0 {
                follows(samples.iter().filter_map(|sample| sample.tokens().nth(1)), &table.rows[1], &base)?;
            }
        }
        Ok(())
    }
}
