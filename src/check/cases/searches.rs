//! Random searches for a request that a back end gets wrong, for its tests.

use pollster::block_on;

use super::Suite;
use super::inputs::*;
use super::judging::{both_layouts, for_each_row, judge};
use crate::table::Table;
use crate::{Dtype, Scored};

pub const DTYPES: [Dtype; 3] = [Dtype::F32, Dtype::F16, Dtype::Bf16];

/// `LOGIT_SAMPLER_SEEDS=1000` searches further.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("LOGIT_SAMPLER_SEEDS").map_or(usual, |seeds| seeds.parse().unwrap())
}

pub fn judge_extreme_requests(suite: &mut Suite, seeds: std::ops::Range<u64>) {
    let mut failures = Vec::new();
    for seed in seeds {
        let random = &mut Random::new(2000 + seed);
        let vocab = if seed % 4 == 0 { 4097 + random.below(3000) } else { 3 + random.skewed(700) };
        let mut rows = [every_shape(random, vocab), odd_rows(random, vocab, [0, 1, 2])].concat();
        for scale in [1e-30, 1e-5, 30.0, 1e4, 1e19, 1e38] {
            rows.push((0..vocab).map(|_| scale * random.bell().clamp(-3.0, 3.0)).collect());
        }
        let table = Table::new(if seed % 5 == 4 { Dtype::Bf16 } else { Dtype::F32 }, rows);
        let requests = for_each_row(&table, |row| (0..6).map(|_| extreme_request(random, row, vocab)).collect());
        let samples = block_on(suite.sample(&table, both_layouts(&table)[0], &requests)).unwrap();
        for (request, sample) in requests.chunks(1).zip(samples.chunks(1)) {
            failures.extend(judge(&table, request, sample).err().map(|failure| format!("seed {seed}: {failure}")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

pub fn judge_random_requests(suite: &mut Suite, seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let random = &mut Random::new(1000 + seed);
        let vocab = if seed % 2 == 0 { 1 + random.skewed(5000) } else { 5000 + random.below(30_000) };
        let table = Table::new(DTYPES[seed as usize % 3], every_shape(random, vocab));
        let requests = for_each_row(&table, |row| {
            let request = |kind: u32| {
                let mut request = random_request(random, row, vocab);
                if kind & 1 != 0 {
                    request = with_late_filters(random, request);
                }
                if kind & 4 != 0 {
                    request = in_any_order(random, request);
                }
                if kind & 8 != 0 {
                    request = with_repeats(random, request, vocab).score(Scored::new([random.below(vocab)]));
                    request.mirostat_tau = random.one_in(2).then(|| 0.1 + 8.0 * random.unit());
                }
                if kind & 2 != 0 {
                    request = with_edits(random, request, vocab)
                        .top_logprobs(random.skewed(129))
                        .final_logprobs(random.one_in(2));
                }
                request
            };
            [0, 0, 0, 1, 2, 3, 4, 5, 5, 7, 8, 15].map(request).into()
        });
        let [layout, _] = both_layouts(&table);
        block_on(suite.judged(&table, layout, &requests)).unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
    }
}
