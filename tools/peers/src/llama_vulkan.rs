//! llama.cpp's GPU samplers, on its Vulkan back end.
//!
//! Its libraries are loaded at run time, since `llama-cpp-2` offers neither the back end's graphs
//! nor these samplers without a model. The declarations are those of b9222.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::null_mut;

use anyhow::{Context, Result, ensure};
use libloading::Library;

use crate::method::Method;

type Pointer = *mut c_void;

const TYPE_F32: c_int = 0;
const MIN_KEEP: usize = 1;
/// Tensors in one row's graph, with room to spare.
const ROW_TENSORS: usize = 128;

#[repr(C)]
struct InitParams {
    mem_size: usize,
    mem_buffer: Pointer,
    no_alloc: bool,
}

#[repr(C)]
struct SamplerData {
    logits: Pointer,
    probs: Pointer,
    sampled: Pointer,
    candidates: Pointer,
}

#[repr(C)]
struct Interface {
    on_the_cpu: [Pointer; 6],
    backend_init: unsafe extern "C" fn(*mut Sampler, Pointer) -> bool,
    backend_accept: Pointer,
    backend_apply: unsafe extern "C" fn(*mut Sampler, Pointer, Pointer, *mut SamplerData),
    backend_set_input: unsafe extern "C" fn(*mut Sampler),
}

#[repr(C)]
struct Sampler {
    interface: *const Interface,
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        struct Functions {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Functions {
            /// The library must be llama.cpp's, which brings ggml with it, and must stay loaded.
            unsafe fn find(library: &Library) -> Result<Self> {
                // SAFETY: each type is the one that the headers declare.
                Ok(unsafe { Self { $($name: *library.get(stringify!($name).as_bytes())?,)* } })
            }
        }
    };
}

functions! {
    ggml_backend_dev_count() -> usize;
    ggml_backend_dev_get(usize) -> Pointer;
    ggml_backend_dev_name(Pointer) -> *const c_char;
    ggml_backend_dev_description(Pointer) -> *const c_char;
    ggml_backend_dev_init(Pointer, *const c_char) -> Pointer;
    ggml_backend_free(Pointer);
    ggml_backend_get_default_buffer_type(Pointer) -> Pointer;
    ggml_backend_alloc_ctx_tensors(Pointer, Pointer) -> Pointer;
    ggml_backend_buffer_free(Pointer);
    ggml_backend_graph_compute(Pointer, Pointer) -> c_int;
    ggml_backend_tensor_set(Pointer, *const c_void, usize, usize);
    ggml_backend_tensor_get(Pointer, Pointer, usize, usize);
    ggml_init(InitParams) -> Pointer;
    ggml_free(Pointer);
    ggml_tensor_overhead() -> usize;
    ggml_graph_overhead_custom(usize, bool) -> usize;
    ggml_new_graph_custom(Pointer, usize, bool) -> Pointer;
    ggml_new_tensor_1d(Pointer, c_int, i64) -> Pointer;
    ggml_build_forward_expand(Pointer, Pointer);
    llama_sampler_chain_init(bool) -> *mut Sampler;
    llama_sampler_chain_add(*mut Sampler, *mut Sampler);
    llama_sampler_free(*mut Sampler);
    llama_sampler_init_greedy() -> *mut Sampler;
    llama_sampler_init_dist(u32) -> *mut Sampler;
    llama_sampler_init_temp(f32) -> *mut Sampler;
    llama_sampler_init_top_k(i32) -> *mut Sampler;
    llama_sampler_init_top_p(f32, usize) -> *mut Sampler;
    llama_sampler_init_min_p(f32, usize) -> *mut Sampler;
}

pub struct Backend {
    call: Functions,
    device: Pointer,
    _library: Library,
}

impl Backend {
    /// `library` is `libllama`, and `adapter` the name of the Vulkan device to use.
    pub fn open(library: &Path, adapter: &str) -> Result<Self> {
        // SAFETY: the user vouches for the library, and each pointer comes from it.
        unsafe {
            let library = Library::new(library)?;
            let call = Functions::find(&library)?;
            let text = |text: *const c_char| CStr::from_ptr(text).to_string_lossy();
            let is_ours = |&device: &Pointer| {
                text((call.ggml_backend_dev_name)(device)).starts_with("Vulkan")
                    && text((call.ggml_backend_dev_description)(device)) == adapter
            };
            let device =
                (0..(call.ggml_backend_dev_count)()).map(|index| (call.ggml_backend_dev_get)(index)).find(is_ours);
            let device = device
                .with_context(|| format!("llama.cpp has no Vulkan device {adapter:?}: set GGML_VK_VISIBLE_DEVICES"))?;
            Ok(Self { call, device, _library: library })
        }
    }

