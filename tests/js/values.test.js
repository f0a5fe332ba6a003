// Numbers as typed, and lists as sent.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Lists } from "../../assets/js/net/lists.js";
import { readNumber, readNumbers } from "../../assets/js/state/numbers.js";
import { seeded } from "./visitor.js";

test("a number is read as meant in any language, or called ambiguous", () => {
  for (const language of ["en", "de", "fr", "de-CH", "sv"]) {
    for (const number of [0, 7, -2, 1000, 12345, 1234567, 0.5, -0.25, 0.125, 1.5, 1.125]) {
      const text = number.toLocaleString(language);
      try {
        assert.equal(readNumber(text, Number.isInteger(number)), number, text);
      } catch (error) {
        assert.match(`${text}: ${error.message}`, /^(1\.000|12\.345|1,125): .* is ambiguous/);
      }
    }
  }
  for (const text of ["", "lots", "0x10", "Infinity", "1e999", "1,2,3"]) assert.equal(readNumber(text, false), text);
});

test("a list of numbers", () => {
  for (const [text, whole, numbers] of [
    ["0,5; 1,0", false, [0.5, 1]],
    ["0,5 1,0", false, [0.5, 1]],
    ["0,5, 1,0", false, [0.5, 1]],
    ["0, 0.5, 1,", false, [0, 0.5, 1]],
    ["[0,0.5,1]", false, [0, 0.5, 1]],
    ["0.5, 1,2", false, [0.5, 1, 2]],
    ["10,100,500", true, [10, 100, 500]],
    ["10, 1,000", true, [10, 1000]],
    ["1, 2,4", true, [1, 2, 4]],
  ]) {
    assert.deepEqual(readNumbers(text, whole), numbers, text);
  }
  for (const text of ["0,5", "0,5,1", "0,5,1,0", "0,2,0,7,1"])
    assert.throws(() => readNumbers(text, false), /ambiguous/);
  assert.throws(() => readNumbers("1,000,2,000", true), /ambiguous/);
});

test("a list that changes a little is sent as that little, and arrives whole", () => {
  const [lists, server, { below }] = [new Lists(), new Map(), seeded(1)];
  let tokens = Array.from({ length: 4000 }, () => below(50000));
  for (let turn = 0; turn < 300; turn++) {
    const { packed, confirm } = lists.pack({ tokens });
    const { $list, from, keep, add } = packed.tokens;
    if (add) server.set($list, [...(server.get(from) ?? []).slice(0, keep), ...add]);
    assert.deepEqual(server.get($list), tokens);
    if (turn) assert.ok(JSON.stringify(packed).length < 200);
    confirm();
    tokens = [...tokens.slice(0, tokens.length - below(3)), ...(below(2) ? [below(50000)] : [])];
  }
});
