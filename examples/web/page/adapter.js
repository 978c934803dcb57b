// wgpu passes on only an adapter's description, which browsers tend to leave empty, so the page asks for itself.

/** The browser's default adapter, which is also the one that the library opens. */
export async function findAdapter() {
  if (!isSecureContext) {
    throw new Error("WebGPU needs a secure page. Open this one over HTTPS, or on localhost.");
  }
  if (!navigator.gpu) {
    throw new Error("This browser has no WebGPU, which the sampler runs on. Update it, or try another browser.");
  }
  const adapter = await navigator.gpu.requestAdapter();
  if (!adapter) {
    throw new Error("This browser has WebGPU but offers no adapter. Check that its hardware acceleration is on.");
  }
  return adapter;
}

export function adapterName({ info }) {
  const name = [info.vendor, info.architecture, info.device, info.description].filter(Boolean).join(" ");
  return (name || "unnamed") + (info.isFallbackAdapter ? " (software)" : "");
}
