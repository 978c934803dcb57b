//! Cases about the rules that read a history or adapt to the row, and about scores.

use super::inputs::*;
use super::judging::{aligned, both_layouts, brief, for_each_row, judge, same};
use super::rows::VOCAB;
use super::{Batch, Failure, Outcome, Suite};
use crate::limits::{MAX_HISTORY, MAX_PATTERNS, MAX_REPEAT_LENGTH};
use crate::table::Table;
use crate::{Breakers, Dtype, Finish, Output, Request, Sample, Scored, Stage, reference};

impl Suite {
    /// Holds every edited logit to the reference's, bit for bit: with the histories on the host,
    /// and then in sequences.
    pub(super) async fn edits_agree(&mut self, table: &Table, requests: &[Request]) -> Outcome {
        let (layout, logits) = (aligned(table), self.buffer(&table.bytes(aligned(table))));
        let longest = requests.iter().map(|request| request.prompt.len() + request.output.len()).max().unwrap_or(0);
        let mut pool = self.pool(requests.len() as u32, longest.max(1) as u32)?;
        let mut encoder = self.encoder();
        let mut on_device = requests.to_vec();
        for request in &mut on_device {
            let (prompt, output) = (std::mem::take(&mut request.prompt), std::mem::take(&mut request.output));
            request.sequence = Some(pool.create(&mut encoder, &prompt, &output)?);
        }
        self.submit_without_waiting(encoder);

        let edited = |request: &Request| Ok(reference::distribution(&table.rows_of(request, 0), request)?.logits);
        let expected = requests.iter().map(edited).collect::<Outcome<Vec<_>>>()?;
        let buffer = self.empty(4 * requests.len() as u64 * u64::from(layout.vocab));
        for (place, sent) in [("on the host", requests), ("in a sequence", &on_device)] {
            self.run_batch(&Batch::new(&logits, layout, sent).sequences(&pool).output(
                Output::ScaledLogits,
                &buffer,
                0,
            ))
            .await?;
            let words = self.download(&buffer).await?;
            for ((request, expected), got) in
                requests.iter().zip(&expected).zip(words.chunks_exact(layout.vocab as usize))
            {
                for (id, (&expected, &got)) in expected.iter().zip(bytemuck::cast_slice::<u32, f32>(got)).enumerate() {
                    expect!(
                        expected == got || (expected.is_nan() && got.is_nan()),
                        "{place}, {} token {id} is {got}, not {expected}",
                        brief(request)
                    );
                }
            }
        }
        Ok(())
    }

    pub(super) async fn history_rules(&mut self) -> Outcome {
        let random = &mut Random::new(16);
        let table = Table::new(Dtype::F32, vec![model_like(random, 700), model_like(random, 700)]);
        let requests: Vec<Request> =
            (0..120).map(|index| with_repeats(random, Request::greedy(index % 2), 700)).collect();
        self.edits_agree(&table, &requests).await?;

        // Answers worked out on paper.
        let table = Table::new(Dtype::F32, vec![vec![4.0, 3.0, 0.0, 0.0]]);
        let after = |history: &[u32]| Request::greedy(0).output(history.iter().copied());
        let dry = |history: &[u32]| after(history).dry_multiplier(0.6).dry_base(2.0);
        let examples = [
            (Request::greedy(0).prompt([0, 4]).repetition_penalty(2.0), 1, None),
            (after(&[2, 3, 0, 2, 3]).no_repeat_ngram_size(3), 1, None),
            (after(&[0, 1, 2]).no_repeat_ngram_size(1), 3, None),
            (after(&[2, 3]).bad_words_ids([vec![2, 3, 0]]).sequence_bias([(vec![3, 2], 2.0), (vec![2], 2.0)]), 2, None),
            // A repetition of two costs 0.6, and one of three 1.2, unless a breaker cuts it short.
            (dry(&[2, 3, 0, 2, 3]), 0, None),
            (dry(&[1, 2, 3, 0, 1, 2, 3]), 1, None),
            (dry(&[1, 2, 3, 0, 1, 2, 3]).dry_breakers(Breakers::new([[1]])?), 0, None),
            (after(&[2, 3]).stop_sequences([vec![1], vec![2, 3, 0]]), 0, Some(Finish::Stop)),
            (after(&[2, 3]).stop_sequences([vec![3, 0]]).min_tokens(3), 0, None),
            (after(&[3]).prompt([2]).stop_sequences([vec![2, 3, 0]]), 0, None),
        ];
        let requests = examples.clone().map(|example| example.0);
        for (sample, (request, token, finish)) in
            self.judged(&table, aligned(&table), &requests).await?.iter().zip(examples)
        {
            expect!((sample.token, sample.finish) == (Some(token), finish), "{} gave {sample:?}", brief(&request));
        }
        Ok(())
    }

