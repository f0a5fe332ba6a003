// Requests to the server, and where their errors are shown.

import { $, all } from "./dom.js";

let gradio;
let waiting = 0;

export const boot = {};

export function connect(server, data) {
  gradio = server;
  Object.assign(boot, data);
}

// Resolves to the event's result, or to {error}. It never throws.
export async function ask(event, data) {
  $("playground").dataset.waiting = ++waiting;
  const reply = await gradio.page_event({ event, data }).catch(() => null);
  $("playground").dataset.waiting = --waiting;
  return reply ?? { error: { message: "The server cannot be reached. Nothing is lost: try again in a moment." } };
}

function placeFor(field) {
  const name = (field ?? "").split(".").find((part) => part !== "view" && part !== "scenario");
  return all("[data-error]").find((place) => place.dataset.error.split(" ").includes(name));
}

// An error stands beside the control at fault, else at the top of the page.
export function showError({ message, field }, scroll = true) {
  const place = placeFor(field) ?? $("page-error");
  place.textContent = message.replace(/^(view\.)?(scenario\.)?(sampling\.|strategy\.)?/, "");
  if (place.previousElementSibling?.matches("details")) place.previousElementSibling.open = true;
  if (scroll) place.scrollIntoView({ block: "nearest" });
}

export function clearErrors(except = "constraint") {
  for (const place of [$("page-error"), ...all("[data-error]")]) {
    if (place.dataset.error !== except) place.textContent = "";
  }
}

export async function upload(event, file) {
  if (file.size > boot.limits.file) return { error: { message: `The file is over the limit of ${boot.limits.file / 2 ** 20} MB.` } };
  const address = await new Promise((resolve) => {
    const reader = new FileReader();
    reader.onloadend = () => resolve(reader.result ?? "");
    reader.readAsDataURL(file);
  });
  return ask(event, address.split(",")[1] ?? "");
}

export function onFilePicked(button, input, handle) {
  $(button).onclick = () => $(input).click();
  $(input).onchange = async (event) => {
    event.stopPropagation();
    if ($(input).files.length) await handle($(input).files[0]);
    $(input).value = "";
  };
}
