/// What a [`Sampler`](super::Sampler) or a pool of [`Sequences`](super::Sequences) has created. None of it grows
/// within a reservation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Kernel variants compiled.
    pub pipelines: u64,
    /// Buffers created, including those since replaced.
    pub buffers: u64,
    /// The size of the buffers that it holds now.
    pub bytes: u64,
}