    /// The longest loops of these rules, each with a token at its very start or end that only a
    /// whole pass finds.
    pub(super) async fn degenerate_histories(&mut self) -> Outcome {
        let random = &mut Random::new(17);
        let table = Table::new(Dtype::F32, vec![model_like(random, 700)]);
        let repeated = |phrase: &[u32], length: u32| {
            let start = phrase.iter().copied().cycle().take(6 * phrase.len()).chain([600]);
            let rest = phrase
                .iter()
                .copied()
                .cycle()
                .take((length as usize - 1) / phrase.len() * phrase.len() - 6 * phrase.len());
            Request::greedy(0).output(start.chain(rest)).dry_multiplier(0.8).no_repeat_ngram_size(5)
        };
        let many_biases =
            (0..MAX_PATTERNS).map(|index| (vec![5, 5, 9], if index + 1 == MAX_PATTERNS { 3.0 } else { 0.0 }));
        let requests = [
            repeated(&[5], 100_000).no_repeat_ngram_size(0),
            repeated(&[5, 6, 5, 7], 100_000).no_repeat_ngram_size(0),
            repeated(&[5], 5000).dry_base(1.001).dry_allowed_length(MAX_REPEAT_LENGTH).no_repeat_ngram_size(0),
            repeated(&[5], MAX_HISTORY).dry_base(1e9).frequency_penalty(1e-3).sequence_bias(many_biases),
        ];
        self.edits_agree(&table, &requests).await
    }

    /// The ways in which other engines apply the same edits.
    pub(super) async fn orders_of_edits(&mut self) -> Outcome {
        let random = &mut Random::new(43);
        let mut rows = vec![model_like(random, 900); 2];
        rows[1][7] = f32::INFINITY;
        let table = Table::new(Dtype::F32, rows);
        let varied = |ways: u32| {
            let has = |bit: u32| ways & (1 << bit) != 0;
            let request = with_edits(random, Request::new(0).seed(1), 900).dry_multiplier(0.5).early_bans([3, 4]);
            let request = request.repetition_penalty(1.3).presence_penalty(0.7).frequency_counts_prompt(has(0));
            request.repetition_skips_prompt(has(1)).repetition_last(has(2)).bias_last(has(3))
        };
        self.edits_agree(&table, &Vec::from_iter((0..16).map(varied))).await?;

        let requests = for_each_row(&table, |row| {
            let plain = || Request::new(row).seed(2).temperature(0.7).top_logprobs(3).edited_logprobs(true);
            vec![
                plain(),
                plain().logprobs_temperature(0.7).logit_bias([(1, 3.0)]),
                plain().forced_tokens([(0, vec![2, 7, 600])]).forced_keep_logits(true),
                plain().dynatemp_range(0.5).dynatemp_tokens(5000),
                plain().start_token(0).repetition_penalty(9.0),
            ]
        });
        self.judged(&table, aligned(&table), &requests).await.map(drop)
    }

    pub(super) async fn adaptive_filters(&mut self) -> Outcome {
        let random = &mut Random::new(18);
        let table = Table::new(Dtype::F32, [every_shape(random, VOCAB), odd_rows(random, VOCAB, [0, 1, 2])].concat());
        let requests = for_each_row(&table, |row| {
            let plain = || Request::new(row);
            let requests = [
                plain().mirostat_tau(5.0),
                plain().mirostat_tau(3.0).mirostat_mu(14.0).mirostat_eta(0.3).temperature(1.4),
                plain().mirostat_tau(2.0).top_k(40),
                plain().mirostat_tau(2.0).temperature(0.0),
                plain().dynatemp_range(0.5).min_p(0.05),
                plain().dynatemp_range(1.0).temperature(0.0).dynatemp_exponent(0.7).top_p(0.9),
                plain().dynatemp_range(0.6).top_k(40).temperature_last(true).top_logprobs(3).final_logprobs(true),
                plain().dynatemp_range(0.6).top_k(300).temperature_last(true).mirostat_tau(4.0),
            ];
            requests.into_iter().map(|request| request.seed(random.bits())).collect()
        });
        self.judged(&table, aligned(&table), &requests).await.map(drop)
    }

