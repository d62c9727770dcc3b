// Calls to the API from a page, signed by the session.

const csrfToken = document.querySelector("meta[name=csrf-token]").content;

export class ApiError extends Error {
  /** `status` is 0 when no answer came. `fields` says what is wrong with each field of the request that is. */
  constructor(status, message, fields = {}) {
    super(message);
    Object.assign(this, { status, fields });
  }
}

/** Resolves to the JSON answer, or to null when there is none. A `background` call does not keep the session alive. */
export async function api(path, { json, background, ...options } = {}) {
  const headers = { "X-CSRFToken": csrfToken, ...options.headers };
  if (background) headers["X-Background"] = "1";
  if (json !== undefined) {
    headers["Content-Type"] = "application/json";
    options.body = JSON.stringify(json);
  }
  const response = await fetch(path, { method: options.body ? "POST" : "GET", ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new ApiError(0, "The server cannot be reached.");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  if (response.status === 401) throw new ApiError(401, "You have been signed out. Reload the page to sign in again: what you typed is kept.");
  throw new ApiError(response.status, answer?.message ?? `The server could not do this (error ${response.status}). Try again.`, answer?.fields);
}
