// The runtime loads itself with importScripts, which a module worker lacks. So this one is classic.
import("./engine.js").catch((error) => postMessage({ id: 0, error: { message: error.message } }));
