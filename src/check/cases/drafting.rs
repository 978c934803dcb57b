//! The case that drafts and verifies as the manual says, under each rule that reads the drafts.

use super::batches::follows;
use super::judging::{aligned, brief};
use super::{Batch, Failure, Outcome, Suite};
use crate::table::Table;
use crate::{Draft, Dtype, Mask, Request, Sample};

const DRAWS: u32 = 500;
const PROMPT: [u32; 4] = [0, 1, 2, 0];

/// Where the history is, and what the drafts are drawn on.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Held {
    OnHost,
    InSequence,
    InSequenceAndFork,
}

impl Suite {
    /// The second draft's probabilities have one wrong value, far from its token.
    pub(super) async fn broken_drafts(&mut self) -> Outcome {
        let certain = || Vec::from_iter((0..3000).map(|id| f32::from(id == 5)));
        let target = Table::new(Dtype::F32, vec![certain(); 3]);
        let logits = self.buffer(&target.bytes(target.layout()));
        let requests = [Request::greedy(0).draft(Draft::new([5, 5]).row(0))];
        for value in [-1e-9, 1.5, f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.0] {
            let mut rows = vec![certain(); 2];
            rows[1][2999] = value;
            let draft = Table::new(Dtype::F32, rows);
            let probabilities = self.buffer(&draft.bytes(draft.layout()));
            let batch =
                Batch::new(&logits, target.layout(), &requests).draft_probabilities(&probabilities, draft.layout());
            let got = self.run_batch(&batch).await?.remove(0);
            let expected = if value == 0.0 { (crate::Status::Ok, 3) } else { (crate::Status::Nan, 1) };
            expect!((got.status, got.tokens().count()) == expected, "a probability of {value} gave {got:?}");
        }
        Ok(())
    }

    /// Two drafts for each of many steps. Rows 0 to 2 are the target's, and 3 and 4 the draft model's.
    async fn speculate(&mut self, table: &Table, base: &Request, masks: &[Mask], held: Held) -> Outcome<Vec<Sample>> {
        let (layout, logits) = (aligned(table), self.buffer(&table.bytes(aligned(table))));
        let drafts = self.empty(8 * u64::from(DRAWS));
        let mut pool = self.pool(2 * DRAWS, 8)?;
        let mut encoder = self.encoder();
        let (mut requests, mut drafted_on) = (Vec::new(), Vec::new());
        for step in 0..DRAWS {
            let mut request = base.clone().step(step.into());
            if held != Held::OnHost {
                request = request.prompt([]).sequence(pool.create(&mut encoder, &PROMPT, &[])?);
            }
            let fork =
                request.sequence.filter(|_| held == Held::InSequenceAndFork).map(|own| pool.fork(&mut encoder, own));
            drafted_on.push(Request { sequence: fork.transpose()?.or(request.sequence), ..request.clone() });
            requests.push(request);
        }
        for position in 0..2 {
            let drafting: Vec<_> =
                drafted_on.iter().map(|request| request.clone().row(3 + position).drafting(position)).collect();
            let batch = Batch::new(&logits, layout, &drafting).sequences(&pool);
            self.encode(&mut encoder, &batch.tokens(&drafts, u64::from(4 * position * DRAWS)))?;
        }
        let draft = |index: u32| Draft::in_buffer(index, DRAWS, 2).row(3).masks(masks.to_vec());
        let verifying: Vec<_> =
            (0..).zip(&requests).map(|(index, request)| request.clone().draft(draft(index))).collect();
        let batch = Batch::new(&logits, layout, &verifying)
            .sequences(&pool)
            .draft_logits(&logits, layout)
            .draft_tokens(&drafts, 0);
        let readback = self.encode(&mut encoder, &batch)?.read_back(&mut encoder)?;
        let reads: Vec<_> =
            requests.iter().filter_map(|request| Some((request.sequence?, PROMPT.len() as u32))).collect();
        let read = pool.read(&mut encoder, &reads, 4)?;
        let samples = self.submit(encoder, readback).await?;
        for (update, sample) in self.submit(self.encoder(), read).await?.iter().zip(&samples) {
            expect!(sample.tokens().eq(update.tokens.iter().copied()), "{held:?}: {sample:?} left {update:?}");
        }
        Ok(samples)
    }

    pub(super) async fn drafting_agrees(&mut self) -> Outcome {
        let skewed = [0.16f32, 0.04, 0.4, 0.4].map(f32::ln).to_vec();
        let table = Table::new(Dtype::F32, [vec![vec![0.0; 4]; 3], vec![skewed; 2]].concat());
        let plain = || Request::new(0).prompt(PROMPT).seed(5);
        let rules = [
            (plain().stop_tokens([3]).min_tokens(1), vec![]),
            (plain(), vec![Mask::allowing([0, 1]); 3]),
            (plain().frequency_penalty(2.0), vec![]),
            (plain().dry_multiplier(2.0).dry_allowed_length(1), vec![]),
            (plain().no_repeat_ngram_size(2), vec![]),
            (plain().bad_words_ids([vec![2, 3], vec![3, 2]]).sequence_bias([(vec![0, 1], 1.0)]), vec![]),
            (plain().dynatemp_range(0.9).stop_sequences([vec![2, 2]]), vec![]),
        ];
        for (index, (base, masks)) in rules.iter().enumerate() {
            let with_fork = (index == 2).then_some(Held::InSequenceAndFork);
            let mut runs = Vec::new();
            for held in [Held::OnHost, Held::InSequence].into_iter().chain(with_fork) {
                let samples = self.speculate(&table, base, masks, held).await?;
                let target = Request { mask: masks.first().cloned(), ..base.clone() };
                let tokens: Vec<Vec<u32>> = samples.iter().map(|sample| sample.tokens().collect()).collect();
                follows(tokens.iter().map(|run| run[0]), &table.rows[0], &target)?;
                for first in 0..4 {
                    let seconds: Vec<u32> =
                        tokens.iter().filter(|run| run[0] == first).filter_map(|run| run.get(1).copied()).collect();
                    if seconds.len() >= 30 {
                        follows(seconds.into_iter(), &table.rows[1], &target.clone().output([first]))?;
                    }
                }
                expect!(
                    tokens.iter().filter(|run| run.len() > 1).count() > 25,
                    "{held:?}: {} passes few drafts",
                    brief(base)
                );
                runs.push(tokens);
            }
            expect!(runs.get(2).is_none_or(|forked| *forked == runs[1]), "drafting on a fork gave other tokens");
        }
        Ok(())
    }
}