    /// The same links as on the CPU: the shortest chain that gives our distribution.
    fn chain(&self, method: Method, seed: u32) -> *mut Sampler {
        let call = &self.call;
        // SAFETY: these only allocate, and the chain takes each link over.
        unsafe {
            let scale = |temperature: f32| (temperature != 1.0).then(|| (call.llama_sampler_init_temp)(temperature));
            let top_p = |p: f32| Some((call.llama_sampler_init_top_p)(p, MIN_KEEP));
            let draw = || Some((call.llama_sampler_init_dist)(seed));
            let links = match method {
                Method::Greedy => vec![Some((call.llama_sampler_init_greedy)())],
                Method::Temperature { temperature } => vec![scale(temperature), draw()],
                Method::TopKTopP { temperature, k, p } => {
                    vec![Some((call.llama_sampler_init_top_k)(k as i32)), scale(temperature), top_p(p), draw()]
                }
                Method::MinP { temperature, min_p } => {
                    vec![scale(temperature), Some((call.llama_sampler_init_min_p)(min_p, MIN_KEEP)), draw()]
                }
                Method::TopP { temperature, p } => vec![scale(temperature), top_p(p), draw()],
            };
            let without_timers = true;
            let chain = (call.llama_sampler_chain_init)(without_timers);
            links.into_iter().flatten().for_each(|link| (call.llama_sampler_chain_add)(chain, link));
            chain
        }
    }
}

struct Row {
    chain: *mut Sampler,
    logits: Pointer,
    sampled: Pointer,
}

/// One graph with a chain for each row, as llama.cpp has one for each sequence.
pub struct Graph<'a> {
    backend: &'a Backend,
    /// Its own, since lavapipe follows the descriptors that an earlier graph left to a freed buffer.
    stream: Pointer,
    context: Pointer,
    graph: Pointer,
    buffer: Pointer,
    rows: Vec<Row>,
    vocab: usize,
}

impl<'a> Graph<'a> {
    /// `None` if the back end cannot run one of the method's samplers.
    pub fn new(backend: &'a Backend, method: Method, rows: u32, vocab: u32) -> Result<Option<Self>> {
        let (call, size) = (&backend.call, ROW_TENSORS * rows as usize);
        // SAFETY: the context has room for every tensor, and `drop` frees whatever has been made.
        unsafe {
            let stream = (call.ggml_backend_dev_init)(backend.device, null_mut());
            ensure!(!stream.is_null(), "llama.cpp cannot open its Vulkan device");
            let mem_size = size * (call.ggml_tensor_overhead)() + (call.ggml_graph_overhead_custom)(size, false);
            let context = (call.ggml_init)(InitParams { mem_size, mem_buffer: null_mut(), no_alloc: true });
            let graph = (call.ggml_new_graph_custom)(context, size, false);
            let mut made =
                Self { backend, stream, context, graph, buffer: null_mut(), rows: Vec::new(), vocab: vocab as usize };
            for seed in 0..rows {
                let (chain, logits) =
                    (backend.chain(method, seed), (call.ggml_new_tensor_1d)(context, TYPE_F32, vocab.into()));
                let mut data = SamplerData { logits, probs: null_mut(), sampled: null_mut(), candidates: null_mut() };
                let interface = &*(*chain).interface;
                if (interface.backend_init)(chain, (call.ggml_backend_get_default_buffer_type)(stream)) {
                    (interface.backend_apply)(chain, context, graph, &mut data);
                }
                made.rows.push(Row { chain, logits, sampled: data.sampled });
                if data.sampled.is_null() {
                    return Ok(None);
                }
                (call.ggml_build_forward_expand)(graph, data.sampled);
            }
            made.buffer = (call.ggml_backend_alloc_ctx_tensors)(context, stream);
            ensure!(!made.buffer.is_null(), "llama.cpp has no memory for its graph");
            Ok(Some(made))
        }
    }

    /// Puts the logits on its device, as its model would have.
    pub fn load<'r>(&mut self, logits: impl Iterator<Item = &'r Vec<f32>>) {
        for (row, values) in self.rows.iter().zip(logits) {
            let values = &values[..self.vocab];
            // SAFETY: the tensor is as long as the values.
            unsafe {
                (self.backend.call.ggml_backend_tensor_set)(row.logits, values.as_ptr().cast(), 0, size_of_val(values))
            };
        }
    }

    pub fn sample(&mut self) -> Result<Vec<u32>> {
        let call = &self.backend.call;
        // SAFETY: the graph is allocated, and each sampled tensor is one i32.
        unsafe {
            self.rows.iter().for_each(|row| ((*(*row.chain).interface).backend_set_input)(row.chain));
            let status = (call.ggml_backend_graph_compute)(self.stream, self.graph);
            ensure!(status == 0, "llama.cpp's graph failed with status {status}");
            let mut tokens = vec![0u32; self.rows.len()];
            for (row, token) in self.rows.iter().zip(&mut tokens) {
                (call.ggml_backend_tensor_get)(row.sampled, std::ptr::from_mut(token).cast(), 0, 4);
            }
            Ok(tokens)
        }
    }
}

impl Drop for Graph<'_> {
    fn drop(&mut self) {
        let call = &self.backend.call;
        // SAFETY: each is freed once, and a null buffer is allowed.
        unsafe {
            self.rows.iter().for_each(|row| (call.llama_sampler_free)(row.chain));
            (call.ggml_backend_free)(self.stream);
            (call.ggml_backend_buffer_free)(self.buffer);
            (call.ggml_free)(self.context);
        }
    }
}
