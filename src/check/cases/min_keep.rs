//! The case about `min_keep`.

use super::inputs::*;
use super::judging::{aligned, brief, for_each_row};
use super::rows::VOCAB;
use super::{Failure, Outcome, Suite};
use crate::table::Table;
use crate::{Dtype, Engine, Request};

impl Suite {
    pub(super) async fn min_keep(&mut self) -> Outcome {
        let paper = Table::new(Dtype::F32, vec![[0.5f32, 0.25, 0.125, 0.0625, 0.0625].map(f32::ln).into()]);
        let plain = || Request::new(0).uniform(0.0);
        let xtc = || plain().xtc_probability(1.0).xtc_threshold(0.1);
        // The entropy is 1.875 bits, so typical-p takes token 1 first, and then 0 and 2.
        for (request, kept) in [
            (plain().top_p(0.1).min_keep(4), 4),
            (plain().top_p(0.8).min_keep(2), 3),
            (plain().min_p(0.9).min_keep(9), 5),
            (plain().typical_p(0.1).min_keep(3), 3),
            (plain().temperature(1e-4).typical_p(0.1).min_keep(3), 3),
            (plain().temperature(1e-30).top_k(5).typical_p(0.1).min_keep(4), 5),
            (plain().top_k(2).top_p(0.1).min_keep(3), 2),
            (plain().top_n_sigma(0.1).min_keep(3), 1),
            (xtc().min_keep(3), 3),
            (xtc().min_keep(4), 5),
        ] {
            let got = self.judged(&paper, aligned(&paper), std::slice::from_ref(&request)).await?[0].kept;
            expect!(got == kept, "{} kept {got}, not {kept}", brief(&request));
        }

        let random = &mut Random::new(40);
        for vocab in [700, VOCAB] {
            let table =
                Table::new(Dtype::F32, [every_shape(random, vocab), odd_rows(random, vocab, [0, 1, 2])].concat());
            let requests = for_each_row(&table, |row| {
                let plain = || Request::new(row);
                let chain = || plain().like(Engine::LlamaCpp).typical_p(0.3).top_p(0.5).min_p(0.4).xtc_probability(1.0);
                let requests = [
                    plain().top_p(0.2).min_keep(5),
                    plain().top_p(0.5).min_keep(300),
                    plain().min_p(0.5).min_keep(128),
                    plain().min_p(0.001).min_keep(2),
                    plain().typical_p(0.1).min_keep(40),
                    plain().temperature(0.01).typical_p(0.5).min_keep(200),
                    plain().temperature(0.001).top_k(40).typical_p(0.5).min_keep(9),
                    plain().xtc_probability(1.0).xtc_threshold(1e-3).min_keep(vocab - 10),
                    chain().min_keep(7),
                    chain().top_k(40).xtc_threshold(0.05).min_keep(7),
                    chain().top_k(40).keep_ties(true).temperature(0.0).min_keep(3),
                ];
                requests.into_iter().map(|request| request.seed(random.bits())).collect()
            });
            self.judged(&table, aligned(&table), &requests).await?;
        }
        Ok(())
    }
}
