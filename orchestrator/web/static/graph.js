// Pans and zooms the graph by mouse, touch and keyboard, and lights up a task's edges.

const READABLE = 0.75;
const MARGIN = 20;
const view = { x: 0, y: 0, scale: 1 };
const pointers = new Map();
let travelled = 0;
let anchor;

const graph = () => document.querySelector(".graph");
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

function pan(dx, dy) {
  view.x += dx;
  view.y += dy;
  const transform = `translate(${view.x}px, ${view.y}px) scale(${view.scale})`;
  graph().querySelector(".world").style.transform = transform;
}

function zoom(factor, at) {
  const frame = graph().getBoundingClientRect();
  const x = at ? at.x - frame.x : frame.width / 2;
  const y = at ? at.y - frame.y : frame.height / 2;
  const change = clamp(view.scale * factor, 0.01, 2.5) / view.scale;
  view.scale *= change;
  pan((x - view.x) * (1 - change), (y - view.y) * (1 - change));
}

function fit(least = 0.01) {
  const frame = graph().getBoundingClientRect();
  const { width, height } = graph().dataset;
  const whole = Math.min((frame.width - MARGIN) / width, (frame.height - MARGIN) / height);
  view.scale = clamp(whole, least, 1.1);
  view.x = Math.max((frame.width - width * view.scale) / 2, 0);
  view.y = (frame.height - height * view.scale) / 2;
  pan(0, 0);
}

function reveal(node) {
  if (view.scale < READABLE) zoom(1 / view.scale);
  const frame = graph().getBoundingClientRect();
  const box = node.getBoundingClientRect();
  const off = (from, to) => frame[from] > box[from] || frame[to] < box[to];
  const gap = (from, to) => (off(from, to) ? (frame[from] + frame[to] - box[from] - box[to]) / 2 : 0);
  pan(gap("left", "right"), gap("top", "bottom"));
}

function fillWindow(isOn) {
  graph().parentNode.toggleAttribute("data-lit", isOn);
  fit(0.4);
}

function light(nodes) {
  for (const each of graph().querySelectorAll("[data-lit]")) each.removeAttribute("data-lit");
  for (const node of nodes) node.setAttribute("data-lit", "");
}

function start() {
  const svg = graph();
  if (!svg || svg.querySelector(".world").style.transform) return;
  fit(READABLE);
  const first = ["a.failed", "a.running", "a"].map((each) => svg.querySelector(each)).find(Boolean);
  reveal(first);

  svg.addEventListener("wheel", (event) => {
    // A plain wheel scrolls the page until the graph has been clicked.
    if (!event.ctrlKey && !event.metaKey && !svg.parentNode.matches(":focus-within")) return;
    event.preventDefault();
    zoom(Math.exp(-clamp(event.deltaY, -30, 30) / 150), event);
  }, { passive: false });
  svg.addEventListener("dragstart", (event) => event.preventDefault());
  svg.addEventListener("pointerdown", (event) => {
    if (event.button === 0) pointers.set(event.pointerId, event);
    travelled = 0;
  });
  svg.addEventListener("click", (event) => {
    if (travelled > 5 && event.detail) return event.preventDefault();
    const group = event.target.closest("[data-swap]");
    anchor = group && { key: group.dataset.key, box: group.getBoundingClientRect() };
  });
  for (const type of ["pointerover", "focusin"]) {
    svg.addEventListener(type, ({ target }) => {
      const node = target.closest("a");
      light(node ? svg.querySelectorAll(`[data-ends~="${node.dataset.number}"]`) : []);
      if (type === "focusin" && node?.matches(":focus-visible")) reveal(node);
    });
  }
  svg.addEventListener("keydown", (event) => {
    const action = {
      ArrowLeft: () => pan(80, 0), ArrowRight: () => pan(-80, 0),
      ArrowUp: () => pan(0, 80), ArrowDown: () => pan(0, -80),
      "+": () => zoom(1.25), "=": () => zoom(1.25), "-": () => zoom(0.8), 0: () => fit(),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
  svg.parentNode.addEventListener("click", ({ target }) => {
    const factor = target.closest("[data-zoom]")?.dataset.zoom;
    if (factor === "window") fillWindow();
    else if (factor === "fit") fit();
    else if (factor) zoom(Number(factor));
  });
  svg.parentNode.addEventListener("keydown", ({ key }) => key === "Escape" && fillWindow(false));
  svg.parentNode.addEventListener("input", ({ target }) => {
    const text = target.value.trim().toLowerCase();
    const matches = (node) => text && node.ariaLabel.toLowerCase().includes(text);
    const found = [...svg.querySelectorAll("a")].filter(matches);
    light(found);
    if (found.length) reveal(found[0]);
  });
}

addEventListener("pointermove", (event) => {
  const before = pointers.get(event.pointerId);
  if (!before) return;
  pointers.set(event.pointerId, event);
  const other = [...pointers.values()].find((each) => each !== event);
  const span = (point) => Math.hypot(point.x - other.x, point.y - other.y) || 1;
  travelled += Math.hypot(event.x - before.x, event.y - before.y);
  if (other) zoom(span(event) / span(before), other);
  else pan(event.x - before.x, event.y - before.y);
});
for (const type of ["pointerup", "pointercancel"]) {
  addEventListener(type, (event) => pointers.delete(event.pointerId));
}
document.addEventListener("update", () => {
  start();
  // A group that was just opened or folded stays under the pointer.
  const group = anchor && graph()?.querySelector(`[data-key="${CSS.escape(anchor.key)}"]`);
  if (group) {
    const box = group.getBoundingClientRect();
    pan(anchor.box.x - box.x, anchor.box.y - box.y);
  }
  anchor = null;
});
start();
