use std::sync::LazyLock;

use pollster::block_on;

use super::super::Gpu;
use super::cases::judging::for_each_row;
use super::cases::searches::*;
use super::inputs::*;
use super::*;
use crate::kernels::sloppy::Lean;
use crate::kernels::{Kernel, Variant};
use crate::table::Table;
use crate::{Dtype, Request, Scored};

/// Its kernels find junk in workgroup and scratch memory.
fn new_suite() -> Suite {
    let gpu = block_on(Gpu::open()).unwrap();
    let mut suite = Suite::new(&gpu.device, &gpu.queue);
    suite.sampler.runner.kernels.junk = true;
    suite
}

/// Some WGSL, and what takes its place.
type Fault = (&'static str, &'static str);

fn broken_suite(faults: &[Fault]) -> Suite {
    static SOURCES: LazyLock<Vec<String>> = LazyLock::new(|| Variant::all().into_iter().map(Variant::source).collect());
    for (right, _) in faults {
        assert!(SOURCES.iter().any(|source| source.contains(right)), "no kernel has {right:?}");
    }
    let mut suite = new_suite();
    suite.sampler.runner.kernels.sabotage = faults.to_vec();
    suite
}

/// The tests share one suite, because compiling its kernels takes longer than running them.
fn with_suite(test: impl FnOnce(&mut Suite)) {
    static SUITE: std::sync::Mutex<Option<Suite>> = std::sync::Mutex::new(None);
    test(super::super::gpu::lock(&SUITE).get_or_insert_with(new_suite));
}

/// `LOGIT_SAMPLER_CASES` narrows them, as `check --case` does.
fn wanted_cases() -> Vec<&'static str> {
    let wanted = std::env::var("LOGIT_SAMPLER_CASES").unwrap_or_default();
    wanted.split(',').for_each(|part| assert!(cases().any(|case| case.contains(part)), "no case is named {part:?}"));
    cases().filter(|case| wanted.split(',').any(|part| case.contains(part))).collect()
}

