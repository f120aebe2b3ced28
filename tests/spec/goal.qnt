/// The rules of one goal, written from the manual and not from the code.
///
/// `refusal` says when a move is refused, and `effect` what it does otherwise. Texts, ids and sizes are left out: a
/// record is only new or repeated, and the catalog either has room or has overflowed.
module goal {
  // The fields of `Limits` of the same names, made small so that short traces reach them.
  pure val IDLE_TURNS = 2
  pure val TURN_FAILURES = 3
  pure val TAKEOVERS = 3
  pure val CHECKPOINT_STALLS = 2
  pure val LEASE_SECONDS = 25
  pure val OUTAGE_SECONDS = 3
  pure val LIMIT_WAIT_SECONDS = 60
  // A spent budget buys one last turn and one retry. A repeated blocker is judged in its third turn.
  pure val HAND_OFFS = 2
  pure val BLOCKER_TURNS = 3
  // Every `wait_goal` and every Retry-After asks for this long.
  pure val WAIT_SECONDS = 30

  type Amounts = { tokens: int, seconds: int, usd: int, turns: int }
  type Failure = Crash | RateLimit | Outage | NoCredit

  type Move =
    // The user, from any process.
    | Create(Amounts) | Replace(Amounts) | SetBudget(Amounts) | Edit | Pause | Resume | Wake | Clear
    | Say | Decide(bool)
    // A worker. `TakeOver` is forced, `Deny` is the host's quota, and `Late` is a call on a turn that is over.
    | Begin | TakeOver | Deny | Heartbeat | Finish | Fail(Failure) | Late
    // The agent. `Work` has a new result, `Repeat` an old one, and `Flood` more than the catalog holds.
    | Work | Repeat | Flood | Hear | Propose(str) | Wait | Spend(str) | AskApproval | ReportCall
    // The verifier, the checkpointer and the clock.
    | Verdict(str) | VerifierFails(Failure) | Checkpoint(str) | Pass(int)

  type Turn = {
    handOff: bool,
    recorded: bool,  // It has evidence.
    news: bool,      // It has the user's words or a new result.
    waits: bool,
    proposal: str,   // "", "complete", or a blocker: "external" or "repeated".
  }

  type State = {
    status: str,     // "none" if there is no goal.
    why: str,        // The pause kind or the limit kind.
    phase: str,      // "idle", "running", "verifying" or "checkpointing". The last three are an open turn.
    turn: Turn,
    revision: int,
    unheard: bool,   // The user has said something that the agent has not been given.
    kept: str,       // A proposal that awaits a review, or another try at its verdict.
    verifierErred: bool,
    approval: str,   // Of the one guarded call: "", "pending", "approved", "refused", "started" or "unknown".
    overflowed: bool,
    seenResult: bool,
    grant: Amounts, budget: Amounts, used: Amounts,
    handOffs: int,
    idleTurns: int, failures: int, takeovers: int, stalls: int, blockerTurns: int,
    limitWaits: int, outageWaits: int,
    now: int, lastSeen: int, wakeAt: int,
  }

  pure val NOTHING = { tokens: 0, seconds: 0, usd: 0, turns: 0 }
  pure val NO_TURN = { handOff: false, recorded: false, news: false, waits: false, proposal: "" }
  pure val NO_GOAL = {
    status: "none", why: "", phase: "idle", turn: NO_TURN, revision: 0, unheard: false, kept: "", verifierErred: false,
    approval: "", overflowed: false, seenResult: false, grant: NOTHING, budget: NOTHING, used: NOTHING, handOffs: 0,
    idleTurns: 0, failures: 0, takeovers: 0, stalls: 0, blockerTurns: 0, limitWaits: 0, outageWaits: 0,
    now: 0, lastSeen: 0, wakeAt: 0,
  }

  pure def closeTurn(s: State): State = { ...s, phase: "idle", turn: NO_TURN }
  pure def stop(s: State, status: str, why: str): State = { ...s.closeTurn(), status: status, why: why, wakeAt: 0 }
  pure def dropProposal(s: State): State = { ...s, kept: "", verifierErred: false }

  // ---- Budgets ----

  /// The budget that has earned a hand-off, or "".
  pure def spent(s: State): str =
    if (s.used.tokens >= s.budget.tokens) "token_budget"
    else if (s.used.seconds >= s.budget.seconds) "time_budget"
    else if (s.used.usd >= s.budget.usd) "cost_budget"
    else ""

