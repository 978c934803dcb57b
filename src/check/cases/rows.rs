//! Cases about the filters and the draw, on rows of every kind.

use super::inputs::*;
use super::judging::{aligned, both_layouts, brief, for_each_row, same};
use super::{Failure, Outcome, Suite};
use crate::limits::{MAX_HISTORY, MAX_VOCAB};
use crate::table::Table;
use crate::{Dtype, Engine, Request, Stage};

/// Several times what the list of undecided tokens holds, and not a round number.
pub const VOCAB: u32 = 13_001;

/// Long enough for every rare route.
pub const RARE_VOCAB: u32 = 40_000;

impl Suite {
    /// Answers worked out on paper, so that they do not rest on the reference.
    pub(super) async fn paper_examples(&mut self) -> Outcome {
        let of = |probabilities: &[f32]| {
            (0..7).map(|id| probabilities.get(id).map_or(f32::NEG_INFINITY, |p| p.ln())).collect()
        };
        let worked = vec![1.188, -1.497, -1.239, 1.029, 2.144, -2.293, 1.869];
        let table = Table::new(
            Dtype::F32,
            vec![
                worked,
                of(&[0.4, 0.3, 0.2, 0.1]),
                of(&[0.5, 0.25, 0.25]),
                of(&[0.25; 4]),
                of(&[0.35, 0.35, 0.2, 0.1]),
            ],
        );
        let on = |row: u32, u: f64| Request::new(row).uniform(u);
        let examples = [
            (Request::greedy(0), 4, 1, 1.0),
            (on(0, 0.3745), 4, 7, 0.3931),
            (on(0, 0.18).temperature(1.42), 1, 7, 0.0256),
            (on(0, 0.9).top_k(2), 6, 2, 0.4317),
            (on(1, 0.99).top_p(0.7), 1, 2, 3.0 / 7.0),
            (on(1, 0.99).top_p(0.9), 2, 3, 2.0 / 9.0),
            (on(1, 0.99).min_p(0.5), 2, 3, 2.0 / 9.0),
            (on(1, 0.99).top_k(2).top_p(0.5), 0, 1, 1.0),
            (on(1, 0.99).epsilon_cutoff(0.2), 2, 3, 2.0 / 9.0),
            // The entropy is 1.280 nats, so the threshold is 0.8 / e^1.28 = 0.222.
            (on(1, 0.99).eta_cutoff(0.64), 1, 2, 3.0 / 7.0),
            // The surprises of 0.3 and 0.2 are nearest to the entropy.
            (on(1, 0.0).typical_p(0.5), 1, 2, 0.6),
            (on(1, 0.0).xtc_probability(1.0).xtc_threshold(0.2), 2, 2, 2.0 / 3.0),
            // The deviation is 0.521, and the gaps are 0.288, 0.693 and 1.386.
            (on(1, 0.99).top_n_sigma(1.0), 1, 2, 3.0 / 7.0),
            // Every surprise is half a bit from the entropy.
            (on(2, 0.99).typical_p(0.1), 2, 3, 0.25),
            (on(3, 0.501), 2, 4, 0.25),
            (on(3, 0.99).top_p(0.5), 1, 2, 0.5),
            // A greedy request takes the first of what the filters before its temperature leave.
            (Request::greedy(1).temperature_last(true).xtc_probability(1.0).xtc_threshold(0.15), 2, 1, 1.0),
            (Request::greedy(1).temperature_last(true).typical_p(0.45), 1, 1, 1.0),
            (on(4, 0.99).epsilon_cutoff(0.4), 0, 1, 1.0),
            (on(4, 0.99).epsilon_cutoff(0.4).keep_ties(true), 1, 2, 0.5),
            // Min-p leaves 0.9, of which the first two are more than 0.75.
            (on(1, 0.99).min_p(0.3).top_p(0.75), 2, 3, 2.0 / 9.0),
            (on(1, 0.99).min_p(0.3).top_p(0.75).like(Engine::Vllm), 1, 2, 3.0 / 7.0),
        ];
        let requests: Vec<Request> = examples.iter().map(|example| example.0.clone()).collect();
        for (sample, (request, token, kept, prob)) in
            self.judged(&table, aligned(&table), &requests).await?.iter().zip(examples)
        {
            let right = sample.token == Some(token) && sample.kept == kept && (sample.prob - prob).abs() < 1e-4;
            expect!(right, "{} gave {sample:?}, not token {token} of {kept} at {prob}", brief(&request));
        }
        Ok(())
    }

    /// A threshold that equals every token's probability keeps them all, however large the mass.
    pub(super) async fn round_thresholds(&mut self) -> Outcome {
        for vocab in [10, 1000, 50_000, 1_000_000] {
            let table = Table::new(Dtype::F32, vec![vec![0.0; vocab as usize]]);
            let (plain, each) = (Request::new(0).seed(1), 1.0 / vocab as f32);
            let requests = [
                (plain.clone().epsilon_cutoff(each), vocab),
                (plain.clone().eta_cutoff(each), vocab),
                (plain.clone().xtc_probability(1.0).xtc_threshold(each), 1),
            ];
            for (request, kept) in requests {
                let sample = self.sample(&table, aligned(&table), std::slice::from_ref(&request)).await?.remove(0);
                expect!(sample.kept == kept, "{} kept {} of {vocab} equal tokens", brief(&request), sample.kept);
            }
        }
        Ok(())
    }

