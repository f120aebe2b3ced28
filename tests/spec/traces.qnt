/// Draws random runs of the rules, and checks the promises after each move. It holds no rule.
module traces {
  import goal.* from "goal"
  import promises.* from "promises"

  var state: State
  var answer: str
  var history: History
  var kept: (bool, bool, bool)
  // Chance alone seldom does one thing three turns in a row. So a run mostly goes round a script, and strays from it.
  var script: List[Move]

  val noFalseFinish = kept._1
  val noEndlessRun = kept._2
  val noStopByBookkeeping = kept._3

  pure val AMPLE = { tokens: 1000, seconds: 10000, usd: 1000, turns: 1000 }
  pure val SCARCE = { ...AMPLE, tokens: 1 }
  pure val GRANTS = Set(AMPLE, { ...AMPLE, tokens: 3 }, SCARCE, { ...AMPLE, seconds: 20 }, { ...AMPLE, usd: 1 }, { ...AMPLE, turns: 3 })
  pure val CAUSES = Set("crash", "limit", "outage", "no_credit")

  pure val VERDICTS = Set("accept", "reject", "pending").map(each => Verdict(each)).union(CAUSES.map(each => VerifierFails(each)))
  pure val CHECKPOINTS = Set("relieved", "full", "unusable", "raised").map(result => Checkpoint(result))
  pure val MOVES = flatten(Set(
    Set(Create(AMPLE), Replace(AMPLE), SetBudget(AMPLE), SetBudget(SCARCE), Edit, Pause, Resume, Wake, Clear),
    Set(Say, SetStandingWords, Erase, Decide(true), Decide(false), LateDecision, Pass(10), Pass(30)),
    Set(Begin("politely"), Begin("by force"), Begin("over quota"), Heartbeat, Release, Finish, LateFinish, LateResult, LateVerdict),
    Set(Report("advice"), Report("workspace"), Work, Repeat, Flood, Hear, Wait, AskApproval, ReportCall),
    Set("complete", "external", "repeated").map(kind => Propose(kind)),
    Set("free", "dollar", "unpriced").map(price => Spend(price)),
    CAUSES.map(cause => Fail(cause)), VERDICTS, CHECKPOINTS))

  pure val BEGIN = Begin("politely")
  pure val DONE = Propose("complete")
  pure val SCRIPTS = Set(
    [],
    [BEGIN, Say, DONE, DONE, Finish, Say, Verdict("accept"), BEGIN, Say, Hear, DONE, Finish, Verdict("accept")],
    [BEGIN, Spend("dollar"), Fail("limit"), BEGIN, Begin("by force"), Fail("crash"), BEGIN, Work, Finish],
    [BEGIN, Wait, Pass(10), Heartbeat, Finish, BEGIN, Pass(30), BEGIN, Repeat, Finish, BEGIN, Repeat, Finish],
    [BEGIN, AskApproval, AskApproval, DONE, Finish, BEGIN, AskApproval, AskApproval, ReportCall, Spend("dollar"), Finish],
    [BEGIN, Flood, Finish, Checkpoint("full"), BEGIN, Flood, Finish, Checkpoint("raised"), BEGIN, Work, Finish, Checkpoint("unusable")],
    [BEGIN, Flood, Finish, Checkpoint("unusable"), BEGIN, Work, Finish, Checkpoint("relieved"), BEGIN, Flood, Finish, Checkpoint("full"), Edit],
    [BEGIN, Work, Propose("repeated"), Finish],
    [BEGIN, Work, Propose("repeated"), Finish, BEGIN, Propose("repeated"), Finish, BEGIN, Work, Propose("repeated"), Propose("external"), Finish, Verdict("accept")],
    [BEGIN, Fail("outage"), BEGIN, DONE, Finish, VerifierFails("outage"), BEGIN, VerifierFails("outage"), BEGIN, VerifierFails("outage")],
    [BEGIN, DONE, Finish, VerifierFails("crash"), BEGIN, VerifierFails("crash"), BEGIN, DONE, Finish, Verdict("pending"), Edit],
    [BEGIN, Begin("by force"), DONE, Finish, LateResult, Verdict("accept"), BEGIN, Release, BEGIN, DONE, Finish, Erase, Verdict("accept")],
    [BEGIN, Begin("by force"), DONE, Finish, LateVerdict, Verdict("pending"), LateDecision, LateResult],
    [BEGIN, Begin("by force"), Begin("by force"), Begin("by force")],
    [BEGIN, Fail("limit"), BEGIN, Fail("outage")],
    [BEGIN, Finish, BEGIN, Flood, DONE, Finish, Pass(10), Verdict("reject"), Edit, BEGIN, Fail("crash"), BEGIN, Fail("crash"), BEGIN, Fail("crash")])

  /// The moves that carry a run forward.
  pure def usual(s: State): Set[Move] =
    if (s.status == "none") GRANTS.map(grant => Create(grant))
    else if (s.status == "complete") GRANTS.map(grant => Replace(grant))
    else if (s.awaitsDecision()) Set(Decide(true), Decide(false))
    else if (s.status != "active") Set(Resume)
    else if (s.phase == "between" or s.worker != "working") Set(if (s.now < s.wakeAt) Pass(30) else BEGIN)
    else if (s.phase == "verifying") VERDICTS
    else if (s.phase == "checkpointing") CHECKPOINTS
    else Set(Finish, Work, DONE)

  action init = {
    nondet chosen = SCRIPTS.oneOf()
    all { state' = NO_GOAL, answer' = "ok", history' = NO_HISTORY, kept' = (true, true, true), script' = chosen }
  }

  action step = {
    nondet roll = 1.to(7).oneOf()
    val isAtWork = state.status == "active" and not(state.isWaiting() and state.now < state.wakeAt)
    val isScripted = roll <= 5 and script != [] and (isAtWork or (Set(Edit, LateDecision, LateResult).contains(script.head()) and state.awaitsDecision()))
    nondet move = (if (isScripted) Set(script.head()) else if (roll == 7) MOVES else state.usual()).oneOf()
    val code = state.reply(move)
    val new = state.after(move)
    val seen = history.observe(state, move, code, new)
    all {
      state' = new, answer' = code, history' = seen, script' = if (isScripted) script.tail().append(move) else script,
      kept' = (keepsNoFalseFinish(seen, state, move, new), keepsNoEndlessRun(seen, state, new), keepsNoStopByBookkeeping(new)),
    }
  }
}