  /// Each spent budget gets one more grant, counted from what is used.
  pure def renew(s: State): State =
    pure def more(used, budget, grant) = if (used >= budget) used + grant else budget
    { ...s, handOffs: 0, budget: {
      tokens: more(s.used.tokens, s.budget.tokens, s.grant.tokens),
      seconds: more(s.used.seconds, s.budget.seconds, s.grant.seconds),
      usd: more(s.used.usd, s.budget.usd, s.grant.usd),
      turns: more(s.used.turns, s.budget.turns, s.grant.turns),
    } }

  pure def setBudget(s: State, grant: Amounts): State = { ...s, grant: grant, budget: s.used }.renew()

  /// Time counts while the goal is active, waits included. A silence as long as a lease does not.
  pure def countTime(s: State): State =
    pure val gap = s.now - s.lastSeen
    pure val waited = if (s.wakeAt <= s.lastSeen) 0 else if (s.wakeAt < s.now) s.wakeAt - s.lastSeen else gap
    pure val seconds = if (s.status != "active") 0 else if (gap - waited < LEASE_SECONDS) gap else waited
    { ...s, lastSeen: s.now, used: { ...s.used, seconds: s.used.seconds + seconds } }

  // ---- The user ----

  pure def create(s: State, grant: Amounts): State =
    { ...NO_GOAL, status: "active", revision: 1, grant: grant, budget: grant, now: s.now, lastSeen: s.now }

  /// Every command ends a wait, and restarts the count of a repeated blocker.
  pure def command(s: State): State = { ...s, wakeAt: 0, blockerTurns: 0 }

  /// A started call whose turn ends with no result has an unknown outcome.
  pure def loseCall(s: State): State = if (s.approval == "started") { ...s, approval: "unknown" } else s

  pure def edit(s: State): State =
    { ...s.closeTurn().dropProposal().renew(), revision: s.revision + 1, approval: "", stalls: 0, overflowed: false,
      why: if (s.status == "paused") s.why else "" }

  pure def resume(s: State): State =
    pure val t = { ...s.renew(), status: "active", why: "", idleTurns: 0, failures: 0, takeovers: 0, limitWaits: 0, outageWaits: 0 }
    if (s.why == "evidence_catalog") { ...t, stalls: 0, overflowed: false } else t

  /// The user's words end a wait, and withdraw any proposal, verdict in flight or review.
  pure def say(s: State): State =
    pure val t = { ...s.dropProposal(), unheard: true, wakeAt: 0, turn: { ...s.turn, proposal: "" } }
    if (s.why == "awaiting_review") { ...t, status: "active", why: "" }
    else if (s.phase == "running") { ...t, turn: { ...t.turn, recorded: true, news: true } }
    else if (s.phase == "verifying") t.afterVerdict()
    else t

  pure def decide(s: State, accepted: bool): State =
    if (s.why == "awaiting_review")
      if (accepted) s.accept(s.kept) else { ...s.dropProposal(), status: "active", why: "" }
    else
      pure val t = { ...s, approval: if (accepted) "approved" else "refused" }
      if (s.why == "awaiting_approval") { ...t, status: "active", why: "" } else t

  // ---- The start of a turn ----

  pure def begin(s: State): State =
    pure val handOff = s.spent() != ""
    if (s.kept != "") { ...s, phase: "verifying", wakeAt: 0, turn: { ...NO_TURN, proposal: s.kept } }
    else if (s.used.turns >= s.budget.turns) s.stop("usage_limited", "turn_budget")
    else if (handOff and s.handOffs >= HAND_OFFS) s.stop("usage_limited", s.spent())
    else if (s.approval == "pending") s.stop("paused", "awaiting_approval")
    // The prompt quotes all that the user has said.
    else { ...s, phase: "running", wakeAt: 0, unheard: false, handOffs: if (handOff) s.handOffs + 1 else 0,
           turn: { ...NO_TURN, handOff: handOff, news: s.unheard } }

  /// A running turn is void, and a new one begins. A verdict or a checkpoint is asked for again.
  pure def takeOver(s: State): State =
    pure val t = { ...s, takeovers: s.takeovers + 1 }
    if (t.takeovers >= TAKEOVERS) t.loseCall().stop("paused", "turn_failures")
    else if (s.phase == "running") t.loseCall().closeTurn().begin()
    else t