fn failures_of(suite: &mut Suite, cases: &[&'static str]) -> Vec<(&'static str, Failure)> {
    cases.iter().filter_map(|&case| block_on(suite.run(case)).err().map(|failure| (case, failure))).collect()
}

#[test]
fn every_case_passes() {
    // A software driver compiles on one core, so the cases with kernels of their own run beside the rest.
    let has_own_kernels = |case: &&str| ["guidance", "largest-vocabulary", "drafting-agrees"].contains(case);
    let (apart, rest): (Vec<_>, Vec<_>) = wanted_cases().into_iter().partition(has_own_kernels);
    std::thread::scope(|scope| {
        scope.spawn(|| assert_eq!(failures_of(&mut new_suite(), &apart), []));
        with_suite(|suite| assert_eq!(failures_of(suite, &rest), []));
    });
}

#[test]
#[ignore = "slow: .ci/run thorough"]
fn every_case_passes_on_the_worst_arithmetic() {
    use Lean::*;

    let mut suite = new_suite();
    suite.sampler.runner.kernels.junk = false;
    // The powers, the logarithms and the quotients. Any two meet in every pair of directions.
    for leans in [[Up, Up, Up], [Up, Down, Down], [Down, Up, Down], [Down, Down, Up], [Either; 3]] {
        suite.sampler.runner.kernels.sloppiness = Some(Lean::stamp_bits(leans));
        assert_eq!(failures_of(&mut suite, &wanted_cases()), [], "{leans:?}");
        judge_extreme_requests(&mut suite, seeds(6));
    }
}

#[test]
fn the_worst_arithmetic_shows_a_kernel_that_counts_on_better() {
    let negative_zero = ("vec4(-0x1p-14f))) & vec4(~SIGN_BIT)", "vec4(-0x1p-14f)))");
    let loose_logarithm = ("times_mass(action.value, mass);", "action.value + log2(mass) + 2e-6;");
    for (case, fault) in [("routes-f16", negative_zero), ("round-thresholds", loose_logarithm)] {
        let mut suite = broken_suite(&[fault]);
        suite.sampler.runner.kernels.sloppiness = Some(Lean::stamp_bits([Lean::Up; 3]));
        assert!(block_on(suite.run(case)).is_err(), "{case}");
    }
}

#[test]
fn the_time_to_compile_does_not_count_against_a_step() {
    let table = Table::new(Dtype::F32, vec![vec![1.0, 2.0]]);
    let mut suite = new_suite();
    suite.patience = Duration::ZERO;
    block_on(suite.judged(&table, table.layout(), &[Request::greedy(0)])).unwrap();
    assert_eq!(suite.sampler.kernels().time_to_compile(&mut suite.settled_kernels), Duration::ZERO);
}

/// The next two are for `.ci/run races`, which reads what the validation layer prints.
#[test]
#[ignore = "needs the race detector"]
fn races_in_every_kernel() {
    let mut suite = new_suite();
    suite.sampler.runner.kernels.junk = false;
    assert_eq!(failures_of(&mut suite, &wanted_cases()), []);
    let has_run = suite.sampler.kernels().kinds();
    assert_eq!(Vec::from_iter(Kernel::ALL.iter().filter(|kernel| !has_run.contains(kernel))), [&Kernel::Scan; 0]);
}

#[test]
#[ignore = "needs the race detector"]
fn races_without_a_barrier() {
    let table = Table::new(Dtype::F32, vec![vec![1.0, 2.0]]);
    let mut suite =
        broken_suite(&[("[lane % 8u] = own;\n    }\n    workgroupBarrier();", "[lane % 8u] = own;\n    }")]);
    suite.sampler.runner.kernels.junk = false;
    block_on(suite.sample(&table, table.layout(), &[Request::new(0).seed(1)])).unwrap();
}

#[test]
fn the_suite_fails_on_a_wrong_kernel() {
    for (case, right, wrong, symptom) in [
        ("routes-f32", "max(count - 1.0, 0.0)", "count", "kept 130 tokens"),
        ("tile-edges", "loaded.ids < vec4(params.vocab)", "loaded.ids <= vec4(params.vocab)", "got Nan"),
        ("draw-statistics", "wide_of(u * float_of", "wide_of(u * u * float_of", "chi-square"),
    ] {
        let failure = block_on(broken_suite(&[(right, wrong)]).run(case)).expect_err(case).to_string();
        assert!(failure.contains(symptom), "{case}: {failure}");
    }
}

#[test]
fn junk_shows_a_read_of_what_was_never_written() {
    let table = Table::new(Dtype::F32, vec![model_like(&mut Random::new(23), 3000)]);
    let requests = [Request::new(0).min_p(0.05).seed(1)];
    let skipped_chunks = "store_summary(job.area, sorting, ix, peak, Sums(), only_mends);";
    for uncleared in ["atomicStore(&sh_only_first, 0u);", skipped_chunks] {
        assert!(
            block_on(broken_suite(&[(uncleared, "")]).judged(&table, table.layout(), &requests)).is_err(),
            "{uncleared}"
        );
    }
}

const NO_SEARCH_OF_THE_ROW: Fault =
    ("tokens = within(quad_tokens(undecided.row, quad), undecided.band);", "tokens = Tokens();");

/// A row takes a route if it goes wrong when only that route is broken. No fault may rest on the
/// order in which lanes fill a list, since some order could give the right answer by luck.
#[test]
#[ignore = "slow: .ci/run thorough"]
fn each_rare_route_is_taken_by_the_row_that_was_built_for_it() {
    let faults: [&[Fault]; 8] = [
        &[NO_SEARCH_OF_THE_ROW],
        &[("crossing.place == TALLY_BINS && !search.is_bounded", "false")],
        &[("crossing.place == SURE_BIN", "false")],
        &[NO_SEARCH_OF_THE_ROW, ("atomicOr(&sh_crowded_ends, 1u << end);", "")],
        &[(
            "contenders = workgroupUniformLoad(&sh_collected);",
            "contenders = workgroupUniformLoad(&sh_collected); contenders *= u32(contenders <= FRONT_LANES);",
        )],
        &[("bound = shortlisted_at(k - 1u);", "bound = BEFORE_ALL;")],
        &[("summary.sums.weight += weight_units(d);", "")],
        &[("(ends.deepest >= RAW_NEG_INF)", "false")],
    ];
    for (RareRow { route, row, request }, faults) in rare_rows(super::cases::rows::RARE_VOCAB).into_iter().zip(faults) {
        let table = Table::new(Dtype::F32, vec![row]);
        let judged =
            |faults| block_on(broken_suite(faults).judged(&table, table.layout(), std::slice::from_ref(&request)));
        assert_eq!(judged(&faults[..faults.len() - 1]).map(drop), Ok(()), "{route}");
        assert!(judged(faults).is_err(), "{route}");
    }
}

/// Few rows need that search, so here every cut is made to take it.
#[test]
#[ignore = "slow: .ci/run thorough"]
fn a_search_of_the_row_finds_any_cut() {
    let mut suite = broken_suite(&[("gathers(action) & (count <= params.list_capacity)", "false")]);
    for case in ["routes-f32", "odd-rows", "extreme-values", "other-filters"] {
        assert_eq!(block_on(suite.run(case)).map_err(|failure| failure.to_string()), Ok(()), "{case}");
    }
}

#[test]
#[cfg(feature = "bench")]
fn real_rows_never_need_a_search_of_the_row() {
    let mut suite = broken_suite(&[NO_SEARCH_OF_THE_ROW]);
    for dtype in [Dtype::F32, Dtype::Bf16] {
        let table = Table::new(dtype, crate::bench::stretch(&crate::bench::real_rows(), 151_936));
        let requests = for_each_row(&table, |row| {
            let plain = || Request::new(row).seed(row.into());
            vec![plain().top_p(0.9), plain().temperature(1.5).top_p(0.95), plain().top_k(2000), plain().typical_p(0.9)]
        });
        block_on(suite.judged(&table, table.layout(), &requests)).unwrap();
    }
}

#[test]
#[ignore = "slow: .ci/run thorough"]
fn every_remainder_around_each_edge() {
    // A quad, a mask word, half a block and a whole one, the longest row with too few chunks for a top
    // nine, the longest that is searched whole, a lane's strides over the chunks, and the longest with one block a run.
    let around = |edge: u32| edge.saturating_sub(4).max(1)..=edge + 4;
    let vocabularies: Vec<u32> =
        [4, 32, 256, 512, 1024, 4096, 8192, 32_768, 262_144].into_iter().flat_map(around).collect();
    with_suite(|suite| {
        DTYPES.into_iter().for_each(|dtype| block_on(suite.tile_edges(dtype, &vocabularies, true)).unwrap())
    });
}

#[test]
#[ignore = "slow: .ci/run thorough"]
fn every_remainder_across_a_weave_of_chunks() {
    with_suite(|suite| block_on(suite.tile_edges(Dtype::F32, &Vec::from_iter(4096..=4096 + 64), true)).unwrap());
}

#[test]
fn a_draft_model_may_have_another_type() {
    with_suite(|suite| block_on(suite.speculation(Dtype::Bf16)).unwrap());
}

#[test]
fn random_requests_from_the_whole_range_of_every_parameter() {
    with_suite(|suite| judge_extreme_requests(suite, seeds(40)));
}

#[test]
fn random_requests_on_random_rows() {
    with_suite(|suite| judge_random_requests(suite, seeds(24)));
}

/// Small limits make every kind of batch split.
#[test]
#[ignore = "slow: .ci/run thorough"]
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
    suite.sampler.runner.kernels.junk = true;
    for case in [
        "masks-and-penalties",
        "logprobs",
        "scores",
        "step-outputs",
        "speculation",
        "speculation-statistics",
        "past-the-binding-limit",
    ] {
        assert_eq!(block_on(suite.run(case)), Ok(()), "{case}");
    }
}

