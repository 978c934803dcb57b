import { Sampler } from "logit-sampler";

export async function open() {
  const device = await (await navigator.gpu.requestAdapter()).requestDevice();
  return {
    device,
    sampler: await Sampler.create(device),
    upload(values, usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC) {
      const buffer = device.createBuffer({ size: values.byteLength, usage: usage | GPUBufferUsage.COPY_DST });
      device.queue.writeBuffer(buffer, 0, values);
      return buffer;
    },
    async download(buffer, Type, offset = 0, size = buffer.size) {
      const staging = device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
      const encoder = device.createCommandEncoder();
      encoder.copyBufferToBuffer(buffer, offset, staging, 0, size);
      device.queue.submit([encoder.finish()]);
      await staging.mapAsync(GPUMapMode.READ);
      const values = new Type(staging.getMappedRange().slice());
      staging.destroy();
      return values;
    },
  };
}

let opened;

/** Most scenarios share one sampler, since compiling its kernels takes longer than running them. */
export const shared = () => (opened ??= open());

export async function realRows() {
  return new Float32Array(await (await fetch("/gpt2.f32")).arrayBuffer());
}

/** The bytes of each readback while `action` runs, beside what it gives. */
export async function withReads(action) {
  const { mapAsync } = GPUBuffer.prototype;
  const reads = [];
  GPUBuffer.prototype.mapAsync = function (mode, offset, size = this.size) {
    if (mode === GPUMapMode.READ) reads.push(size);
    return mapAsync.call(this, mode, offset, size);
  };
  try {
    return { ...(await action()), reads };
  } finally {
    GPUBuffer.prototype.mapAsync = mapAsync;
  }
}
