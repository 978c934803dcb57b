//! Cases about guidance, forced tokens, thinking budgets and timestamps.

use super::inputs::*;
use super::judging::{aligned, both_layouts, brief, for_each_row, same};
use super::{Batch, Failure, Outcome, Suite};
use crate::reference::{self, DraftRows};
use crate::table::Table;
use crate::{Draft, Dtype, Request, Sample, Scored};

const VOCAB: u32 = 5003;

fn every_row(random: &mut Random, dtype: Dtype) -> Table {
    Table::new(dtype, [every_shape(random, VOCAB), odd_rows(random, VOCAB, [0, 4000, 5002])].concat())
}

/// Any filters, at times with edits, and with each kind of logprobs in turn.
fn any_request(random: &mut Random, row: u32) -> Request {
    let mut request = random_request(random, row, VOCAB);
    if random.one_in(3) {
        request = with_edits(random, request, VOCAB).output([]).min_tokens(0).stop_tokens([]);
    }
    match random.below(5) {
        0 => request.top_logprobs(3).score(Scored::new([7])),
        1 => request.top_logprobs(3).final_logprobs(true),
        2 => request.top_logprobs(3).edited_logprobs(true),
        _ => request,
    }
}

/// A history of few different tokens, so that markers and parts of them abound.
fn with_thinking(random: &mut Random, request: Request) -> Request {
    let mut tokens =
        |least: u32, most: u32| Vec::from_iter((0..least + random.skewed(most)).map(|_| 600 * random.below(3)));
    let (start, end, prompt, output) = (tokens(1, 4), tokens(2, 5), tokens(0, 400), tokens(0, 9));
    request.thinking_start(start).thinking_end(end).prompt(prompt).output(output).thinking_budget(random.skewed(6))
}

fn with_positions(random: &mut Random, request: Request) -> Request {
    let mut some = |most: u32| Vec::from_iter((0..=random.skewed(most)).map(|_| random.skewed(VOCAB)));
    request
        .forced_tokens([(0, some(1)), (3, some(256)), (1, vec![VOCAB - 1])])
        .banned_tokens([(2, some(256)), (0, some(9))])
}

fn with_timestamps(random: &mut Random, mut request: Request) -> Request {
    let anywhere = 1 + random.below(VOCAB - 1);
    let begin = random.pick(&[1, 512, 513, VOCAB - 1501, VOCAB - 1501, VOCAB - 1, anywhere]);
    let token =
        |random: &mut Random| if random.one_in(2) { random.below(begin) } else { begin + random.skewed(VOCAB - begin) };
    request.output = (0..random.below(5)).map(|_| token(random)).collect();
    request.max_initial_timestamp = random.one_in(2).then(|| random.skewed(VOCAB));
    request.timestamp_begin(begin).timestamp_eot(begin - 1 - random.skewed(begin))
}

/// What [`Suite::edits_agree`] can compare: every edited logit.
fn without_filters(requests: &[Request]) -> Vec<Request> {
    requests.iter().map(|request| request.clone().temperature(0.0)).collect()
}

impl Suite {
    pub(super) async fn guidance(&mut self) -> Outcome {
        let random = &mut Random::new(26);
        for dtype in [Dtype::F32, Dtype::F16] {
            let table = every_row(random, dtype);
            let guided = |random: &mut Random, request: Request| {
                let scale = random.pick(&[3.0, 3.0, 1.5, 0.5, 0.0, -1.0, 1.0, 1e37]);
                request.guidance_row(random.skewed(table.layout().rows)).guidance_scale(scale)
            };
            let requests = for_each_row(&table, |row| {
                let mut requests = Vec::from_iter((0..6).map(|_| any_request(random, row)));
                requests.extend(late_filters(random, row).into_iter().skip(row as usize % 6).step_by(6));
                requests.push(with_timestamps(random, requests[0].clone()));
                requests.into_iter().map(|request| guided(random, request)).collect()
            });
            let samples = self.judged(&table, both_layouts(&table)[0], &requests).await?;
            self.edits_agree(&table, &without_filters(&requests)).await?;

            // Alone it runs on plainer kernels.
            let is_plain =
                |request: &Request| request.is_greedy() && request.mask.is_none() && request.prompt.is_empty();
            let plain = requests
                .into_iter()
                .zip(samples)
                .filter(|(request, _)| is_plain(request) && request.top_logprobs.is_none());
            let (requests, samples): (Vec<_>, Vec<_>) = plain.unzip();
            same("apart", &requests, &samples, &self.sample(&table, both_layouts(&table)[1], &requests).await?)?;
        }
        Ok(())
    }