    pub(super) async fn routes(&mut self, dtype: Dtype) -> Outcome {
        let random = &mut Random::new(1);
        let mut rows = every_shape(random, VOCAB);
        rows.extend(unlucky_for_the_bracket(random, VOCAB));
        // Subnormal as f16, or zero.
        rows.push((0..VOCAB).map(|_| random.pick(&[0.0, 3e-5, 3e-5]) * random.bell()).collect());
        let table = Table::new(dtype, rows);
        let requests = for_each_row(&table, |row| every_route(random, row));
        let [usual, other] = both_layouts(&table);
        let samples = self.judged(&table, usual, &requests).await?;
        let greedy = requests.into_iter().zip(samples).filter(|(request, _)| request.is_greedy());
        let (requests, samples): (Vec<_>, Vec<_>) = greedy.unzip();
        same("in another layout", &requests, &samples, &self.sample(&table, other, &requests).await?)
    }

    pub(super) async fn odd_rows(&mut self) -> Outcome {
        let random = &mut Random::new(2);
        for dtype in [Dtype::F32, Dtype::F16, Dtype::Bf16] {
            let table = Table::new(dtype, odd_rows(random, 5000, [4999, 17, 4096]));
            let mut requests = for_each_row(&table, |row| every_route(random, row));
            if dtype == Dtype::F32 {
                requests.extend(for_each_row(&table, |row| late_filters(random, row)));
            }
            self.judged(&table, both_layouts(&table)[0], &requests).await?;
        }
        Ok(())
    }

    pub(super) async fn extreme_values(&mut self) -> Outcome {
        let random = &mut Random::new(3);
        let scaled = |random: &mut Random, scale: f32| (0..600).map(|_| scale * (2.0 * random.unit() - 1.0)).collect();
        let neighbours = (0..600).map(|_| f32::from_bits(1000f32.to_bits() + random.below(40))).collect();
        let rows = vec![
            scaled(random, f32::MAX),
            scaled(random, 1e30),
            scaled(random, 1e-30),
            neighbours,
            [f32::MIN, f32::MAX].repeat(300),
        ];
        let table = Table::new(Dtype::F32, rows);
        for temperature in [f32::from_bits(1), 1e-30, 1e-4, 1e30, f32::MAX] {
            let requests = for_each_row(&table, |row| [every_route(random, row), late_filters(random, row)].concat());
            let heated =
                |request: Request| if request.is_greedy() { request } else { request.temperature(temperature) };
            self.judged(&table, aligned(&table), &requests.into_iter().map(heated).collect::<Vec<_>>()).await?;
        }
        Ok(())
    }

    /// The last token leads one row, so that losing it shows; padding is NaN, so that reading it does.
    pub(in super::super) async fn tile_edges(
        &mut self,
        dtype: Dtype,
        vocabularies: &[u32],
        in_both_layouts: bool,
    ) -> Outcome {
        for &vocab in vocabularies {
            let random = &mut Random::new(vocab.into());
            let mut rows = vec![model_like(random, vocab), vec![0.5; vocab as usize]];
            rows[0][vocab as usize - 1] = rows[0].iter().copied().fold(f32::MIN, f32::max) + 1.0;
            let table = Table::new(dtype, rows);
            let requests = for_each_row(&table, |row| {
                let last = Request::new(row).uniform(1.0 - 1e-9);
                vec![
                    Request::greedy(row),
                    last.clone(),
                    last.clone().top_k(vocab - 1),
                    last.clone().top_k(9),
                    last.top_p(0.999),
                ]
            });
            let [usual, other] = both_layouts(&table);
            let samples = self.judged(&table, usual, &requests).await?;
            if in_both_layouts {
                same("in another layout", &requests, &samples, &self.sample(&table, other, &requests).await?)?;
            }
        }
        Ok(())
    }

