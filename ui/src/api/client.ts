import createClient from "openapi-fetch";

import { fromJson, toJson } from "../lib/exactJson";
import { DQ_ROOT } from "../lib/place";
import { ApiError, errorOf } from "./errors";
import type { paths } from "./schema";
import { token } from "./token";

export const api = createClient<paths>({ baseUrl: DQ_ROOT.href, bodySerializer: toJson });

api.use({
  onRequest({ request }) {
    const given = token.get();
    if (given) request.headers.set("Authorization", `Bearer ${given}`);
  },
  async onResponse({ response }) {
    if (!response.ok) throw await errorOf(response);
  },
  onError: () => new ApiError(0, "The server did not answer. Check that it is running and that you can reach it."),
});

/** The body of a response. An error response has already been thrown as an `ApiError`. */
export async function answer<T>(call: Promise<{ data?: T }>): Promise<T> {
  return (await call).data as T;
}

/** The answer to a call with `parseAs: "text"`, for responses with users' numbers, which must keep their digits. */
export async function exactAnswer<T>(call: Promise<{ data?: string }>): Promise<T> {
  return fromJson<T>(await answer(call));
}