    pub(super) async fn forcing(&mut self) -> Outcome {
        let random = &mut Random::new(27);
        let table = every_row(random, Dtype::F32);
        let requests = for_each_row(&table, |row| {
            let request = |nth: u32| {
                let request = any_request(random, row);
                let request = if nth < 5 { request.output(0..nth) } else { with_thinking(random, request) };
                if nth < 7 { with_positions(random, request) } else { request }
            };
            (0..14).map(request).collect()
        });
        self.judged(&table, aligned(&table), &requests).await?;
        self.edits_agree(&table, &without_filters(&requests)).await?;

        // On paper. The end marker goes on from its longest part, and only once.
        let table = Table::new(Dtype::F32, vec![vec![0.0, 1.0, f32::NAN, 9.0], vec![2.0, 1.0, 0.0, 0.0]]);
        let thinking = |output: &[u32]| {
            let marked = Request::greedy(1).thinking_start([3]).thinking_end([1, 1, 2]).thinking_budget(2);
            marked.prompt([3]).output(output.iter().copied())
        };
        let examples = [
            (Request::greedy(0).forced_tokens([(0, vec![2])]).logit_bias([(2, f32::NEG_INFINITY)]), 2),
            (Request::greedy(1).banned_tokens([(0, vec![0]), (1, vec![1])]), 1),
            (thinking(&[0]), 0),
            (thinking(&[0, 0]), 1),
            (thinking(&[1, 1, 1]), 2),
            (thinking(&[0, 1, 1, 2, 0, 0]), 0),
            (thinking(&[0, 0]).forced_tokens([(2, vec![3])]), 3),
        ];
        self.give_tokens(&table, &examples).await?;
        let edited = [Request::greedy(1).mask(crate::Mask::allowing(1..4)).top_logprobs(0).edited_logprobs(true)];
        let logprobs = self.sample(&table, aligned(&table), &edited).await?.remove(0).logprobs;
        expect!(logprobs.as_ref().is_some_and(|own| (own.logprob + 0.5514).abs() < 1e-4), "after a mask, {logprobs:?}");
        Ok(())
    }

    async fn give_tokens(&mut self, table: &Table, examples: &[(Request, u32)]) -> Outcome {
        let requests = Vec::from_iter(examples.iter().map(|(request, _)| request.clone()));
        for (sample, (request, token)) in self.judged(table, aligned(table), &requests).await?.iter().zip(examples) {
            expect!(sample.token == Some(*token), "{} gave {sample:?}, not {token}", brief(request));
        }
        Ok(())
    }

    pub(super) async fn timestamps(&mut self) -> Outcome {
        let random = &mut Random::new(28);
        let table = every_row(random, Dtype::F32);
        let requests = for_each_row(&table, |row| {
            let mut requests = Vec::from_iter((0..12).map(|_| any_request(random, row)));
            requests.extend(late_filters(random, row).into_iter().skip(row as usize % 4).step_by(4));
            requests.into_iter().map(|request| with_timestamps(random, request)).collect()
        });
        self.judged(&table, aligned(&table), &requests).await?;
        self.edits_agree(&table, &without_filters(&requests)).await?;

        // On paper: text, the end of text, "no timestamps" and three timestamps.
        let table = Table::new(Dtype::F32, vec![[0.3f32, 0.1, 0.9, 0.15, 0.19, 0.21].map(f32::ln).into()]);
        let after =
            |output: &[u32]| Request::greedy(0).timestamp_begin(3).timestamp_eot(1).output(output.iter().copied());
        let examples = [
            (after(&[]), 5),
            (after(&[]).max_initial_timestamp(1), 4),
            (after(&[3]), 0),
            (after(&[3, 0]), 5),
            (after(&[4, 0]), 0),
            (after(&[3, 0, 5]), 5),
            (after(&[3, 0, 5, 5]), 0),
        ];
        self.give_tokens(&table, &examples).await
    }

    /// Each rule sees the drafts before its position.
    pub(super) async fn rules_under_drafts(&mut self) -> Outcome {
        const DRAFTS: u32 = 3;
        let random = &mut Random::new(29);
        let table = Table::new(Dtype::F32, (0..8).map(|_| (0..VOCAB).map(|_| 6.0 * random.bell()).collect()).collect());
        let (layout, logits) = (aligned(&table), self.buffer(&table.bytes(aligned(&table))));
        let mut requests = Vec::new();
        for index in 0..48 {
            let plain = Request::new(0).top_k(4).seed(random.bits()).top_logprobs(0).edited_logprobs(index % 3 == 0);
            let request = match index % 4 {
                0 => with_positions(random, plain),
                1 => with_thinking(random, plain),
                2 => with_timestamps(random, plain),
                _ => plain.guidance_row(4).guidance_scale(1.1),
            };
            let mut drafter = request.clone();
            for position in 0..DRAFTS {
                let drafted =
                    reference::sample(&table.rows_of(&request, position), &drafter.clone().drafting(position))?;
                drafter.output.push(drafted.token.unwrap_or(0));
            }
            let draft = Draft::new(&drafter.output[request.output.len()..]);
            requests.push(request.draft(if index % 8 < 4 { draft } else { draft.row(0) }));
        }

        let samples = self.run_batch(&Batch::new(&logits, layout, &requests).draft_logits(&logits, layout)).await?;
        let draft_rows = Vec::from_iter(table.rows[..DRAFTS as usize].iter().map(Vec::as_slice));
        for (index, (request, sample)) in requests.iter().zip(&samples).enumerate() {
            let target = Vec::from_iter((0..=DRAFTS).map(|position| table.rows_of(request, position)));
            let given = if index % 8 < 4 { DraftRows::None } else { DraftRows::Logits(&draft_rows) };
            let expected = reference::verify(&Vec::from_iter(target.iter().map(Vec::as_slice)), given, request)?;
            expect!(
                super::speculation::agree(&expected, sample),
                "{} gave {sample:?}, not {expected:?}",
                brief(request)
            );
        }
        let accepted: usize = samples.iter().map(|sample: &Sample| sample.accepted.len()).sum();
        expect!(accepted > requests.len(), "only {accepted} drafts passed");
        Ok(())
    }
}
