// Keep a tab's work in the browser, so that it outlasts a reload, a closed tab and the server.
//
// A new tab goes on with the session that was saved last. Every write is announced, and a tab that hears of a write to
// its own session moves all that it holds into a new one. So no tab overwrites another's work, and none needs a lock,
// which a page served over plain HTTP cannot have. A tab that is on another page or asleep hears nothing, so on leaving
// it puts its inputs in sessionStorage, and takes them into a new session if another tab has written meanwhile.

import { isByVisitor } from "../state/reducer.js";
import { partsOf, storedIn, summaryOf } from "../state/stored.js";
import { Database } from "./database.js";
import { randomName } from "./lists.js";
import { clearTabValues, dropEarlierInputs, earlierInputs, setTabValue, tabValue } from "./tab_storage.js";

/** @import {Action, Boot, Homework, Look, State, Stored} from "../types.js" */
/** @import {Summary} from "./database.js" */

const SAVE_PAUSE = 150; // milliseconds
const RETRY_PAUSE = 10_000;
const EMPTY = "empty"; // in place of a session's id: the tab is to start with nothing
const ONLY_LOOKING = ["tab", "look", "go", "back", "closeNotice"];

/** @type {(action: Action) => boolean} */
const isOnlyLooking = ({ name, change }) => ONLY_LOOKING.includes(name) && !change?.homework;

/** @type {(homework: Homework) => Stored} */
const withOnly = (homework) => ({ inputs: { look: /** @type {Look} */ ({ homework }) } });

/** It leaves behind a link in the address, and any text that a browser would put back into the controls. */
const startAgain = () => location.replace(location.pathname + location.search);

export class SessionStore {
  id = randomName();
  /** @type {Map<string, "denied" | "full">} The parts that the browser refused, and why. */
  refused = new Map();
  wasCleared = false;
  onChange = () => {};

  /** @type {Database | null} */
  #database = null;
  /** @type {BroadcastChannel | null} */
  #channel = null;
  /** @type {State | null} */
  #state = null;
  /** @type {Record<string, unknown>} What each part was made from when it was last written. */
  #written = {};
  #isInUse = false; // a tab that has only been looked at writes nothing
  #isAdopted = false; // the session is another tab's, so a write makes that tab keep a copy
  #isClearing = false;
  #savedAt = 0;
  #timer = 0;
  #retry = 0;

