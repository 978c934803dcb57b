use pollster::block_on;

use super::cases::inputs::*;
use super::cases::judging::{both_layouts, for_each_row};
use super::cases::searches::*;
use super::*;
use crate::api::uniform::split_mix;
use crate::cpu::passes::Level;
use crate::table::Table;
use crate::{Dtype, Request};

/// One for each instruction set that this processor has.
fn suites() -> Vec<Suite> {
    let mut levels = vec![Level::new(), Level::fallback()];
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    levels.extend(Level::new().as_sse4_2().map(fearless_simd::Simd::level));
    let suite = |level| {
        let mut sampler = Sampler::new();
        sampler.level = level;
        Suite::new(sampler)
    };
    levels.into_iter().map(suite).collect()
}

#[test]
fn every_case_passes_on_every_instruction_set() {
    let wanted = std::env::var("LOGIT_SAMPLER_CASES").unwrap_or_default();
    for mut suite in suites() {
        for case in cases().filter(|case| wanted.split(',').any(|part| case.contains(part))) {
            assert_eq!(block_on(suite.run(case)), Ok(()), "{case} on {}", suite.sampler.instruction_set());
        }
    }
}

#[test]
fn every_length_around_a_vector_a_chunk_and_a_group_of_peaks() {
    let around = |edge: u32| edge - 2..=edge + 2;
    let lengths: Vec<u32> = (1..=200).chain([256, 4096, 8192].into_iter().flat_map(around)).collect();
    for mut suite in suites() {
        for dtype in DTYPES {
            block_on(suite.tile_edges(dtype, &lengths, true)).unwrap();
        }
    }
}

#[test]
fn every_16_bit_value_is_read_exactly() {
    for dtype in [Dtype::F16, Dtype::Bf16] {
        let bits = Vec::from_iter(0..=u16::MAX);
        let value = |bits| match dtype {
            Dtype::F16 => half::f16::from_bits(bits).to_f32(),
            _ => half::bf16::from_bits(bits).to_f32(),
        };
        // A mask makes it copy the row by vectors.
        let requests = [Request::new(0).mask(crate::Mask::allowing(0..1 << 16))];
        for mut suite in suites() {
            let mut read = vec![0.0; bits.len()];
            let batch = crate::cpu::Batch::new(&bits, crate::Layout::new(dtype, 1, 1 << 16), &requests);
            suite.sampler.run(batch.output(crate::Output::ScaledLogits, &mut read)).unwrap();
            let is_right =
                |(&bits, read): (&u16, &f32)| value(bits) == *read || (value(bits).is_nan() && read.is_nan());
            assert!(bits.iter().zip(&read).all(is_right), "{dtype} on {}", suite.sampler.instruction_set());
        }
    }
}

#[test]
fn random_requests() {
    let suite = &mut Suite::new(Sampler::new());
    judge_extreme_requests(suite, seeds(40));
    judge_random_requests(suite, seeds(24));
}

#[test]
fn a_draft_model_may_have_another_type() {
    block_on(Suite::new(Sampler::new()).speculation(Dtype::Bf16)).unwrap();
}

/// The digest is the same on every processor that the tests run on. A change of the arithmetic changes it.
#[test]
fn every_instruction_set_and_any_threads_give_the_same_bits() {
    let mut suites = suites();
    #[cfg(feature = "rayon")]
    suites.push(Suite::new(Sampler::new().parallel(true)));
    for mut suite in suites {
        let (random, mut digest) = (&mut Random::new(30), 0);
        for dtype in DTYPES {
            let mut rows = every_shape(random, 20_001);
            // This one takes a logarithm, which platforms round in their own ways.
            rows.remove(4);
            let table = Table::new(dtype, rows);
            let requests = for_each_row(&table, |row| {
                let edited = with_edits(random, Request::new(row).seed(1), 20_001);
                let adaptive = edited.dynatemp_range(0.5).mirostat_tau(9.0).top_logprobs(3);
                [every_route(random, row), late_filters(random, row), vec![adaptive]].concat()
            });
            let samples = block_on(suite.sample(&table, both_layouts(&table)[0], &requests)).unwrap();
            digest = format!("{samples:?}").bytes().fold(digest, |digest, byte| split_mix(digest ^ u64::from(byte)));
        }
        assert_eq!(digest, 7_176_375_003_415_372_047, "{}", suite.sampler.instruction_set());
    }
}
