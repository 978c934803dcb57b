export default {
  // onnxruntime-web finds its WebAssembly beside its own script, which pre-bundling would move.
  optimizeDeps: { exclude: ["@huggingface/transformers", "onnxruntime-web"] },
  worker: { format: "es" },
};
