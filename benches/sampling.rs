//! The workloads of `logit-sampler bench` and their floor, at 64 x 151,936 on real rows.

use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use logit_sampler::bench::{Case, Rig, Timing, Workload, real_rows};
use logit_sampler::{Dtype, Gpu};

fn total(steps: u64, mut step: impl FnMut() -> Timing) -> Duration {
    Duration::from_secs_f64((0..steps).map(|_| step().best()).sum::<f64>() / 1e6)
}

fn sampling(criterion: &mut Criterion) {
    let gpu = pollster::block_on(Gpu::open()).unwrap();
    let mut rig = Rig::new(&gpu, real_rows());
    let case = |workload| Case {
        workload,
        batch: if workload == Workload::Speculative { 16 } else { 64 },
        vocab: 151_936,
        dtype: Dtype::F32,
    };
    let mut group = criterion.benchmark_group(gpu.adapter.get_info().name);
    group.sample_size(10).warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(3));

    rig.load(case(Workload::Greedy)).unwrap();
    group.bench_function("floor", |bencher| bencher.iter_custom(|steps| total(steps, || rig.floor().unwrap())));
    for workload in Workload::ALL {
        rig.load(case(workload)).unwrap();
        group.throughput(Throughput::Elements(case(workload).batch.into()));
        group.bench_function(workload.name(), |bencher| {
            bencher.iter_custom(|steps| total(steps, || rig.step().unwrap().1))
        });
    }
    group.finish();
}

criterion_group!(benches, sampling);
criterion_main!(benches);
