// Keeps the page current by fetching it again and changing only what differs.

const QUICKEST = 1000;
const SLOWEST = 5000;
const UNKNOWN = '"none"';
// Attributes that the user's own actions set, which an update must not undo.
const OURS = new Set(["open", "style", "tabindex", "data-lit"]);

let version = UNKNOWN;
let latest = 0;
let patience = QUICKEST;
let timer;

export const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const keyOf = (node) => node.dataset?.key ?? (node.getAttribute?.("id") || undefined);

/** Makes `old` equal to `fresh` in place, so that focus, scrolling and typed text stay. */
export function morph(old, fresh) {
  if (old.isEqualNode(fresh) || old.hasAttribute?.("data-frozen")) return;
  if (!(old instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !OURS.has(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !OURS.has(name)) old.setAttribute(name, value);
  }
  const wanted = new Set([...fresh.children].map(keyOf));
  const keyed = new Map();
  for (const child of [...old.children].filter(keyOf)) {
    if (wanted.has(keyOf(child))) keyed.set(keyOf(child), child);
    else child.remove();
  }
  let at = old.firstChild;
  const drop = () => {
    const gone = at;
    at = at.nextSibling;
    gone.remove();
  };
  for (const child of [...fresh.childNodes]) {
    const key = keyOf(child);
    const twin = key ? keyed.get(key) : at?.nodeName === child.nodeName && !keyOf(at) && at;
    keyed.delete(key);
    while (twin && twin.parentNode === old && at !== twin) drop();
    if (twin && twin === at) at = at.nextSibling;
    else old.insertBefore(twin || child, at);
    if (twin) morph(twin, child);
  }
  while (at) drop();
}

export async function request(url, options = {}) {
  const headers = { "X-Requested-With": "fetch", ...options.headers };
  const response = await fetch(url, { ...options, headers });
  if (response.status === 401) location.reload(); // The session has ended: sign in again.
  return response;
}

/** Shows this page, or another view of it, as it is now. */
export async function refresh(url = location.href, isPoll = false) {
  clearTimeout(timer);
  const turn = ++latest;
  let wait = SLOWEST;
  let problem = "";
  try {
    const response = await request(url, { headers: isPoll ? { "If-None-Match": version } : {} });
    const text = await response.text();
    if (turn !== latest) return;
    if (response.ok) {
      if (!isPoll) history.replaceState(null, "", url);
      show(parse(text));
      // What was held still is behind, so the page must come again although it has not changed.
      version = document.querySelector("[data-frozen]") ? UNKNOWN : response.headers.get("ETag");
    } else if (response.status !== 304) problem = text;
    patience = response.ok ? QUICKEST : Math.min(patience * 1.3, SLOWEST);
    wait = Math.max(patience, 1000 * response.headers.get("X-Poll-After"));
  } catch (error) {
    if (!(error instanceof TypeError)) throw error; // Only that means a failed connection.
    if (turn !== latest) return;
    problem = "The server does not answer.";
  }
  const banner = document.getElementById("offline");
  banner.hidden = !problem;
  banner.querySelector("span").textContent = problem;
  pollIn(wait);
}

function show(page) {
  document.dispatchEvent(new Event("before-update"));
  for (const id of ["main", "health", "zone-name"]) {
    morph(document.getElementById(id), page.getElementById(id));
  }
  document.title = page.title;
  document.dispatchEvent(new Event("update"));
}

function pollIn(milliseconds) {
  clearTimeout(timer);
  if (document.hidden || !document.querySelector("main[data-live]")) return;
  timer = setTimeout(() => refresh(location.href, true), milliseconds);
}

document.addEventListener("visibilitychange", () => pollIn(0));
pollIn(QUICKEST);
