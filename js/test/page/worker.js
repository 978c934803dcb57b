import { open } from "./gpu.js";

const { sampler, upload } = await open();
const [{ token }] = await sampler.sample(upload(Float32Array.of(1, 3, 2)), { vocab: 3 }, [{ temperature: 0 }]);
postMessage(token);
