// Qwen Code's goal runtime, given the turns of workload.py. Reads its job, and writes its samples, as JSON.
//
// It is driven through what the package exports. Its transcript is an array instead of a file, its model is a
// stub, and its telemetry is off. The clock runs for its goal tools and finishTurn alone, less the stub's time.

import assert from "node:assert/strict";
import { json } from "node:stream/consumers";

const job = await json(process.stdin);
const { Config, GetGoalTool, UpdateGoalTool, goalToolResultProvenance, goalTurnContext } = await import(job.module);

class Session {
  results = 0;
  checkpoints = 0;
  verdicts = 0;
  stubMs = 0;

  async start() {
    const config = new Config({
      targetDir: process.cwd(),
      cwd: process.cwd(),
      model: "stub",
      debugMode: false,
      chatRecording: true,
      usageStatisticsEnabled: false,
      telemetry: { enabled: false },
    });
    const transcript = [];
    this.recorder = config.getChatRecordingService();
    // Through JSON, as from its file. The peer walks such records about twice as fast as its freshly built ones.
    this.recorder.enqueueRecordWrite = async (record) => void transcript.push(JSON.parse(JSON.stringify(record)));
    this.recorder.readActiveTranscriptChain = async () => transcript;
    config.getBaseLlmClient = () => ({ generateText: async (request) => this.answer(request) });
    this.getGoal = new GetGoalTool(config);
    this.updateGoal = new UpdateGoalTool(config);
    this.runtime = await config.getGoalRuntimeReady();
    this.runtime.bindHost({ startGoalTurn: async ({ permit }) => this.began(permit), preemptGoalTurn() {} });
    await this.nextTurnAfter(() => this.runtime.dispatch({ action: "create", objective: "work" }));
    return this;
  }

  // A goal that stopped would begin no turn, and node would exit with an error for the unsettled await.
  async nextTurnAfter(action) {
    const next = new Promise((resolve) => (this.began = resolve));
    await action();
    this.permit = await next;
  }

  answer({ contents }) {
    const start = performance.now();
    const { proposal, evidence } = JSON.parse(contents[0].parts[0].text);
    const claimOf = ({ proofKind, content, uuid }) => ({
      proofKind,
      claim: [...content].slice(0, 200).join(""),
      sourceRefs: [uuid],
    });
    const reply = proposal ? { decision: "reject", reason: "not yet" } : { claims: evidence.slice(-8).map(claimOf) };
    this[proposal ? "verdicts" : "checkpoints"]++;
    const text = JSON.stringify(reply);
    this.stubMs += performance.now() - start;
    return { text };
  }

  record(text, count) {
    const provenance = goalToolResultProvenance({ name: "sh", goalContext: this.permit });
    for (let done = 0; done < count; done++) {
      const id = String(this.results++);
      const part = { functionResponse: { id, name: "sh", response: { output: `${id} ${text}` } } };
      this.recorder.recordToolResult([part], { callId: id, status: "success" }, provenance);
    }
  }

  finish() {
    return this.nextTurnAfter(() => this.runtime.finishTurn(this.permit));
  }

  async timeTurns(text, results, tool, parameters) {
    const seconds = [];
    while (seconds.length < job.turns) {
      this.record(text, results);
      await this.recorder.flush();
      const { signal } = new AbortController();
      this.stubMs = 0;
      const start = performance.now();
      const reply = await goalTurnContext.run(this.permit, () => tool.build(parameters).execute(signal));
      await this.finish();
      seconds.push((performance.now() - start - this.stubMs) / 1000);
      assert.equal(reply.error, undefined);
    }
    return seconds;
  }
}

async function wholeTurns(text) {
  const session = await new Session().start();
  const view = job.hasCatalog ? { view: "full" } : {};
  const seconds = await session.timeTurns(text, job.resultsPerTurn, session.getGoal, view);
  // A refused checkpoint would be tried again every turn, and make the peer look slow.
  if (job.hasCatalog) assert.ok(session.runtime.getSnapshot().goal.evidenceCheckpoint);
  assert.ok(session.checkpoints <= job.turns / 2);
  return seconds;
}

async function proposals(text) {
  const session = await new Session().start();
  session.record(text, job.recordsBehind);
  await session.finish();
  const seconds = await session.timeTurns(text, 1, session.updateGoal, { status: "complete", reason: "done" });
  assert.equal(session.verdicts, job.turns);
  return seconds;
}

const samples = {};
await wholeTurns(job.texts.ASCII); // for the compiler to warm up
for (const [script, text] of Object.entries(job.texts)) samples[script] = await wholeTurns(text);
if (!job.hasCatalog) samples.proposal = await proposals(job.texts.ASCII);
process.stdout.write(JSON.stringify(samples), () => process.exit());