  // ---- Within a turn ----

  pure def record(s: State, news: bool): State = { ...s, turn: { ...s.turn, recorded: true, news: s.turn.news or news } }

  pure def askApproval(s: State): State =
    { ...s, approval:
      if (s.approval == "approved") "started"
      else if (s.approval == "refused" or s.approval == "unknown") ""  // The agent is told once.
      else "pending" }

  // ---- The end of a turn: the verdict, the checkpoint, the budgets, idleness ----

  pure def finish(s: State): State =
    pure val t = { ...s.loseCall(), used: { ...s.used, turns: s.used.turns + 1 },
      failures: 0, takeovers: 0, limitWaits: 0, outageWaits: 0,
      idleTurns: if (s.turn.news or s.turn.waits) 0 else s.idleTurns + 1,
      blockerTurns: if (s.turn.proposal == "repeated") s.blockerTurns + 1 else 0 }
    if (s.turn.proposal == "" or (s.turn.proposal == "repeated" and t.blockerTurns < BLOCKER_TURNS)) t.afterVerdict()
    else { ...t, phase: "verifying" }

  pure def accept(s: State, proposal: str): State =
    s.dropProposal().stop(if (proposal == "complete") "complete" else "blocked", "")

  pure def verdict(s: State, answer: str): State =
    if (answer == "accept") s.accept(s.turn.proposal)
    else if (answer == "pending") { ...s, kept: s.turn.proposal }.stop("paused", "awaiting_review")
    else s.dropProposal().afterVerdict()

  pure def verifierFails(s: State, failure: Failure): State =
    pure val t = { ...s, kept: s.turn.proposal }
    if (failure != Crash) t.failTurn(failure)
    else (if (s.verifierErred) s.dropProposal() else { ...t, verifierErred: true }).stop("paused", "verifier_error")

  pure def afterVerdict(s: State): State =
    if (not(s.turn.recorded)) s.afterCheckpoint()
    else if (s.overflowed) { ...s, phase: "checkpointing" }
    else { ...s, stalls: 0 }.afterCheckpoint()

  /// The stall breaker. "full" is a list of as many claims as there may be.
  pure def checkpoint(s: State, result: str): State =
    pure val t = { ...s, overflowed: result == "unusable" or result == "raised",
      stalls: if (result == "relieved") 0 else if (result == "raised") s.stalls else s.stalls + 1 }
    if (t.stalls >= CHECKPOINT_STALLS) t.stop("usage_limited", "evidence_catalog") else t.afterCheckpoint()

  /// The budgets, and then the idle breaker.
  pure def afterCheckpoint(s: State): State =
    if (s.turn.handOff and s.spent() != "") s.stop("usage_limited", s.spent())
    else if (s.used.turns >= s.budget.turns) s.stop("usage_limited", "turn_budget")
    else if (s.approval == "pending") s.stop("paused", "awaiting_approval")
    else if (s.idleTurns >= IDLE_TURNS) s.stop("paused", "idle")
    else { ...s.closeTurn(), wakeAt: if (s.turn.waits) s.now + WAIT_SECONDS else 0 }

  /// The failure breaker. A failed turn is neither a turn nor idle.
  pure def failTurn(s: State, failure: Failure): State =
    pure val t = s.loseCall().closeTurn()
    match failure {
      | Crash =>
        if (s.failures + 1 >= TURN_FAILURES) { ...t, failures: s.failures + 1 }.stop("paused", "turn_failures")
        else { ...t, failures: s.failures + 1, wakeAt: s.now + 2 ^ s.failures }
      | RateLimit =>
        if (s.limitWaits + WAIT_SECONDS > LIMIT_WAIT_SECONDS) t.stop("paused", "provider_limit")
        else { ...t, limitWaits: s.limitWaits + WAIT_SECONDS, wakeAt: s.now + WAIT_SECONDS }
      | Outage =>  // The rests are 1, 2, 4… seconds.
        if (s.outageWaits >= OUTAGE_SECONDS) t.stop("paused", "provider_outage")
        else { ...t, outageWaits: 2 * s.outageWaits + 1, wakeAt: s.now + s.outageWaits + 1 }
      | NoCredit => t.stop("paused", "no_credit")
    }

