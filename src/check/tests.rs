use pollster::block_on;

use super::super::Gpu;
use super::harness::{both_layouts, for_each_row};
use super::*;
use super::inputs::*;
use crate::table::Table;

const DTYPES: [Dtype; 3] = [Dtype::F32, Dtype::F16, Dtype::Bf16];

fn new_suite() -> Suite {
    let gpu = block_on(Gpu::open()).unwrap();
    Suite::new(&gpu.device, &gpu.queue)
}

/// The tests share one suite, because compiling its kernels takes longer than running them.
fn with_suite(test: impl FnOnce(&mut Suite)) {
    static SUITE: std::sync::Mutex<Option<Suite>> = std::sync::Mutex::new(None);
    test(super::super::gpu::lock(&SUITE).get_or_insert_with(new_suite));
}

#[test]
fn every_case_passes() {
    with_suite(|suite| {
        let failures: Vec<_> =
            cases().filter_map(|case| block_on(suite.run(case)).err().map(|failure| (case, failure))).collect();
        assert!(failures.is_empty(), "{failures:#?}");
    });
}

#[test]
fn the_suite_fails_on_a_wrong_kernel() {
    let mut suite = new_suite();
    for (case, right, wrong, symptom) in [
        ("routes-f32", "job.top_k - 1u, this_step", "job.top_k, this_step", "kept 130 tokens"),
        ("tile-edges", "ids_of_quad(quad) < vec4(params.vocab)", "ids_of_quad(quad) <= vec4(params.vocab)", "got Nan"),
        ("draw-statistics", "share_goal(job.u)", "share_goal(job.u * job.u)", "chi-square"),
    ] {
        suite.sampler = Sampler::new(&suite.device, &suite.queue);
        suite.sampler.runner.pipelines.sabotage = Some((right, wrong));
        let failure = block_on(suite.run(case)).expect_err(case).to_string();
        assert!(failure.contains(symptom), "{case}: {failure}");
    }
}

#[test]
fn every_remainder_around_each_edge() {
    // A quad, a mask word, a weave's row and all its rows, a tile, a lane's stride over the
    // chunks, and a workgroup of the histogram.
    let around = |edge: u32| edge.saturating_sub(4).max(1)..=edge + 4;
    let vocabularies: Vec<u32> = [4, 32, 64, 1024, 4096, 8192, 16_384].into_iter().flat_map(around).collect();
    with_suite(|suite| {
        DTYPES.into_iter().for_each(|dtype| block_on(suite.tile_edges(dtype, &vocabularies, true)).unwrap())
    });
}

#[test]
fn every_remainder_across_a_weave_of_chunks() {
    with_suite(|suite| block_on(suite.tile_edges(Dtype::F32, &Vec::from_iter(4096..=4096 + 64), true)).unwrap());
}

#[test]
fn a_draft_model_may_have_another_type() {
    with_suite(|suite| block_on(suite.speculation(Dtype::Bf16)).unwrap());
}

/// `LOGIT_SAMPLER_SEEDS=1000` searches further.
#[test]
fn random_requests_on_random_rows() {
    let seeds = std::env::var("LOGIT_SAMPLER_SEEDS").map_or(24, |seeds| seeds.parse().unwrap());
    with_suite(|suite| {
        for seed in 0..seeds {
            let random = &mut Random::new(1000 + seed);
            let vocab = if seed % 2 == 0 { 1 + random.skewed(5000) } else { 5000 + random.below(30_000) };
            let table = Table::new(DTYPES[seed as usize % 3], every_shape(random, vocab));
            let requests = for_each_row(&table, |row| {
                let request = |kind: u32| {
                    let mut request = random_request(random, row, vocab);
                    if kind & 1 != 0 {
                        request = with_late_filters(random, request);
                    }
                    if kind & 2 != 0 {
                        request = with_edits(random, request, vocab)
                            .top_logprobs(random.skewed(129))
                            .final_logprobs(random.one_in(2));
                    }
                    request
                };
                [0, 0, 0, 0, 1, 1, 2, 3].map(request).into()
            });
            let [layout, _] = both_layouts(&table);
            block_on(suite.judged(&table, layout, &requests))
                .unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
        }
    });
}

/// Small limits make every kind of batch split.
#[test]
fn cases_pass_when_their_batches_are_sliced() {
    let adapter = block_on(Gpu::open()).unwrap().adapter;
    let required_limits = wgpu::Limits {
        max_storage_buffer_binding_size: 1_500_000,
        max_compute_workgroups_per_dimension: 40,
        ..wgpu::Limits::default().or_worse_values_from(&adapter.limits())
    };
    let (device, queue) =
        block_on(adapter.request_device(&wgpu::DeviceDescriptor { required_limits, ..Default::default() })).unwrap();
    let mut suite = Suite::new(&device, &queue);
    for case in [
        "masks-and-penalties",
        "logprobs",
        "step-outputs",
        "speculation",
        "speculation-statistics",
        "past-the-binding-limit",
    ] {
        assert_eq!(block_on(suite.run(case)), Ok(()), "{case}");
    }
}
