// The types that the page's scripts share. Those that travel mirror playground/server/replies.py and explore/view.py.

/**
 * @typedef {number[]} Tokens
 * @typedef {{kind: string, source: string, whitespace?: string, after?: string, free_tokens?: number | string,
 *   object_keys?: string, fence?: boolean, check_afterwards?: boolean}} Constraint
 * @typedef {{role: string, content: string}} Turn
 * @typedef {{pool: {prompt: string, reply: string}[], nearest: number | null}} Examples
 * @typedef {{kind: string, [setting: string]: unknown}} Strategy
 * @typedef {{order: string[], [setting: string]: unknown}} Sampling
 *
 * What a reply belongs to. The rest of a scenario can change under a reply, which is then filtered again.
 * @typedef {{model: string, prompt: string, chat: boolean, prefill: string, path: Tokens,
 *   constraint: Constraint | null, strategy: Strategy, history?: Turn[], chat_template_kwargs?: unknown,
 *   token_healing?: boolean, stop?: string[], corrector?: object, examples?: Examples, request_fields?: object}} Root
 * @typedef {{sampling: Sampling, max_tokens: number | string, seed: number | string}} Tuning
 * @typedef {Root & Tuning & {version: number, constraint_off?: Constraint}} Scenario
 *
 * One reply that was tried. Its first `borrowed` tokens were not sampled here: `lender` names the strategy that wrote
 * them, or says that they were pasted. Links store both names. `served` holds what an endpoint reported of them all.
 * @typedef {{tokens: Tokens, forced: number[], unmasked: boolean, borrowed: number, lender: string}} Branch
 * @typedef {Branch & {position: number, open_end: boolean, rounds: number, branches: Branch[], expanded: Tokens[],
 *   grown: Tokens[], selected: Tokens | null, served?: string[]}} Exploration
 * @typedef {Exploration & {root: Root, round_starts?: number[]}} Explored
 * @typedef {Partial<Exploration> & {scenario: Scenario, stage?: string | null, follow?: string, hide?: string}} View
 */

/**
 * @typedef {{message: string, kind: string, field?: string | null, line?: number, column?: number,
 *   remedy?: string | null}} Problem
 * @typedef {{data: object[], layout: Record<string, unknown>}} Figure
 * @typedef {{panels: Record<string, string>, figures: Record<string, Figure>, done: boolean, progress: string,
 *   [more: string]: any}} Reply
 * @typedef {Reply | {error: Problem}} Answer
 * @typedef {{event: string, data: any, polls?: boolean, delay?: number}} Request
 * A `stamp` is a request as text. A result is current while its stamp equals that of the request now needed.
 * @typedef {Request & {stamp: string, problem?: Problem}} Query
 */

/**
 * What the server says of itself, once. `words` are shown in place of some of a setting's values.
 * @typedef {{kind: string, default: unknown, start: unknown, whole: boolean, switches: boolean,
 *   words: [unknown, string][]}} SettingSpec
 * @typedef {{look: string, position: number, stage: string | null, comparison: string | null, control: boolean,
 *   scenario: Scenario}} Card
 * @typedef {{id: string, number: string, own: boolean, unit: string, title: string, predict: string, question: string,
 *   questionCard: number, cards: Card[], cases: string, auditOptions: object, papers: Paper[]}} Lesson
 * @typedef {{authors: string, title: string, year: number}} Paper
 * @typedef {object} Boot
 * @property {Scenario} blank
 * @property {Typed} inputs
 * @property {Record<string, {about: string, scenario: Scenario, position?: number, cases?: string}>} examples
 * @property {Record<string, {variants: Scenario[], questions?: string, answer?: string}>} comparisons
 * @property {Lesson[]} lessons
 * @property {{title: string, text: string, control: string, scenario: Scenario}[]} tour
 * @property {string[][]} families Models that share a vocabulary, smallest first.
 * @property {Record<string, Record<string, string>>} presets
 * @property {Record<string, Record<string, SettingSpec>>} stages
 * @property {Record<string, {stepwise: boolean, correctsMask: boolean, roundsAreTokens: boolean, uses: string[],
 *   settings: Record<string, SettingSpec>}>} strategies
 * @property {Record<string, {values: string, whole: boolean}>} sweeps
 * @property {string[]} methods
 * @property {{branches: number, expansions: number, file: number, variants: number, tokens: number, free: number,
 *   generous: number, turns: number, auditedVariants: number}} limits
 * @property {string} templateMark
 * @property {Record<string, Record<string, string>>} usedFields
 * @property {boolean} [leasesGpu] On ZeroGPU.
 * @property {Course} [course]
 *
 * What playground/teaching/course/ recorded. `indexes` gives the file that lists each prompt's recordings, and `sliders`
 * the stops of each workspace's sliders. `questions` are by lesson.
 * @typedef {{version: number, live: string | null, general: string, indexes: [string, string][],
 *   sliders: Record<string, Record<string, number[]>>,
 *   questions: Record<string, {scenario: Scenario, position: number}>}} Course
 */

