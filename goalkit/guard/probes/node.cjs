// Runs as a check's Node starts. In Node's test runner, jest or vitest it reports each test.
// It listens beside the project's reporters, because naming one more reporter would replace them.
"use strict";
const { appendFileSync, realpathSync } = require("fs");
const Module = require("module");
const path = require("path");
const { Readable } = require("stream");
const { fileURLToPath, pathToFileURL } = require("url");

const { GOALKIT_RESULTS: folder, GOALKIT_CHECK_FOLDER: checkFolder } = process.env;
const script = process.argv[1] || "";
const output = path.join(folder || "", `${process.pid}-${Math.random().toString(36).slice(2)}.jsonl`);
const seen = new Map();

function begin() {
  delete process.env.GOALKIT_RESULTS;
  appendFileSync(output, "");
}

function report(file, names, status, message) {
  const test = [file && path.relative(checkFolder, file), ...names].filter(Boolean).join("::");
  // Tests may share a name, and one that passes must not hide one that fails.
  seen.set(test, (seen.get(test) || 0) + 1);
  const id = seen.get(test) > 1 ? `${test}[${seen.get(test)}]` : test;
  appendFileSync(output, JSON.stringify([id, status, String(message || "")]) + "\n");
}

// Node's runner pushes its events into a stream, whatever the reporter.
function watchNodeTest() {
  const { push } = Readable.prototype;
  const names = [];
  Readable.prototype.push = function (event) {
    if (event && event.data && String(event.type).startsWith("test:")) {
      const { name, nesting, skip, todo, details = {} } = event.data;
      const file = /^file:/.test(event.data.file) ? fileURLToPath(event.data.file) : event.data.file;
      const error = details.error || {};
      if (process.env.GOALKIT_RESULTS) begin();
      if (event.type === "test:start") names.splice(nesting, Infinity, name);
      const isOwnFailure = event.type === "test:fail" && error.failureType !== "subtestsFailed";
      const hasEnded = event.type === "test:pass" || event.type === "test:fail";
      if (hasEnded && (details.type !== "suite" || isOwnFailure)) {
        const status = skip || todo ? "skipped" : event.type === "test:pass" ? "passed" : "failed";
        const isFile = path.resolve(name) === file;
        report(file, isFile ? [] : [...names.slice(0, nesting), name], status, error.message);
      }
    }
    return push.apply(this, arguments);
  };
}

// jest hands the results of each file to `addResult`.
function watchJest() {
  const load = Module._load;
  Module._load = function (request) {
    const exported = load.apply(this, arguments);
    if (request !== "@jest/test-result") return exported;
    if (process.env.GOALKIT_RESULTS) begin();
    function addResult(all, file) {
      if (file.testExecError) report(file.testFilePath, [], "failed", file.testExecError.message);
      for (const { ancestorTitles, title, status, failureMessages } of file.testResults) {
        const known = status === "passed" || status === "failed" ? status : "skipped";
        report(file.testFilePath, [...ancestorTitles, title], known, failureMessages[0]);
      }
      return exported.addResult(all, file);
    }
    return Object.create(exported, { addResult: { value: addResult } });
  };
}

// vitest's sequencer knows the running instance, which holds a tree of all results at the end.
async function watchVitest() {
  const api = Module.createRequire(realpathSync(script)).resolve("vitest/package.json");
  const { BaseSequencer } = await import(pathToFileURL(path.join(path.dirname(api), "dist/node.js")));
  const { sort } = BaseSequencer.prototype;
  let vitest;
  BaseSequencer.prototype.sort = function () {
    vitest = this.ctx;
    return sort.apply(this, arguments);
  };
  function visit(task, file, names) {
    const { state, errors = [] } = task.result || {};
    const status = { pass: "passed", fail: "failed" }[state] || "skipped";
    if (!task.tasks || errors.length) report(file, names, status, errors[0] && errors[0].message);
    for (const child of task.tasks || []) visit(child, file, [...names, child.name]);
  }
  process.on("exit", () => {
    for (const file of vitest ? vitest.state.getFiles() : []) visit(file, file.filepath, []);
  });
  delete process.env.GOALKIT_RESULTS;
}

if (folder && require("worker_threads").isMainThread) {
  const program = script.split(path.sep).slice(-3).join("/");
  // Newer versions of Node load this file only in the runner's child processes.
  if (process.execArgv.includes("--test") || process.env.NODE_TEST_CONTEXT) {
    begin();
    watchNodeTest();
  } else if (/(^|\/)vitest(\.mjs)?$/.test(program)) watchVitest().catch(() => {});
  else if (/\b(jest|react-scripts|craco)\b/.test(program)) watchJest();
  else if (/test|spec/.test(program)) watchNodeTest();
}
