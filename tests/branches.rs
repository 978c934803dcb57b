//! Beam searches and trees of drafts, as an engine meets them. `check` holds their results to the reference.

mod common;

use common::*;
use logit_sampler::{Draft, Dtype, Error, Feature, Finish, Layout, Mask, Request, Reservation, Status, cpu, reference};

#[test]
fn a_whole_search_runs_in_one_submit_on_reserved_kernels() {
    let mut bench = Bench::new();
    let reservation = Reservation::new(Dtype::F32, 6, 4).features([Feature::Search]).in_flight(400);
    bench.sampler.reserve_for(&reservation).unwrap();
    let (reserved, mut encoder) = (bench.sampler.stats(), bench.encoder());
    let mut pool = Sequences::new(&bench.device, &bench.queue, 6, 400).unwrap();
    let search = pool.create_search(&mut encoder, &[5], 3).unwrap();

    // Every beam has the same row, so only the penalty tells them apart.
    let row = [0.3, 1.9, 0.7, 1.3, -0.4, 1.1];
    let (logits, layout) = (storage(&bench.device, &[row; 3]), Layout::new(Dtype::F32, 3, 6));
    let request = Request::new(0).beams(3).max_tokens(300).frequency_penalty(0.013).stop_tokens([4]).min_tokens(290);
    for _ in 0..310 {
        let requests = [request.clone().search(search)];
        bench.sampler.encode(&mut encoder, &Batch::new(&logits, layout, &requests).sequences(&pool)).unwrap();
    }
    let mut readback = pool.read_searches(&mut encoder, &[search]).unwrap();
    bench.submit(encoder);
    let found = readback.wait(PATIENCE).unwrap().remove(0);
    let expected = reference::search(&request.clone().prompt([5]), |_| row.into()).unwrap();
    assert_eq!((found.finish, found.hypotheses.len()), (Some(Finish::Length), 3));
    for (own, expected) in found.hypotheses.iter().zip(&expected.hypotheses) {
        assert!((own.score - expected.score).abs() < 1e-3, "{own:?}, not {expected:?}");
        // Many orders of the same tokens tie, so its history is held to its own score.
        let gain = |length: usize| {
            let so_far = Request::new(0).frequency_penalty(0.013).output(own.tokens[..length].iter().copied());
            reference::distribution(&row, &so_far).unwrap().logits[own.tokens[length] as usize]
        };
        let mean = (0..300).map(gain).sum::<f32>() / 300.0 - row.map(f32::exp).iter().sum::<f32>().ln();
        assert!((own.score - mean).abs() < 1e-4, "{own:?} has a mean of {mean}");
    }
    assert_eq!(bench.sampler.stats().pipelines, reserved.pipelines);
}

#[test]
fn each_beam_has_its_own_mask_slot_and_origin_beside_a_tree_on_both_back_ends() {
    let mut bench = Bench::new();
    let (mut pool, mut encoder) = (Sequences::new(&bench.device, &bench.queue, 4, 9).unwrap(), bench.encoder());
    let mut cpu_pool = cpu::Sequences::new(4, 9).unwrap();
    let searches = [pool.create_search(&mut encoder, &[], 2).unwrap(), cpu_pool.create_search(&[], 2).unwrap()];
    bench.submit(encoder);
    let masks = [Mask::allowing([3, 5]), Mask::allowing([4])];
    let [on_gpu, on_cpu] = searches.map(|search| {
        // Row 0 draws 1, which is the second draft. Its row draws 3, which no child holds.
        let tree = Request::greedy(0).draft(Draft::new([4, 1, 0]).parents([None, None, Some(1)]));
        [Request::new(2).search(search).max_tokens(5).beam_masks(masks.clone()), tree]
    });
    let tree_run = [1, 3, 0, 0];
    for (tokens, second_origin) in [([3, 5], 2), ([3, 4], 3)] {
        let expected = [
            &[tokens[0], tokens[1], 3, 1, 1, 2][..],
            &[tokens[0], 0, 0, 0, tokens[1], 0, 0, 0],
            &tree_run,
            &[2, 2, 2, 2, second_origin, 3, 3, 3, 0, 2, 0, 0],
        ];
        let (written, logits) = (storage(&bench.device, &[9u32; 30]), bench.logits.clone());
        let samples = bench.run(&Batch::new(&logits, LAYOUT, &on_gpu).sequences(&pool).tokens(&written, 0)).unwrap();
        assert_eq!((bench.download(&written), &samples[1].path), (expected.concat(), &vec![1]));

        let (rows, mut written) = (staircase(), [9; 30]);
        cpu::Sampler::new()
            .run(cpu::Batch::new(&rows, LAYOUT, &on_cpu).sequences(&cpu_pool).tokens(&mut written))
            .unwrap();
        assert_eq!(written[..], expected.concat());
    }
}

