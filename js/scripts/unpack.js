// The build bundles this as each entry's wasm.js. The library's own entry would bring its encoder along.

import { Decoder } from "../node_modules/lzma1/lib/decoder.js";
import { InputBuffer, OutputBuffer } from "../node_modules/lzma1/lib/streams.js";

function unpack() {
  const packed = Uint8Array.from(atob(import.meta.env.PACKED_WASM), (character) => character.charCodeAt(0));
  const unpacked = new OutputBuffer(4 * packed.length);
  new Decoder().decompress(new InputBuffer(packed), unpacked);
  return unpacked.toArray();
}

let module;

export const compiled = () => (module ??= WebAssembly.compile(unpack()));
