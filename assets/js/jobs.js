// Long work: keep asking the server for the next slice until it is done, or the visitor stops it.

import { $, show } from "./dom.js";
import { plot } from "./plots.js";
import { ask } from "./server.js";

export const jobName = () => crypto.getRandomValues(new Uint32Array(3)).join("-");
export const widthOf = (id) => Math.round(Math.min(4000, Math.max(240, $(id).parentElement.clientWidth || 500)));

export async function showReply(reply) {
  for (const [id, markup] of Object.entries(reply.panels ?? {})) show(id, markup);
  await Promise.all(Object.entries(reply.figures ?? {}).map(([id, figure]) => plot(id, figure)));
}

// One line of the page that runs one job at a time, with its progress, its Stop button and its errors.
export class JobLine {
  constructor(id) {
    this.line = $(id);
    this.text = document.createElement("span");
    this.text.setAttribute("role", "status");
    const stop = Object.assign(document.createElement("button"), { type: "button", className: "small", textContent: "Stop" });
    stop.onclick = () => this.stop("Stopped.");
    this.line.append(this.text, stop);
    this.stop();
  }

  stop(message = "", isError = false) {
    this.job = null;
    this.line.dataset.running = false;
    this.text.textContent = message;
    this.text.className = isError ? "error" : "hint";
  }

  // `data` is called before each request. Resolves to the last reply, or to null if it did not finish.
  async run(event, data, onReply = showReply) {
    this.stop("Starting…");
    const job = (this.job = this.lastJob = jobName());
    this.line.dataset.running = true;
    while (true) {
      const reply = await ask(event, { job, ...data() });
      if (this.job !== job) return null;
      if (reply.error) {
        this.stop(reply.error.message.replace(/^\w+\.(?=\w)/, ""), true);
        return null;
      }
      await onReply(reply);
      if (this.job !== job) return null;
      this.text.textContent = `${reply.progress ?? ""}…`;
      if (reply.done) {
        this.stop();
        return reply;
      }
    }
  }
}
