/** The core's module. `scripts/build.js` packs it into the script. */
export declare function wasmBytes(): Uint8Array<ArrayBuffer>;