#[test]
#[ignore = "slow: .ci/run thorough"]
fn nothing_is_created_after_a_reservation_for_everything() {
    use super::super::{Batch, Sequences};
    use crate::{Draft, Layout, Output, Reservation};

    const VOCAB: u32 = 5000;
    let random = &mut Random::new(22);
    let mut suite = new_suite();
    suite.sampler.reserve_for(&Reservation::new(Dtype::F32, VOCAB, 12).history(6400).in_flight(1)).unwrap();
    let reserved = suite.sampler.stats();
    let logits = suite.buffer(bytemuck::cast_slice(&model_like(random, 10 * VOCAB)));
    let written = suite.empty(4 * 12 * u64::from(VOCAB));
    let mut pool = Sequences::new(&suite.device, &suite.queue, 1, 6400).unwrap();
    let sequence = pool.create(&mut suite.encoder(), &[], &[]).unwrap();
    for _ in 0..400 {
        let layout = Layout::new(Dtype::F32, 9, VOCAB)
            .offset(random.below(5).into())
            .row_stride((VOCAB + random.below(5)).into());
        let output =
            random.one_in(6).then(|| random.pick(&[Output::Softmax, Output::MaskedLogits, Output::SortedTopK(300)]));
        let mut requests = Vec::new();
        for _ in 0..=random.skewed(12) {
            let row = random.below(5);
            let mut request = random_request(random, row, VOCAB).seed(random.bits());
            match random.below(12) {
                0 => request = Request::greedy(0),
                1 | 2 => request = with_late_filters(random, request),
                3 => request = with_edits(random, request, VOCAB),
                4 => request = with_repeats(random, request, VOCAB),
                5 => request = request.top_logprobs(random.skewed(129)).final_logprobs(random.one_in(2)),
                6 => request = request.score(Scored::new(vec![1; random.skewed(1024) as usize])),
                7 => request = request.dynatemp_range(0.3).mirostat_tau(3.0),
                8 if output.is_none() => request = request.draft(Draft::new(vec![1; random.below(5) as usize]).row(0)),
                9 if requests.is_empty() => request = request.sequence(sequence).presence_penalty(1.0),
                10 => request = request.min_keep(random.skewed(300)).adaptive_target(0.3),
                _ => {}
            }
            requests.push(if random.one_in(3) { in_any_order(random, request) } else { request });
        }
        let batch = Batch::new(&logits, layout, &requests).sequences(&pool).draft_logits(&logits, layout);
        let mut encoder = suite.encoder();
        let step =
            suite.sampler.encode(&mut encoder, &output.map_or(batch, |output| batch.output(output, &written, 0)));
        step.unwrap().read_back(&mut encoder).unwrap();
        drop(encoder);
        assert_eq!(suite.sampler.stats(), reserved);
    }
}