  /** Unlike `site`, it is the same for every recording. */
  get #coursePath() {
    return this.boot.course && location.pathname.replace(/index\.html$/, "");
  }

  /** @param {Boot} boot */
  constructor(boot) {
    this.boot = boot;
    this.site = boot.course ? `course ${boot.course.general}` : `server ${boot.blank.model}`;
    this.writer = tabValue(boot, "writer") ?? randomName();
  }

  /**
   * @param {boolean} hasLink A link in a new tab opens by itself, so that it replaces nothing.
   * @returns {Promise<Stored | null>}
   */
  async load(hasLink) {
    const [own, earlier] = [tabValue(this.boot, "workspace"), earlierInputs(this.boot)];
    this.wasCleared = tabValue(this.boot, "cleared") !== null;
    setTabValue(this.boot, "cleared", null);
    this.#isInUse = Boolean(earlier);
    try {
      this.#channel = new BroadcastChannel("decoding-playground");
      this.#channel.onmessage = ({ data: id }) => id === this.id && this.#moveToNewSession();
      this.#database = await Database.open(() => this.#forget());
      if (own === EMPTY) return withOnly({ name: "", lessons: {}, since: Date.now() });
      if (!earlier)
        return await (own || !hasLink ? this.#read(this.#database, own) : this.#readHomework(this.#database));
    } catch {
      this.#database = null;
      this.refused.set("inputs", "denied");
    }
    return earlier && { inputs: earlier };
  }

  /**
   * @param {Database} database
   * @param {string | null} own
   */
  async #read(database, own) {
    const snapshot = JSON.parse(tabValue(this.boot, "snapshot") ?? "null");
    setTabValue(this.boot, "snapshot", null);
    const all = await database.summaries();
    const found = all.find(({ id }) => id === own) ?? all.find(({ site }) => site === this.site);
    if (!found) return this.#readHomework(database);
    const [isReload, parts] = [found.id === own, await database.parts(found.id)];
    [this.#isInUse, this.#isAdopted] = [isReload, !isReload];
    if (isReload && snapshot?.id === own && found.writer !== this.writer)
      return storedIn({ ...parts, ...snapshot.parts }, true);
    this.id = found.id;
    return storedIn(parts, isReload);
  }

  /**
   * Neither a link to one lesson nor a new recording of the course may part a student from their answers.
   * @param {Database} database
   * @returns {Promise<Stored | null>}
   */
  async #readHomework(database) {
    const [last] = await this.homeworks(database, 1);
    return last ? withOnly(last) : null;
  }

  /**
   * A student's progress as each session has it, the latest first.
   * @returns {Promise<Homework[]>}
   */
  async homeworks(database = this.#database, most = Number.POSITIVE_INFINITY) {
    if (!database) return [];
    const all = await database.summaries();
    const own = all.filter(({ site, course }) => site === this.site || (course && course === this.#coursePath));
    const parts = await Promise.all(own.slice(0, most).map(({ id }) => database.parts(id)));
    return parts.map(({ inputs }) => inputs?.look?.homework).filter(Boolean);
  }

  /** Leave the session that was loaded as it is. */
  setAside() {
    [this.id, this.#isInUse] = [randomName(), false];
  }

  /**
   * @param {State} state
   * @param {Action} action What led to it.
   */
  note(state, action) {
    this.#state = state;
    this.#isInUse ||= isByVisitor(action) && !(this.#isAdopted && isOnlyLooking(action));
    if (document.hidden)
      this.save(); // where timers are held back
    else this.#timer ||= setTimeout(() => this.save(), SAVE_PAUSE);
  }

  /** Each part has a transaction of its own, so that one with no room does not take the rest with it. */
  save(savedAt = Date.now()) {
    clearTimeout(this.#timer);
    this.#timer = 0;
    const [database, state, id] = [this.#database, this.#state, this.id];
    if (!database || !state || !this.#isInUse) return;
    const parts = partsOf(state).filter(({ name, source }) => source !== this.#written[name]);
    if (!parts.length) return;
    setTabValue(this.boot, "workspace", id);
    setTabValue(this.boot, "writer", this.writer);
    this.#channel?.postMessage(id);
    this.#savedAt = savedAt;
    const summary = {
      id,
      site: this.site,
      course: this.#coursePath,
      writer: this.writer,
      savedAt,
      ...summaryOf(state),
    };
    for (const { name, source, value } of parts) {
      this.#written[name] = source;
      (value ? database.put(id, name, value, summary) : database.removePart(id, name)).then(
        () => this.#stored(name),
        (error) => this.#notStored(id, name, error),
      );
    }
  }

  /** @param {string} name */
  #stored(name) {
    if (name === "inputs") dropEarlierInputs(this.boot);
    if (this.refused.delete(name)) this.onChange();
  }

  /**
   * @param {string} id
   * @param {string} name
   * @param {Error | null} error
   */
  #notStored(id, name, error) {
    this.refused.set(name, error?.name === "QuotaExceededError" ? "full" : "denied");
    this.onChange();
    // An older trace or corrector must not come back beside newer inputs.
    if (name === "trace" || name === "corrector") this.#database?.removePart(id, name).catch(() => {});
    clearTimeout(this.#retry);
    this.#retry = setTimeout(() => this.#saveRefused(), RETRY_PAUSE);
  }

  #saveRefused() {
    for (const name of this.refused.keys()) delete this.#written[name];
    this.save();
  }

  #moveToNewSession() {
    [this.id, this.#written] = [randomName(), {}];
    this.save(this.#savedAt || undefined);
  }

  /** The tab that was closed last is the one that a new tab goes on with. */
  saveOnLeaving() {
    delete this.#written.inputs;
    this.saveOnHiding();
  }

  saveOnHiding() {
    this.save();
    if (!this.#database || !this.#state || !this.#isInUse) return;
    const parts = Object.fromEntries(partsOf(this.#state).map(({ name, value }) => [name, value]));
    // sessionStorage has little room, so a trace or a corrector is tried only once the inputs are in.
    for (const names of [["inputs"], ["inputs", "trace", "corrector"]]) {
      const snapshot = { id: this.id, parts: Object.fromEntries(names.map((name) => [name, parts[name]])) };
      setTabValue(this.boot, "snapshot", JSON.stringify(snapshot));
    }
  }

  /** @returns {Promise<Summary[]>} The other sessions that this page can open. */
  async others() {
    const all = (await this.#database?.summaries().catch(() => null)) ?? [];
    const fits = (/** @type {string} */ site) => site === this.site || (!this.boot.course && site.startsWith("server"));
    return all.filter(({ id, site }) => id !== this.id && fits(site));
  }

  /** @param {string} [id] With none, the tab starts empty. */
  async open(id = EMPTY) {
    this.save();
    await this.#database?.summaries(); // it waits for the writes ahead of it
    this.#database = null;
    setTabValue(this.boot, "workspace", id);
    startAgain();
  }

  /** @param {string} id */
  async remove(id) {
    await this.#database?.remove(id);
    this.#channel?.postMessage(id);
    this.#saveRefused();
  }

  /** Every session goes, and every open tab starts again. */
  async clear() {
    this.#isClearing = true;
    const wasOpen = Boolean(this.#database);
    this.#database = null;
    try {
      await Database.erase();
    } catch (error) {
      if (wasOpen) throw error;
    }
    this.#isClearing = false;
    this.#forget();
  }

  #forget() {
    this.#database = null;
    clearTabValues();
    setTabValue(this.boot, "cleared", "");
    if (!this.#isClearing) startAgain();
  }
}
