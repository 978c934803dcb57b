//! Cases about what differs between instruction sets.

use half::{bf16, f16};

use super::Suite;
use super::cases::inputs::*;
use super::cases::judging::{both_layouts, for_each_row};
use super::cases::{Failure, Outcome};
use crate::api::uniform::split_mix;
use crate::cpu::Batch;
use crate::table::Table;
use crate::{Dtype, Layout, Mask, Output, Request};

const DTYPES: [Dtype; 3] = [Dtype::F32, Dtype::F16, Dtype::Bf16];

impl Suite {
    /// Around a vector, a chunk, a block, a group of peaks and the shortest row that is probed.
    pub(super) async fn every_length(&mut self) -> Outcome {
        let around = |edge: u32| edge - 2..=edge + 2;
        let lengths: Vec<u32> = (1..=200).chain([256, 512, 4096, 8128, 8192].into_iter().flat_map(around)).collect();
        for dtype in DTYPES {
            self.tile_edges(dtype, &lengths, true).await?;
        }
        Ok(())
    }

    pub(super) fn every_16_bit_value(&mut self) -> Outcome {
        let every = Vec::from_iter(0..=u16::MAX);
        // A mask makes it copy the row by vectors.
        let requests = [Request::new(0).mask(Mask::allowing(0..1 << 16))];
        for dtype in [Dtype::F16, Dtype::Bf16] {
            let mut values = vec![0.0; every.len()];
            let batch = Batch::new(&every, Layout::new(dtype, 1, 1 << 16), &requests);
            self.sampler.run(batch.output(Output::ScaledLogits, &mut values))?;
            for (&bits, read) in every.iter().zip(values) {
                let value =
                    if dtype == Dtype::F16 { f16::from_bits(bits).to_f32() } else { bf16::from_bits(bits).to_f32() };
                expect!(value == read || (value.is_nan() && read.is_nan()), "the {dtype} {value} was read as {read}");
            }
        }
        Ok(())
    }

    /// Every processor must give the same samples. A change to the arithmetic changes their digest.
    pub(super) async fn pinned_bits(&mut self) -> Outcome {
        const VOCAB: u32 = 20_001;
        const DIGEST: u64 = 0xbb58_c930_4fb6_fa6b;
        let (random, mut digest) = (&mut Random::new(30), 0);
        for dtype in DTYPES {
            let mut rows = Vec::from_iter((0..4).map(|_| model_like(random, VOCAB)));
            rows.push((0..VOCAB).map(|_| random.bell()).collect());
            let table = Table::new(dtype, rows);
            let requests = for_each_row(&table, |row| {
                let edited = with_edits(random, Request::new(row).seed(1).step(0), VOCAB);
                let adaptive = edited.dynatemp_range(0.5).mirostat_tau(9.0).top_logprobs(3);
                [every_route(random, row), late_filters(random, row), vec![adaptive]].concat()
            });
            for sample in self.judged(&table, both_layouts(&table)[0], &requests).await? {
                let floats =
                    [sample.prob].into_iter().chain(sample.mirostat_mu).chain(sample.logprobs.map(|own| own.logprob));
                let words = floats.map(f32::to_bits).chain(sample.token).chain([sample.kept]);
                digest = words.fold(digest, |digest, word| split_mix(digest ^ u64::from(word)));
            }
        }
        expect!(digest == DIGEST, "the samples are right, but their digest is {digest:#x} and not {DIGEST:#x}");
        Ok(())
    }
}
