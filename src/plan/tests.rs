use super::*;
use crate::{Dtype, Engine, Layout, Request, Scored};

fn plan_of(requests: &[Request], vocab: u32) -> Plan {
    let logits = Rows { layout: Layout::new(Dtype::F32, requests.len() as u32, vocab), buffer_size: 1 << 40 };
    let (inputs, mut planner) = (Inputs::new(requests, logits), Planner::default());
    planner.plan(&inputs).unwrap();
    planner.fill_in(&inputs, 1);
    planner.plan
}

fn plain_workloads() -> [Request; 5] {
    let plain = || Request::new(0).seed(0);
    [Request::greedy(0), plain(), plain().top_k(50).top_p(0.9), plain().min_p(0.05), plain().top_p(0.95)]
}

fn kernels(requests: &[Request]) -> Vec<String> {
    plan_of(requests, 151_936).dispatches.iter().map(|dispatch| dispatch.variant.name()).collect()
}

#[test]
fn dispatches_are_few_and_carry_nothing_unused() {
    assert_eq!(plain_workloads().map(|request| kernels(&[request]).len()), [2, 2, 2, 4, 4]);
    assert_eq!(kernels(&[Request::greedy(0)]), ["scan-f32", "select-long"]);
    let mixed = kernels(&plain_workloads());
    assert_eq!(mixed.len(), 4);
    assert!(mixed.iter().all(|name| !name.contains("edits") && !name.contains("moments")), "{mixed:?}");
}

#[test]
fn a_small_top_k_ends_any_order_in_two_dispatches() {
    let request = Request::new(0).seed(0).top_k(40).typical_p(0.9).top_p(0.95).min_p(0.05).xtc_probability(1.0);
    assert_eq!(kernels(std::slice::from_ref(&request)).len(), 2);
    assert_eq!(kernels(&[request.temperature(0.8).like(Engine::LlamaCpp)]).len(), 2);
}

#[test]
fn the_other_filters_and_serving_take_few_dispatches() {
    let plain = || Request::new(0).seed(0);
    let serving = plain().top_k(50).prompt([1]).repetition_penalty(1.1).top_logprobs(5);
    let requests = [
        plain().eta_cutoff(0.1),
        plain().top_n_sigma(1.0),
        plain().xtc_probability(1.0),
        plain().typical_p(0.9),
        serving,
    ];
    assert_eq!(requests.map(|request| kernels(&[request]).len()), [4, 5, 6, 6, 4]);
}

#[test]
fn only_a_batch_with_scores_counts_as_it_reads() {
    let scoring = Request::new(0).score(Scored::new([7]));
    assert_eq!(kernels(&[scoring]), ["score-f32-raw", "select-long", "rank"]);
    assert_eq!(kernels(&[Request::greedy(0).top_logprobs(1)])[0], "scan-f32-raw");
}

#[test]
fn scratch_stays_under_a_tenth_of_a_row_and_64_kib() {
    for vocab in [1, 4097, 32_000, 151_936, 262_144, 1 << 20] {
        let bytes = plan_of(&plain_workloads(), vocab).scratch_bytes / 5;
        assert!(bytes < u64::from(vocab) * 4 / 10 + (64 << 10), "{bytes} bytes at {vocab}");
    }
}

#[test]
fn one_row_spreads_over_many_workgroups() {
    assert_eq!(plan_of(&[Request::greedy(0)], 151_936).dispatches[0].workgroups, [38, 1]);
}

#[test]
fn requests_in_any_order_take_the_fewest_slices() {
    // A binding holds 220 of these rows.
    let requests: Vec<Request> = (0..600).map(|index| Request::greedy(index * 221 % 600)).collect();
    let plan = plan_of(&requests, 151_936);
    assert_eq!(plan.dispatches.len(), 3 * 2);
    assert!(plan.groups.iter().flat_map(|group| group.ranges).all(|range| range.size <= 128 << 20));
}

#[test]
fn a_penalty_uploads_its_window_and_no_table() {
    let request = Request::greedy(0).prompt(0..100_000).repetition_penalty(1.1).penalty_window(64);
    assert!(plan_of(&[request], 151_936).upload.words() < 320);
}

#[test]
fn a_short_row_needs_no_second_pass() {
    let names = |request: Request| {
        Vec::from_iter(plan_of(&[request.seed(0)], 2048).dispatches.iter().map(|dispatch| dispatch.variant.name()))
    };
    assert_eq!(names(Request::new(0).top_k(250)), ["scan-f32", "select-rounds", "finish-cuts"]);
}

/// One of each kind that needs more than a plain request does.
fn demanding_requests() -> [Request; 6] {
    let plain = || Request::new(0).seed(0);
    let many_rounds =
        plain().top_n_sigma(2.0).top_k(500).top_p(0.9).typical_p(0.9).eta_cutoff(0.1).xtc_probability(1.0);
    [
        plain().score(Scored::new(Vec::from_iter(0..4096))),
        plain().prompt(0..100_000).repetition_penalty(1.1).dry_multiplier(1.0),
        plain().bad_words_ids((0..8192).map(|id| vec![id, id])),
        plain().top_logprobs(128),
        plain().top_p(0.9),
        many_rounds,
    ]
}

#[test]
fn no_request_pays_for_a_neighbour() {
    let plain = vec![Request::greedy(0); 255];
    let costs = |requests: &[Request]| {
        let plan = plan_of(requests, 32_000);
        let workgroups = plan.dispatches.iter().map(|dispatch| dispatch.workgroups.iter().product::<u32>());
        [workgroups.sum::<u32>().into(), plan.scratch_bytes, plan.results_bytes, plan.upload.words() as u64]
    };
    for (index, request) in demanding_requests().into_iter().enumerate() {
        let parts = [costs(&plain), costs(std::slice::from_ref(&request))];
        let together = costs(&[plain.clone(), vec![request]].concat());
        for cost in 0..together.len() {
            assert!(2 * together[cost] <= 3 * (parts[0][cost] + parts[1][cost]), "{index}: {together:?}, {parts:?}");
        }
    }
}
