// The page gives a typed constraint the token limit that Python gives it.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { exportedScenario } from "../../assets/js/state/exchange.js";
import { Visitor } from "./visitor.js";

const cases = JSON.parse(readFileSync(new URL("../cases/token-limits.json", import.meta.url), "utf8"));

for (const [index, { constraint, max_tokens }] of cases.entries()) {
  test(`the default token limit: case ${index}`, () => {
    const page = new Visitor();
    for (const [key, value] of Object.entries(constraint))
      page.does("edit", { field: key === "source" ? "constraint" : `constraint.${key}`, value: String(value) });
    assert.equal(exportedScenario(page.state).max_tokens, max_tokens);
  });
}
