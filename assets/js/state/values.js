// Comparing plain values.

/** @import {Problem, Tokens} from "../types.js" */

/** @type {(value: unknown) => string} */
export const stampOf = (value) => JSON.stringify(value);

/** @type {(one: unknown, other: unknown) => boolean} */
export const same = (one, other) => one === other || stampOf(one) === stampOf(other);

/** @type {(one: Tokens, other: Tokens) => number} */
export function sharedLength(one, other) {
  let length = 0;
  while (length < one.length && one[length] === other[length]) length += 1;
  return length;
}

/** @type {(list: Tokens, start: Tokens) => boolean} */
export const startsWith = (list, start) => sharedLength(list, start) === start.length;

/** @type {(end: number) => number[]} */
export const upTo = (end) => Array.from({ length: end }, (_, index) => index);

/** @type {(one: string[] | undefined, other: string[] | undefined) => string[] | undefined} */
export const union = (one, other) => (one && other ? [...new Set([...one, ...other])] : (one ?? other));

/** The inputs, as they stand, make no request. The message is for the visitor. */
export class Unfit extends Error {
  /**
   * @param {string} message
   * @param {string} [field]
   */
  constructor(message, field) {
    super(message);
    /** @type {Problem} */
    this.problem = { message, field, kind: "input" };
  }
}

/** @type {<T>(make: () => T) => T | Unfit} */
export function attempt(make) {
  try {
    return make();
  } catch (error) {
    if (error instanceof Unfit) return error;
    throw error;
  }
}

/**
 * Values are never changed in place, so what follows from one can be kept beside it.
 * @type {<Key extends object, Value>(work: (key: Key) => Value) => (key: Key) => Value}
 */
export function memoised(work) {
  const known = new WeakMap();
  return (key) => {
    if (!known.has(key)) known.set(key, work(key));
    return known.get(key);
  };
}
