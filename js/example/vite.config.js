// onnxruntime-web finds its WebAssembly beside its own script, which pre-bundling would move.
export default { optimizeDeps: { exclude: ["@huggingface/transformers", "onnxruntime-web"] } };
