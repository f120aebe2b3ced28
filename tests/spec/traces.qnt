/// Random runs of the rules, with the promises checked after each move. A reviewer can skip this file.
module traces {
  import goal.* from "goal"
  import promises.* from "promises"

  var state: State
  var code: str
  var history: History
  var kept: bool
  // Each run favours a few moves, since the breakers need the same thing to happen several times in a row.
  var favourites: List[Move]

  pure val AMPLE = { tokens: 1000, seconds: 100000, usd: 1000, turns: 1000 }
  pure val GRANTS = [AMPLE, AMPLE, AMPLE, { ...AMPLE, tokens: 1 }, { ...AMPLE, seconds: 20 }, { ...AMPLE, usd: 1 }, { ...AMPLE, turns: 2 }]
  pure val FAILURES = Set(Crash, RateLimit, Outage, NoCredit)

  pure val USER = Set(Create(AMPLE), Edit, Pause, Resume, Wake, Clear, Say, Decide(true), Decide(false))
    .union(Set(Replace(AMPLE), SetBudget(AMPLE), SetBudget(GRANTS[3])))
  pure val WORKER = Set(Begin, TakeOver, Deny, Heartbeat, Finish, Late, Pass(10), Pass(30)).union(FAILURES.map(f => Fail(f)))
  pure val AGENT = Set(Work, Repeat, Flood, Hear, Wait, Spend("tokens"), Spend("usd"), AskApproval, ReportCall)
    .union(Set("complete", "external", "repeated").map(kind => Propose(kind)))
  pure val VERDICTS = Set("accept", "reject", "pending").map(a => Verdict(a)).union(FAILURES.map(f => VerifierFails(f)))
  pure val CHECKPOINTS = Set("relieved", "full", "unusable", "raised").map(result => Checkpoint(result))
  pure val MOVES = USER.union(WORKER).union(AGENT).union(VERDICTS).union(CHECKPOINTS)

  pure def usual(s: State): Set[Move] =
    if (s.status == "none") GRANTS.indices().map(i => Create(GRANTS[i]))
    else if (s.status == "complete") GRANTS.indices().map(i => Replace(GRANTS[i]))
    else if (s.why == "awaiting_review" or s.why == "awaiting_approval") Set(Decide(true), Decide(false))
    else if (s.status != "active") Set(Resume)
    else if (s.phase == "verifying") VERDICTS
    else if (s.phase == "checkpointing") CHECKPOINTS
    else if (s.phase == "running") Set(Finish, Work, Propose("complete"))
    else if (s.now < s.wakeAt) Set(Pass(30))
    else Set(Begin)

  action init = {
    nondet a = MOVES.oneOf()
    nondet b = AGENT.oneOf()
    nondet c = WORKER.oneOf()
    all { state' = NO_GOAL, code' = "", history' = NO_HISTORY, kept' = true, favourites' = [a, b, c] }
  }

  action step = {
    nondet roll = 0.to(9).oneOf()
    nondet move = (if (roll < 3 and state.refusal(favourites[roll]) == "") Set(favourites[roll]) else if (roll == 9) MOVES else usual(state)).oneOf()
    val new = state.after(move)
    val refused = state.refusal(move)
    val seen = history.observe(state, move, refused, new)
    all {
      state' = new, code' = refused, history' = seen, favourites' = favourites,
      kept' = and { noFalseFinish(history, state, move, new), noEndlessRun(seen, state, new), noStopByBookkeeping(new), noUnapprovedCall(seen) },
    }
  }
}