    /// Answers worked out on paper, each on the row and on a shortlist, and each also with the row's
    /// tokens blocks apart.
    pub(super) async fn small_entropies(&mut self) -> Outcome {
        let dynamic = |range: f32, power: f32| Request::new(0).dynatemp_range(range).dynatemp_exponent(power);
        let examples: [(&[f32], Request, f32); 5] = [
            (&[20.0, 0.0], dynamic(20.0, 0.05), 0.101_30f32.ln()),
            (&[90.0, 0.0], dynamic(1000.0, 0.01), 0.4475f32.ln()),
            (&[700.0, 0.0], dynamic(1e6, 0.01), -1.114_12),
            (&[30.0, 10.0, -10.0], dynamic(2.0, 1.0), -1.692e8),
            (&[2.0, 1.0, 0.0], Request::new(0).temperature(1e-38), -1e38),
        ];
        for ((logits, request, second), apart) in examples.iter().flat_map(|example| [(example, 1), (example, 600)]) {
            let mut row = vec![f32::NEG_INFINITY; 2000];
            (0..).step_by(apart).zip(*logits).for_each(|(id, &logit)| row[id] = logit);
            let table = Table::new(Dtype::F32, vec![row]);
            let request = request.clone().uniform(0.999_99).top_logprobs(2).final_logprobs(true);
            let order = [Stage::TopK, Stage::Temperature];
            let requests = [request.clone(), request.clone().top_k(9).order(order), request.top_k(999).order(order)];
            for (request, sample) in requests.iter().zip(self.judged(&table, aligned(&table), &requests).await?) {
                let got = sample.logprobs.and_then(|logprobs| logprobs.top.get(1).copied()).map_or(0.0, |top| top.1);
                expect!(
                    (got / second - 1.0).abs() < 2e-4,
                    "{} gave the second token {got}, not {second}",
                    brief(request)
                );
            }
        }
        Ok(())
    }

    /// Alone, a request's first token is counted as the row is read. Beside an edit it is counted later.
    async fn scores_alone(&mut self, dtype: Dtype) -> Outcome {
        let random = &mut Random::new(24);
        let table = Table::new(dtype, [every_shape(random, VOCAB), odd_rows(random, VOCAB, [0, 1, 2])].concat());
        let [layout, _] = both_layouts(&table);
        let mut requests = for_each_row(&table, |row| {
            let tokens = [0, 2, 511, 512, VOCAB - 1, random.below(VOCAB), random.below(VOCAB)];
            let scoring = tokens.map(|token| Request::new(row).score(Scored::new([token, 1])));
            scoring.into_iter().chain([Request::greedy(row)]).collect()
        });
        let alone = self.judged(&table, layout, &requests).await?;
        requests.push(Request::greedy(0).logit_bias([(0, 1.0)]));
        let beside = self.sample(&table, layout, &requests).await?;
        same("beside an edit", &requests, &alone, &beside[..alone.len()])
    }

