// The build bundles this as each entry's wasm.js, so that a page needs no loader and no second file.

function unpack() {
  const packed = Uint8Array.from(atob(import.meta.env.PACKED_WASM), (character) => character.charCodeAt(0));
  return new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
}

let module;

export const compiled = () => (module ??= unpack().then(WebAssembly.compile));
