// Runs a WebAssembly program that imports nothing, and exits as it does.
const bytes = require("node:fs").readFileSync(process.argv[2]);
WebAssembly.instantiate(bytes).then(({ instance }) => process.exit(instance.exports.main(0, 0)));