    /// The longest loops: software Vulkan cuts them short, silently, past 65,535 iterations.
    pub(super) async fn largest_vocabulary(&mut self) -> Outcome {
        let random = &mut Random::new(4);
        let crowded = (0..MAX_VOCAB).map(|id| if id < 64 { -50.0 } else { 1e-3 * random.bell() }).collect();
        // Two keys in one bin, but far apart as integers: the most sweeps that a cut can take.
        let mut nearly_tied = vec![0.0; MAX_VOCAB as usize];
        nearly_tied[5..7].copy_from_slice(&[-1e-3, -100.0]);
        let rows = vec![
            model_like(random, MAX_VOCAB),
            vec![0.0; MAX_VOCAB as usize],
            crowded,
            unlucky_for_the_shortlist(MAX_VOCAB),
            nearly_tied,
        ];
        let table = Table::new(Dtype::F32, rows);
        let requests = [
            Request::new(0).temperature(2.0),
            Request::new(0).temperature(1.5).top_p(0.95),
            Request::new(1).top_p(0.9),
            Request::new(2).top_p(0.5),
            Request::new(3).top_k(64),
            Request::new(3).top_k(128),
            Request::new(4).top_k(900_000),
            Request::greedy(1)
                .logit_bias((0..MAX_VOCAB).map(|token| (token, if token == MAX_VOCAB - 7 { 5.0 } else { -1.0 })))
                .output(0..MAX_HISTORY)
                .presence_penalty(2.0),
        ];
        self.judged(&table, aligned(&table), &requests.map(|request| request.seed(random.bits()))).await.map(drop)
    }

    pub(super) async fn orders(&mut self) -> Outcome {
        let random = &mut Random::new(15);
        let table = Table::new(Dtype::F32, every_shape(random, VOCAB));
        let requests = for_each_row(&table, |row| {
            let usual = Request::new(row).top_k(40).top_p(0.95).min_p(0.05).temperature(0.8).seed(random.bits());
            let engines = Engine::ALL.iter().map(|&engine| usual.clone().like(engine));
            let shuffled = (0..6).map(|_| {
                let request = random_request(random, row, VOCAB);
                let request = with_late_filters(random, request);
                in_any_order(random, request)
            });
            engines.chain(shuffled).collect()
        });
        self.judged(&table, aligned(&table), &requests).await.map(drop)
    }

    /// Equal best tokens, in fewer chunks than k or in more, over a floor of equal ones.
    pub(super) async fn plateaus(&mut self) -> Outcome {
        let plateau = |ids: std::ops::Range<u32>| (0..VOCAB).map(|id| f32::from(ids.contains(&(id % 4096)))).collect();
        let table = Table::new(Dtype::F32, [0..64, 64..320, 63..66, 100..700, 4000..4096].map(plateau).into());
        let requests = for_each_row(&table, |row| {
            [2, 5, 13, 64, 200].map(|k| Request::new(row).top_k(k).top_logprobs(k.min(128)).uniform(0.99)).into()
        });
        self.judged(&table, aligned(&table), &requests).await.map(drop)
    }

    pub(super) async fn top_h_and_top_a(&mut self) -> Outcome {
        let random = &mut Random::new(25);
        let mut rows = [every_shape(random, 5000), odd_rows(random, 5000, [0, 1, 2])].concat();
        // An entropy that is tiny, and one that no float holds.
        rows.extend(
            [30.0, 3000.0].map(|lead| (0..5000).map(|id| if id == 7 { lead } else { random.bell() }).collect()),
        );
        let table = Table::new(Dtype::F32, rows);
        let requests = for_each_row(&table, |row| {
            let (plain, share) = (Request::new(row).seed(random.bits()), random.unit());
            vec![
                plain.clone().top_h(share),
                plain.clone().top_h(1.0).temperature(2.0).top_k(30).keep_ties(true).top_a(0.1),
                plain.clone().top_k(120).top_h(share).order([Stage::TopK, Stage::TopH]),
                plain.clone().top_h(0.9).top_n_sigma(1.0).order([Stage::TopH, Stage::TopNSigma]),
                plain.clone().top_a(share.powi(4)),
                in_any_order(random, plain.top_h(0.8).top_a(0.05).top_k(500).typical_p(0.9).temperature(1.3)),
            ]
        });
        self.judged(&table, aligned(&table), &requests).await?;

        // The terms of the entropy are 0.367, 0.361, 0.322 and 0.230, and the top's square is 0.16.
        let table = Table::new(Dtype::F32, vec![[0.4f32, 0.3, 0.2, 0.1].map(f32::ln).into()]);
        let plain = || Request::new(0).seed(1);
        let requests = [plain().top_h(0.56), plain().top_h(0.57), plain().top_a(0.625), plain().top_a(0.63)];
        let kept =
            Vec::from_iter(self.sample(&table, aligned(&table), &requests).await?.iter().map(|sample| sample.kept));
        expect!(kept == [1, 2, 4, 3], "the examples kept {kept:?}");
        Ok(())
    }

    pub(super) async fn rare_routes(&mut self) -> Outcome {
        for RareRow { route, row, request } in rare_rows(RARE_VOCAB) {
            let table = Table::new(Dtype::F32, vec![row]);
            let judged = self.judged(&table, aligned(&table), &[request]).await;
            judged.map_err(|failure| Failure(format!("{route}: {failure}")))?;
        }
        Ok(())
    }

    pub(super) async fn other_filters(&mut self) -> Outcome {
        let random = &mut Random::new(5);
        let table = Table::new(Dtype::F32, every_shape(random, VOCAB));
        self.judged(&table, aligned(&table), &for_each_row(&table, |row| late_filters(random, row))).await.map(drop)
    }
}
