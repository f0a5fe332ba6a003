// The inputs, in the browser tab's own storage, so that a reload loses nothing. An iframe may deny it.

import { formOf } from "../state/form.js";

/** @import {Boot, Inputs, Scenario} from "../types.js" */

/**
 * Courses can share a host, and one's inputs would name what another has not recorded.
 * @type {(boot: Boot, version?: number) => string}
 */
const keyOf = ({ course }, version = 2) => `decoding-playground-${version}${course ? `-${course.general}` : ""}`;

/**
 * What is in a file of the visitor's gives way first where there is no room. Returns whether the rest was stored.
 * @type {(boot: Boot, inputs: Inputs) => boolean}
 */
export function store(boot, inputs) {
  return [inputs, { ...inputs, trace: null }, { ...inputs, trace: null, corrector: null }].some((kept) => {
    try {
      sessionStorage.setItem(keyOf(boot), JSON.stringify(kept));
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
    const [now, old] = [2, 1].map((version) => JSON.parse(sessionStorage.getItem(keyOf(boot, version)) ?? "null"));
    return now ?? (old && fromVersion1(boot, old));
  } catch {
    return null;
  }
}
