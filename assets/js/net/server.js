// One request to the server. It never throws: a failure is an answer too.

import { Lists } from "./lists.js";

/** @import {Answer} from "../types.js" */
/** @typedef {(event: string, data: unknown, unwanted?: AbortSignal) => Promise<Answer>} Ask */
/** @typedef {(request: {event: string, data: any}, unwanted?: AbortSignal) => Promise<Answer | undefined>} Post */

const OFFLINE = { kind: "offline", message: "The server cannot be reached. Nothing is lost: try again in a moment." };
const SIGNED_OUT = {
  kind: "signed-out",
  message: "Your sign-in has expired. Reload the page to sign in again; your work will still be here.",
};

/**
 * @param {Post} post
 * @param {string} root The address of the app.
 * @returns {Ask}
 */
export function connect(post, root) {
  const lists = new Lists();

  /** Gradio's client hides the status of a request that failed. */
  async function whyNot() {
    const response = await fetch(`${root}/config`).catch(() => null);
    return { error: response?.status === 401 ? SIGNED_OUT : OFFLINE };
  }

  /** @type {Ask} */
  async function send(event, data, unwanted) {
    const { packed, confirm } = lists.pack(data);
    const answer = await post({ event, data: packed }, unwanted).catch(() => undefined);
    if (answer && !("error" in answer)) confirm();
    return answer ?? whyNot();
  }

  return async (event, data, unwanted) => {
    const answer = await send(event, data, unwanted);
    if (answer.error?.kind !== "forgotten") return answer;
    lists.forget();
    return send(event, data, unwanted);
  };
}