    pub(super) async fn scores(&mut self) -> Outcome {
        for dtype in [Dtype::F32, Dtype::F16] {
            self.scores_alone(dtype).await?;
        }
        let random = &mut Random::new(19);
        let table = Table::new(Dtype::F32, [every_shape(random, VOCAB), odd_rows(random, VOCAB, [0, 1, 2])].concat());
        let (layout, logits) = (aligned(&table), self.buffer(&table.bytes(aligned(&table))));
        let tokens = [0, 2, VOCAB - 1, random.below(VOCAB), random.below(VOCAB)];
        let requests = for_each_row(&table, |row| {
            let banned = Request::new(row).logit_bias([0, 2].map(|token| (token, f32::NEG_INFINITY)));
            vec![
                Request::new(row).score(Scored::new(&tokens[row as usize % 5..])),
                banned.top_k(9).seed(1).score(Scored::new(tokens)).top_logprobs(1).final_logprobs(true),
                Request::greedy(row),
            ]
        });
        let samples = self.judged(&table, layout, &requests).await?;

        // The same from a buffer, at a stride, and with the tokens written over them.
        let mut from_buffer = requests.clone();
        for request in from_buffer.iter_mut().filter(|request| request.score.is_some()) {
            let count = request.score_count();
            request.score = Some(Scored::in_buffer(2 * (5 - count), 2, count));
        }
        let mut words: Vec<u32> = [0].into_iter().chain(tokens.iter().flat_map(|&token| [token, VOCAB])).collect();
        words.resize(requests.len(), 0);
        let buffer = self.buffer(bytemuck::cast_slice(&words));
        let outside = [Request::new(0).score(Scored::in_buffer(1, 1, 1))];
        let scores =
            self.run_batch(&Batch::new(&logits, layout, &outside).scored_tokens(&buffer, 4)).await?.remove(0).scores;
        expect!(
            (scores[0].logprob, scores[0].rank) == (f32::NEG_INFINITY, VOCAB + 1),
            "an id past the vocabulary gave {scores:?}"
        );
        let batch = Batch::new(&logits, layout, &from_buffer).scored_tokens(&buffer, 4).tokens(&buffer, 0);
        same("tokens in a buffer", &requests, &samples, &self.run_batch(&batch).await?)
    }

    /// 200 steps in one submit, each held to the reference with the history and mu of those before.
    pub(super) async fn long_loop(&mut self) -> Outcome {
        const STEPS: u32 = 200;
        const PROMPT: [u32; 3] = [1, u32::MAX, 2];
        let random = &mut Random::new(21);
        let row = |random: &mut Random| (0..40).map(|id| 2.0 * random.bell() - id as f32 / 4.0).collect();
        let table = Table::new(Dtype::F32, (0..3).map(|_| row(random)).collect());
        let (layout, logits) = (aligned(&table), self.buffer(&table.bytes(aligned(&table))));
        let settings = [
            Request::greedy(0).dry_multiplier(0.8).dry_breakers(Breakers::new([vec![3], vec![1, 2]])?).dry_window(64),
            Request::new(0)
                .top_k(8)
                .no_repeat_ngram_size(3)
                .bad_words_ids([vec![0, 1]])
                .sequence_bias([(vec![2, 30], 9.0)]),
            Request::new(0).mirostat_tau(2.5).dynatemp_range(0.4).repetition_penalty(1.1),
            Request::new(0).top_k(2).min_tokens(50).stop_sequences((0..256).map(|pair| vec![pair / 16, pair % 16])),
        ];
        let request =
            |index: usize, step: u32| settings[index].clone().row(step % 3).seed(index as u64).step(step.into());

        let mut pool = self.pool(4, STEPS + 10)?;
        let mut encoder = self.encoder();
        let handles =
            settings.iter().map(|_| pool.create(&mut encoder, &PROMPT, &[])).collect::<Result<Vec<_>, _>>()?;
        let mut readbacks = Vec::new();
        for step in 0..STEPS {
            let requests: Vec<Request> =
                (0..).zip(&handles).map(|(index, &handle)| request(index, step).sequence(handle)).collect();
            let recorded = self.encode(&mut encoder, &Batch::new(&logits, layout, &requests).sequences(&pool))?;
            readbacks.push(recorded.read_back(&mut encoder)?);
        }
        self.submit_without_waiting(encoder);

        let mut earlier: Vec<Vec<Sample>> = vec![Vec::new(); settings.len()];
        for (step, readback) in (0..).zip(readbacks) {
            for (index, sample) in self.submit(self.encoder(), readback).await?.into_iter().enumerate() {
                let last = earlier[index].last();
                if last.is_some_and(|last| last.finish.is_some()) {
                    expect!(sample.token.is_none(), "sequence {index} went on after it had finished");
                    continue;
                }
                let mut on_host =
                    request(index, step).prompt(PROMPT).output(earlier[index].iter().flat_map(Sample::tokens));
                on_host.mirostat_mu = last.and_then(|last| last.mirostat_mu);
                judge(&table, &[on_host], std::slice::from_ref(&sample))?;
                earlier[index].push(sample);
            }
        }
        let lengths: Vec<usize> = earlier.iter().map(Vec::len).collect();
        expect!(
            lengths[..3] == [200; 3] && (51..200).contains(&lengths[3]),
            "the sequences came to {lengths:?} tokens"
        );
        Ok(())
    }
}
