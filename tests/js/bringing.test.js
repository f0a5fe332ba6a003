// A request and a reply that a visitor brings: what is dropped from them, and what they do to the state.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { exportedScenario } from "../../assets/js/state/exchange.js";
import { isRequest, pasteOf, scrubbed, uploadOf, withoutHeaders } from "../../assets/js/state/secrets.js";
import { currentReply, workOf } from "../../assets/js/state/works.js";
import { Visitor } from "./visitor.js";

const { secret, body, commands } = JSON.parse(readFileSync(new URL("../cases/curl.json", import.meta.url), "utf8"));
const sent = ({ data }) => Buffer.from(data, "base64").toString();
const edit = (page, field, value) => page.does("edit", { field, value });
const paste = (page, fields, reply) => page.does("upload", pasteOf(JSON.stringify(fields), reply));

for (const [way, command] of Object.entries(commands)) {
  test(`only the body leaves a curl command: ${way}`, () => {
    assert.ok(isRequest(command));
    assert.deepEqual(JSON.parse(sent(pasteOf(command))), body);
    for (const encoding of ["utf8", "utf16le"]) {
      const upload = uploadOf("source", "a.txt", Buffer.from(`\ufeff${command}`, encoding).toString("base64"));
      assert.deepEqual([upload.into, JSON.parse(sent(upload))], ["scenario", body]);
    }
  });
}

test("keys go from a body, and a schema's fields of the same names stay to the letter", () => {
  const schema = '{"properties": {"2": {"multipleOf": 0.10}, "1": {}, "api_key": {"const": "a"}, "headers": {}}}';
  const request = `{"api_key": "${secret}", "headers": {"a": ["${secret}"]}, "max_tokens": 5,
    "body": {"extra_body": {"x-api-key": "${secret}"}, "messages": [{"content": "sk-${"a".repeat(30)}"}],
    "guided_json": ${schema}}}`;
  const { text, dropped } = scrubbed(request);
  assert.ok(!text.includes(secret) && !text.includes("sk-a") && text.includes(schema));
  assert.equal(JSON.parse(text).max_tokens, 5);
  assert.deepEqual(dropped.slice(1), ["api_key", "headers", "x-api-key"]);
  assert.equal(withoutHeaders(`HTTP/2 200\r\nset-cookie: ${secret}\r\n\r\n{"a": 1}`), '{"a": 1}');
});

test("what cannot be read is refused in the browser, and a prompt or a schema is no request", () => {
  for (const text of [`curl a -d '{"a": "It's"}' -H 'k: ${secret}'`, `OpenAI(api_key="${secret}")`, "curl a -d @f"]) {
    assert.equal(pasteOf(text).name, "problem");
    assert.ok(!JSON.stringify(pasteOf(text)).includes(secret));
  }
  const schema = { properties: { messages: { type: "array" }, model: { type: "string" }, input: { type: "string" } } };
  assert.deepEqual(["curl is a tool", "curl https://a.example", JSON.stringify(schema)].filter(isRequest), []);
});

test("all of a scenario's new parts come back from the sidebar as they went in", () => {
  const history = [{ role: "system", content: "S" }, ...["user", "system"].map((role) => ({ role, content: "" }))];
  const constraint = { kind: "json_schema", source: "{}", whitespace: "free", after: "a\\n\n", free_tokens: 0 };
  const parts = { chat: true, history, stop: ["\n\n", "\\", " a "], chat_template_kwargs: { think: false } };
  const fields = { ...parts, constraint: { ...constraint, fence: true, check_afterwards: true } };
  const scenario = exportedScenario(paste(new Visitor(), fields).reload().state);
  assert.deepEqual(scenario, { ...scenario, ...fields });
});

test("a tool is picked, can be picked again, and then the reply follows", () => {
  const page = paste(new Visitor().settle(), { prompt: "Mine", tools: ["a", "b"] }, "Got");
  assert.notEqual(page.typed.prompt, "Mine");
  page.reload().does("pickTool", { tool: "a" }).does("pickTool", { tool: "b" });
  assert.deepEqual(workOf(page.state).notes, ["Got", "b"]);
  assert.deepEqual([currentReply(page.state).tokens, page.reply.lender], [[4, 4, 4], "pasted"]);
});

test("a pasted schema gets room, unless the visitor has set the limit", () => {
  const page = edit(new Visitor().settle(), "constraint", '{"type": "object"}');
  assert.deepEqual([page.typed["constraint.kind"], page.typed.max_tokens], ["json_schema", "512"]);
  assert.equal(edit(page, "constraint.after", "x").typed.max_tokens, "768");
  assert.equal(edit(edit(page, "max_tokens", "64"), "constraint", '{"type": "array"}').typed.max_tokens, "64");
});

test("Go on keeps the tokens, and a second click adds nothing", () => {
  const page = edit(new Visitor().settle(), "max_tokens", "2");
  const { tokens } = page.reply;
  page.act("goOn").act("goOn").settle();
  assert.deepEqual([page.typed.max_tokens, page.reply.tokens.slice(0, 2), page.reply.tokens.length], ["66", tokens, 6]);
});
