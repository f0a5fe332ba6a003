// The inputs, in the browser tab's own storage, so that a reload loses nothing. An iframe may deny it.

import { formOf } from "../state/form.js";

/** @import {Boot, Inputs, Scenario} from "../types.js" */

const KEY = "decoding-playground-2";
const KEY_OF_VERSION_1 = "decoding-playground-1";

/**
 * What is in a file of the visitor's gives way first where there is no room. Returns whether the rest was stored.
 * @type {(inputs: Inputs) => boolean}
 */
export function store(inputs) {
  return [inputs, { ...inputs, trace: null }, { ...inputs, trace: null, corrector: null }].some((kept) => {
    try {
      sessionStorage.setItem(KEY, JSON.stringify(kept));
      return true;
    } catch {
      return false;
    }
  });
}

/** @type {(boot: Boot, stored: {own: Scenario[], chosen: string, form: Scenario}) => Partial<Inputs>} */
function fromVersion1(boot, { own, chosen, form }) {
  const works = own.map((scenario, index) => [
    `own-${index}`,
    { form: formOf(boot, scenario), explored: [], lent: null },
  ]);
  const open = chosen || `own-${own.length}`;
  return {
    open,
    works: { ...Object.fromEntries(works), [open]: { form: formOf(boot, form), explored: [], lent: null } },
  };
}

/** @type {(boot: Boot) => Partial<Inputs> | null} */
export function stored(boot) {
  try {
    const [now, old] = [KEY, KEY_OF_VERSION_1].map((key) => JSON.parse(sessionStorage.getItem(key) ?? "null"));
    return now ?? (old && fromVersion1(boot, old));
  } catch {
    return null;
  }
}
