// Requests to the app. The token stays in this origin's storage and travels in a header, never in a cookie.

export function takeToken() {
  const url = new URL(location);
  if (!url.searchParams.has("token")) return;
  // The server has refused a wrong one, which must not displace the right one.
  if (!document.querySelector("[data-locked]")) localStorage.token = url.searchParams.get("token");
  url.searchParams.delete("token");
  history.replaceState(null, "", url);
}

export function request(url, options = {}) {
  const headers = { Authorization: `Bearer ${localStorage.token ?? ""}`, ...options.headers };
  if (localStorage.language) headers["Accept-Language"] = localStorage.language;
  return fetch(url, { ...options, headers, mode: "same-origin" });
}

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

export async function fragment(url) {
  const response = await request(url);
  const content = parse(await response.text());
  if (!response.ok) throw new Error(content.querySelector("main .empty p, .locked h1")?.textContent);
  return content;
}

// Server-sent events, through fetch since EventSource sends no headers. Returns once `signal` aborts.
export async function listen(address, signal, hear) {
  const state = document.documentElement.classList;
  while (!signal.aborted) {
    try {
      const response = await request(address(), { signal, headers: { Accept: "text/event-stream" } });
      if (!response.ok) throw new Error(response.statusText);
      state.remove("is-offline");
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
        const lines = chunk.value.split("\n");
        lines[0] = rest + lines[0];
        rest = lines.pop();
        for (const line of lines) if (line.startsWith("data: ") && !signal.aborted) hear(JSON.parse(line.slice(6)));
      }
    } catch (error) {
      if (signal.aborted) return;
      console.warn(error);
      state.add("is-offline");
    }
    await new Promise((done) => setTimeout(done, 1500));
  }
}
