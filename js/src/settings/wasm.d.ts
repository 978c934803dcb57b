/** The build writes this module. The WebAssembly is part of it, so that no bundler has to be told where that is. */
export function compiled(): Promise<WebAssembly.Module>;