/**
 * @typedef {Record<string, string | boolean>} Typed Controls' values, exactly as typed.
 *
 * The sidebar. Token ids mean nothing to another model, so the forced `path` names its own, and `earlierBiases` has
 * the biases as they were under each model that was left, with the tokens that the next one lacked.
 * @typedef {{typed: Typed, order: string[], biases: Record<string, string>, path: {model: string, tokens: Tokens},
 *   unmasked: boolean, turns?: Turn[], corrector?: object, examples?: Examples, request_fields?: object,
 *   earlierBiases?: Record<string, {biases: Record<string, string>, unmatched: string[]}>}} Form
 *
 * An example, a lesson's card or a scenario of the visitor's. The last of `explored` is on screen.
 * `exampleLimit` is an example's prompt, constraint and Max tokens, for as long as the visitor has not set their own.
 * `notes` say what was changed in a request, and `remark` why a pasted reply is not shown whole under the mask.
 * `demotedModel` was the model until speculation made it the draft.
 * @typedef {{form: Form, explored: Explored[], exampleLimit: {text: unknown[], limit: string} | null, ownLimit?: boolean,
 *   notes?: string[], biasNote?: string, remark?: Remark, demotedModel?: string}} Workspace
 * @typedef {{tokens: Tokens, markup: string, text?: string, reordered?: string}} Remark
 *
 * @typedef {object} Inputs All that was typed, chosen and tried.
 * @property {string} tab
 * @property {string} open The name of the workspace in the sidebar.
 * @property {Record<string, Workspace>} workspaces
 * @property {Typed} typed The controls outside the scenario, by id.
 * @property {{source: string, variants: Scenario[], own: Scenario[][], kept: {questions: string, answer: string}[]}} compare
 * @property {{id: string, page: number} | null} lesson Page 0 is the prediction, and the last is the question.
 * @property {Record<string, string>} answers By lesson.
 * @property {{file: string, replay: string, before: string} | null} trace
 * @property {{corrector: object, about: string} | null} corrector
 * @property {{command: Action, names: string[], workspace: string} | null} [tools] Of a request, to pick one from.
 * @property {string[]} [keptCases] The visitor's own, while others are in their place.
 * @property {{from: string, workspace: string, form: Form, isNew: boolean, inputs?: Record<string, string>,
 *   template?: string} | null} [visiting] An audit's case, in Explore.
 * @property {Look} look
 *
 * @typedef {{more: boolean, presenting: boolean, controls: boolean, revealed: boolean, stage: string | null,
 *   whole: boolean, zoom: number | "fit" | null, plain: boolean, sheet: string, anchor: string, help: string,
 *   checked: string | null, beforeTour?: string,
 *   promptTokens: boolean, tryText: boolean, call: boolean, pasting: boolean, homework?: Homework}} Look How things
 *   are shown, and a student's progress. Undo leaves it alone.
 *
 * By lesson: the page that was open last, and the last answer that was checked, with what the sidebar then held.
 * `at` is the time of that check, and `since` that of the last Start afresh.
 * @typedef {{name: string, lessons: Record<string, Progress>, since?: number}} Homework
 * @typedef {{page?: number, at?: number, checked?: {answer: string, scenario: Scenario | null}}} Progress
 *
 * What Explore is adding to. A `fresh` reply replaces the one on screen only once its first tokens have come.
 * @typedef {{mode: string, fresh?: boolean, asked?: boolean, steps?: number, rest?: number, what?: string,
 *   ran?: string[]}} Activity
 * @typedef {{stamp?: string, data?: any, reply?: Reply, failed?: {stamp: string, error: Problem}}} Result
 * @typedef {{name: string, stamp: string, data: any, running: boolean, drawn: string, reply: Reply | null,
 *   error: Problem | null, ran?: string[]}} Job
 * @typedef {{inputs: Partial<Inputs>} & Partial<Pick<State, "jobs" | "earlierJobs">>} Stored
 * @typedef {{name: string, [detail: string]: any}} Action
 *
 * @typedef {object} State
 * @property {Boot} boot
 * @property {Inputs} inputs
 * @property {{past: Inputs[], future: Inputs[], typing: string}} history
 * @property {Activity | null} activity
 * @property {boolean} playing
 * @property {boolean} opening The recorded first screen may be shown.
 * @property {Action[]} commands Changes to the inputs that need an answer from the server first, in order.
 * @property {Record<string, Result>} results
 * @property {Record<string, Job>} jobs
 * @property {{slot: string, job: Job}[]} earlierJobs Finished ones that a run with other inputs has replaced.
 * @property {string[]} queued Jobs that start as soon as what they need is there.
 * @property {string[]} refused Jobs that were asked for while their inputs were invalid.
 * @property {{form: Form, error: Problem} | null} refusal Why the last run did not start.
 * @property {Partial<Pick<State, "activity" | "playing" | "queued" | "commands">> | null} interrupted What an outage
 *   cut off, for "Try again" to put back.
 * @property {Problem | null} problem
 * @property {Record<string, {stamp: string, message: string}>} busy By slot: why the server put its request off.
 * @property {{text: string, wanted?: State} | null} notice `wanted` is what a course could not show.
 * @property {string[]} [ran] On ZeroGPU, the devices that wrote the newest tokens.
 * @property {number} width Of the main column.
 * @property {string} visit Random, so that no two pages name a job alike.
 * @property {number} started How many jobs this visit has named.
 *
 * @typedef {Record<string, (state: State, action: Action) => State>} Handlers
 * @typedef {{ask: (state: State, command: Action) => Request,
 *   use: (state: State, command: Action, reply: Reply) => State}} Command What it asks, and what the answer does.
 */

export {};
