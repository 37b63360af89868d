// Requests to the study's server. Each can be repeated safely.
import { requestsTo } from "../web/requests.js";
import { ended, endSitting, whileSitting } from "./session.js";

export const request = requestsTo(new URL("../api/", import.meta.url));

/** A request of the sitting under way, which ends if the server no longer knows it. */
export const call = ({ token }, method, path, options) =>
  whileSitting(() =>
    request(token, method, path, { ...options, signal: ended }).catch((failure) => {
      if (failure.status === 401) endSitting("unknown");
      throw failure;
    }),
  );
