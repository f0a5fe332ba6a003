// Helpers for plain values, and the error for bad input.

/** @import {Problem, Tokens} from "../types.js" */

/** @type {(value: unknown) => string} */
export const stampOf = (value) => JSON.stringify(value);

/** @type {(one: unknown, other: unknown) => boolean} */
export const same = (one, other) => one === other || stampOf(one) === stampOf(other);

/** @type {(one: unknown[], other: unknown[]) => number} */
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

/** Bad input, found in the browser. The message is for the visitor. */
export class InputError extends Error {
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

/** @type {<T>(make: () => T) => T | InputError} */
export function attempt(make) {
  try {
    return make();
  } catch (error) {
    if (error instanceof InputError) return error;
    throw error;
  }
}

/**
 * Cache a function of one object. That is safe because the state is never changed in place.
 * @type {<Key extends object, Value>(compute: (key: Key) => Value) => (key: Key) => Value}
 */
export function memoised(compute) {
  const known = new WeakMap();
  return (key) => {
    if (!known.has(key)) known.set(key, compute(key));
    return known.get(key);
  };
}
