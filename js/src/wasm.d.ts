/** The core's module, deflated and in base 64. `scripts/build.js` writes it. */
export declare const deflatedWasm: string;