#[test]
fn a_search_is_stale_until_it_is_created_and_once_it_is_released() {
    let mut bench = Bench::new();
    let (mut pool, logits) = (Sequences::new(&bench.device, &bench.queue, 5, 9).unwrap(), bench.logits.clone());
    let search = pool.create_search(&mut bench.encoder(), &[], 2).unwrap();
    assert!(matches!(pool.create_search(&mut bench.encoder(), &[], 1), Err(Error::NoFreeSequence { .. })));
    let requests = [Request::new(0).search(search).max_tokens(3)];
    assert_eq!(bench.run(&Batch::new(&logits, LAYOUT, &requests).sequences(&pool)).unwrap()[0].status, Status::Stale);
    pool.release_search(search).unwrap();
    assert_eq!(bench.run(&Batch::new(&logits, LAYOUT, &requests).sequences(&pool)), Err(Error::StaleSequence));
    assert_eq!(pool.release_search(search), Err(Error::StaleSequence));
    pool.create_search(&mut bench.encoder(), &[], 2).unwrap();
}

#[test]
fn a_bad_tree_or_search_is_refused_with_its_request_and_field() {
    let mut pool = cpu::Sequences::new(9, 8).unwrap();
    let search = pool.create_search(&[1, 2], 2).unwrap();
    let beams = || Request::new(0).search(search).max_tokens(6);
    let tree =
        |parents: &[Option<u32>]| Request::new(0).seed(1).draft(Draft::new([1, 2]).parents(parents.iter().copied()));
    for (request, wanted) in [
        (Request::new(0).beams(2).max_tokens(3), "search"),
        (Request::new(0).search(search), "max_tokens"),
        (beams().max_tokens(7), "max_tokens"),
        (beams().beams(3), "beams"),
        (beams().row(3), "row"),
        (beams().top_k(4), "top_k"),
        (beams().min_p(0.1), "min_p"),
        (beams().temperature(0.7), "temperature"),
        (beams().guidance_row(2).guidance_scale(2.0), "guidance_row"),
        (beams().draft(Draft::new([1])), "draft"),
        (beams().length_penalty(f32::NAN), "length_penalty"),
        (beams().stop_tokens([0; 70]), "stop_tokens"),
        (beams().beam_masks([Mask::allowing([1])]), "beam_masks"),
        (beams().prompt([1]), "prompt"),
        (beams().slot(0), "slot"),
        (Request::greedy(0).length_penalty(2.0), "length_penalty"),
        (tree(&[None]), "draft"),
        (tree(&[Some(1), None]), "draft"),
        (tree(&[None, Some(1)]), "draft"),
        (tree(&[None, None]).uniform(0.5), "uniform"),
    ] {
        let (logits, requests) = (staircase(), [Request::greedy(0), request]);
        let outcome = cpu::Sampler::new().run(cpu::Batch::new(&logits, LAYOUT, &requests).sequences(&pool));
        assert!(
            matches!(outcome, Err(Error::InvalidRequest { request: 1, field, .. }) if field == wanted),
            "{wanted}: {outcome:?}"
        );
    }
}

#[test]
fn a_step_that_runs_after_a_slot_was_reused_leaves_it_alone() {
    let mut bench = Bench::new();
    let (mut pool, logits) = (Sequences::new(&bench.device, &bench.queue, 2, 9).unwrap(), bench.logits.clone());
    let [mut first, mut late, mut second, mut last] = [(); 4].map(|()| bench.encoder());
    let search = pool.create_search(&mut first, &[], 1).unwrap();
    let requests = [Request::new(0).search(search).max_tokens(1)];
    let step = bench.sampler.encode(&mut late, &Batch::new(&logits, LAYOUT, &requests).sequences(&pool)).unwrap();
    let (mut samples, mut found) =
        (step.read_back(&mut late).unwrap(), pool.read_searches(&mut late, &[search]).unwrap());
    pool.release_search(search).unwrap();
    let sequence = pool.create(&mut second, &[5, 5], &[]).unwrap();
    let mut kept = pool.read(&mut last, &[(sequence, 0)], 9).unwrap();
    [first, second, late, last].into_iter().for_each(|encoder| bench.submit(encoder));
    assert_eq!(
        [samples.wait(PATIENCE).unwrap()[0].status, found.wait(PATIENCE).unwrap()[0].status],
        [Status::Stale; 2]
    );
    assert_eq!(kept.wait(PATIENCE).unwrap()[0].tokens, [5, 5]);
}
