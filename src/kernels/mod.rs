//! What the host knows of the kernels: the records that both sides share, the bindings, the
//! variants, and how their WGSL is put together. Nothing here knows wgpu.

mod bindings;
pub mod constants;
pub mod records;
mod source;
mod variants;

pub use bindings::{Binding, Family};
pub use variants::{Kernel, Loader, Switches, Variant};

#[cfg(test)]
pub mod junk;
#[cfg(test)]
pub mod sloppy;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod translations;