  // ---- Every move ----

  pure def unless(allowed: bool, code: str): str = if (allowed) "" else code
  pure def orElse(code: str, other: str): str = if (code != "") code else other

  /// The code with which a move is refused, or "".
  pure def refusal(s: State, move: Move): str =
    pure val hasGoal = unless(s.status != "none", "no_goal")
    pure val unfinished = hasGoal.orElse(unless(s.status != "complete", "goal_complete"))
    pure val isActive = hasGoal.orElse(unless(s.status == "active", "not_active"))
    pure val isDue = isActive.orElse(unless(s.now >= s.wakeAt, "waiting"))
    pure def during(phase) = unless(s.phase == phase, "stale_turn")
    match move {
      | Create(_) => unless(s.status == "none", "goal_exists")
      | Replace(_) => hasGoal
      | Clear => hasGoal
      | Say => hasGoal
      | Edit => unfinished
      | SetBudget(_) => unfinished
      | Pause => isActive
      | Wake => isActive
      | Resume => unfinished
        .orElse(unless(s.status != "active" or s.wakeAt != 0, "already_active"))
        .orElse(unless(s.why != "awaiting_review" and s.why != "awaiting_approval", s.why))
      | Decide(_) => hasGoal.orElse(unless(s.why == "awaiting_review" or s.approval == "pending", "review_closed"))
      | Begin => isDue.orElse(unless(s.phase == "idle" or s.now - s.lastSeen >= LEASE_SECONDS, "turn_open"))
      | TakeOver => isDue
      | Deny => isDue.orElse(unless(s.phase == "idle", "turn_open"))
      | Heartbeat => unless(s.phase != "idle", "stale_turn")
      | Late => "stale_turn"
      | Propose(kind) => during("running")
        .orElse(unless(not(s.unheard), "unread_user_message"))
        .orElse(unless(s.turn.proposal == "", "proposal_already_recorded"))
        .orElse(unless(kind == "complete" or s.turn.recorded, "no_evidence_references"))
      | Verdict(_) => during("verifying")
      | VerifierFails(_) => during("verifying")
      | Checkpoint(_) => during("checkpointing")
      | Pass(_) => ""
      | _ => during("running")
    }

  pure def effect(s: State, move: Move): State = match move {
    | Create(grant) => s.create(grant)
    | Replace(grant) => s.create(grant)
    | SetBudget(grant) => s.command().setBudget(grant)
    | Edit => s.command().edit()
    | Pause => s.command().loseCall().stop("paused", "user")
    | Resume => s.command().resume()
    | Wake => s.command()
    | Clear => { ...NO_GOAL, now: s.now }
    | Say => s.say()
    | Decide(accepted) => s.decide(accepted)
    | Begin => if (s.phase == "idle") s.begin() else s.takeOver()
    | TakeOver => if (s.phase == "idle") s.begin() else s.takeOver()
    | Deny => s.stop("usage_limited", "quota")
    | Finish => s.finish()
    | Fail(failure) => s.failTurn(failure)
    | Work => s.record(true)
    | Repeat => { ...s.record(not(s.seenResult)), seenResult: true }
    | Flood => { ...s.record(true), overflowed: true }
    | Hear => { ...s, unheard: false }
    | Propose(kind) => { ...s, turn: { ...s.turn, proposal: kind } }
    | Wait => { ...s, turn: { ...s.turn, waits: true } }
    | Spend(unit) => { ...s, used: { ...s.used, tokens: s.used.tokens + 1, usd: s.used.usd + (if (unit == "usd") 1 else 0) } }
    | AskApproval => s.askApproval()
    | ReportCall => { ...s.record(true), approval: if (s.approval == "started") "" else s.approval }
    | Verdict(answer) => s.verdict(answer)
    | VerifierFails(failure) => s.verifierFails(failure)
    | Checkpoint(result) => s.checkpoint(result)
    | _ => s
  }

  /// A refused move changes nothing, except that one refusal carries the user's words to the agent.
  pure def after(s: State, move: Move): State = match move {
    | Pass(seconds) => { ...s, now: s.now + seconds }
    | _ =>
      pure val code = s.refusal(move)
      if (code == "") s.countTime().effect(move)
      else if (code == "unread_user_message") { ...s.countTime(), unheard: false }
      else s
  }
}
