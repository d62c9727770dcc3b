// Calls to the API from a page, signed by the session.

const csrfToken = document.querySelector("meta[name=csrf-token]").content;

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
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
  if (!response.ok) throw new ApiError(response.status, answer?.message ?? `The server answered ${response.status}.`);
  return answer;
}

/** Shows an error at the top of the page, or with null takes it away. */
export function report(error) {
  const problem = document.getElementById("problem");
  problem.hidden = !error;
  problem.textContent = error?.message ?? "";
  if (error) problem.scrollIntoView({ block: "nearest" });
}
