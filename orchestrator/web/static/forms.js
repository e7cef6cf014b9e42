// Links and forms work as they are. This opens them in a dialog and keeps the page in place.

import { morph, parse, refresh, request } from "./live.js";

const dialog = document.querySelector("dialog");
const valuesOf = (form, button) => new URLSearchParams(new FormData(form, button));
const addressOf = (form) => `${form.getAttribute("action")}?${valuesOf(form)}`;
let fading, typing;

function toast(message) {
  const box = document.getElementById("toast");
  box.textContent = message;
  clearTimeout(fading);
  fading = setTimeout(() => (box.textContent = ""), 4000 + 30 * message.length);
}

function complain(form, message) {
  const place = form?.querySelector("footer > .problem");
  if (!place) return toast(message);
  place.textContent = message;
  place.hidden = false;
}

/** The server's answer, or nothing after saying why there is none. */
async function ask(form, url, options) {
  const response = await request(url, options).catch(() => null);
  if (response?.ok) return response;
  complain(form, response ? await response.text() : "The server does not answer. Try again.");
}

async function sheetAt(url, form) {
  const response = await ask(form, url);
  return response && parse(await response.text()).querySelector(".sheet");
}

async function open(url) {
  const sheet = await sheetAt(url);
  if (!sheet) return;
  dialog.replaceChildren(sheet);
  if (!dialog.open) dialog.showModal();
  sheet.querySelector("input:not([type=hidden]), select, textarea")?.focus();
}

async function preview(form) {
  const url = addressOf(form);
  const sheet = await sheetAt(url, form);
  if (url !== addressOf(form)) return; // A later change has its own request.
  form.ariaBusy = null;
  if (!sheet) return;
  for (const part of ["[data-outcome]", ":scope > footer"]) {
    morph(form.querySelector(part), sheet.querySelector(part));
  }
}

async function send(form, button) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const options = { method: "POST", body: valuesOf(form, button) };
  const response = await ask(form, form.getAttribute("action"), options);
  form.ariaBusy = null;
  if (!response) return;
  const { message, address, next } = await response.json();
  if (next === "ask") return open(address);
  if (next === "go" || form.matches("main > .sheet")) {
    sessionStorage.setItem("message", message);
    return location.assign(address);
  }
  dialog.close();
  toast(message);
  refresh();
}

document.addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    menu.open = menu.contains(event.target);
  }
  const link = event.target.closest("a");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (link.matches("[data-dialog]")) open(link.getAttribute("href"));
  else if (link.matches("[data-swap]")) refresh(link.getAttribute("href"));
  else if (link.matches("dialog [data-close]")) dialog.close();
  else return;
  event.preventDefault();
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.matches("[data-plain]")) return;
  event.preventDefault();
  if (form.getAttribute("method") === "post") send(form, event.submitter);
  else refresh(addressOf(form));
});

document.addEventListener("input", ({ target }) => {
  const form = target.form;
  if (!form?.matches("[data-swap], :has([data-outcome])")) return;
  const isFilter = form.matches("[data-swap]");
  // Nothing may be confirmed until its preview is on the screen.
  if (!isFilter) form.ariaBusy = "true";
  clearTimeout(typing);
  const delay = target.matches("select, [type=checkbox], [type=radio]") ? 0 : 250;
  typing = setTimeout(() => (isFilter ? refresh(addressOf(form)) : preview(form)), delay);
});

dialog.addEventListener("close", () => dialog.open || dialog.replaceChildren());
toast(sessionStorage.getItem("message") ?? "");
sessionStorage.removeItem("message");
