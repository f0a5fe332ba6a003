// The browser's IndexedDB. A session is one tab's work: a summary to list it by, and parts that are written apart.

/** @typedef {{id: string, site: string, course?: string, writer: string, savedAt: number, prompt: string, holds: string[]}} Summary */

const NAME = "decoding-playground";
const OPEN_MILLISECONDS = 10_000; // a browser can leave the request unanswered

/** @type {<T>(request: IDBRequest<T>) => Promise<T>} */
const resultOf = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** @type {(id: string) => IDBKeyRange} */
const partsOf = (id) => IDBKeyRange.bound([id], [id, []]);

export class Database {
  /** @param {IDBDatabase} connection */
  constructor(connection) {
    this.connection = connection;
  }

  /** @param {() => void} onErased Called when any tab erases the database. */
  static async open(onErased) {
    const request = indexedDB.open(NAME, 1);
    request.onupgradeneeded = () => {
      request.result.createObjectStore("summaries", { keyPath: "id" });
      request.result.createObjectStore("parts", { keyPath: ["id", "name"] });
    };
    const opened = resultOf(request).then((connection) => {
      connection.onversionchange = ({ newVersion }) => {
        connection.close();
        if (newVersion === null) onErased();
      };
      return new Database(connection);
    });
    /** @type {Promise<never>} */
    const unanswered = new Promise((_, reject) => setTimeout(reject, OPEN_MILLISECONDS, new Error("No answer.")));
    return Promise.race([opened, unanswered]);
  }

  /** It waits until every tab has closed its connection. */
  static async erase() {
    await resultOf(indexedDB.deleteDatabase(NAME));
  }

  /** @returns {Promise<Summary[]>} Newest first. */
  async summaries() {
    const all = await resultOf(this.connection.transaction("summaries").objectStore("summaries").getAll());
    return all.sort((one, other) => other.savedAt - one.savedAt);
  }

  /** @type {(id: string) => Promise<Record<string, any>>} */
  async parts(id) {
    const found = await resultOf(this.connection.transaction("parts").objectStore("parts").getAll(partsOf(id)));
    return Object.fromEntries(found.map(({ name, value }) => [name, value]));
  }

  /** @type {(id: string, name: string, value: unknown, summary: Summary) => Promise<void>} */
  put(id, name, value, summary) {
    return this.#write((parts, summaries) => {
      parts.put({ id, name, value });
      summaries.put(summary);
    });
  }

  /** @type {(id: string, name: string) => Promise<void>} */
  removePart(id, name) {
    return this.#write((parts) => parts.delete([id, name]));
  }

  /** @type {(id: string) => Promise<void>} */
  remove(id) {
    return this.#write((parts, summaries) => {
      parts.delete(partsOf(id));
      summaries.delete(id);
    });
  }

  /**
   * The commit is asked for at once, so that a write still lands when its tab is closing.
   * @param {(parts: IDBObjectStore, summaries: IDBObjectStore) => void} change
   * @returns {Promise<void>}
   */
  #write(change) {
    return new Promise((resolve, reject) => {
      const transaction = this.connection.transaction(["parts", "summaries"], "readwrite");
      transaction.oncomplete = () => resolve();
      transaction.onabort = () => reject(transaction.error);
      change(transaction.objectStore("parts"), transaction.objectStore("summaries"));
      transaction.commit();
    });
  }
}
