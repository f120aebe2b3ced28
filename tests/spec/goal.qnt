/// The rules of one goal. `reply` says what a move is answered, and `effect` what it does unless it is refused.
///
/// Texts, ids and sizes are left out: a result is only new or repeated, the catalog has room or has overflowed, and
/// there is one tool call that needs approval. `{ ...s, a: 1 }` is `s` with another `a`, and `s.f(x)` is `f(s, x)`.
module goal {
  // The fields of `Limits` with the same names, made small so that short runs reach them.
  pure val LIMITS = {
    idle_turns: 2, turn_failures: 3, takeovers: 3, checkpoint_stalls: 2, hand_off_attempts: 2, repeated_turns: 3,
    lease_seconds: 25, outage_seconds: 3, limit_wait_seconds: 50, idle_history: 1,
  }
  // Every `wait_goal` and every Retry-After asks for this long.
  pure val WAIT_SECONDS = 30

  type Amounts = { tokens: int, seconds: int, usd: int, turns: int }

  type Move =
    // The user, from any process. A `LateDecision` answers a question that is no longer asked.
    | Create(Amounts) | Replace(Amounts) | SetBudget(Amounts) | Edit | Pause | Resume | Wake | Clear
    | Say | SetStandingWords | Decide(bool) | LateDecision | Erase
    // A worker. It begins "politely", "by force", or "over quota". It fails by a "crash", a "limit", an "outage" or
    // "no_credit". `Report` is advice or the workspace's state, and a `Late` move comes from a turn that is over.
    | Begin(str) | Heartbeat | Release | Report(str) | Finish | Fail(str) | LateFinish | LateResult | LateVerdict
    // The agent. `Work` has a new result, `Repeat` an old one, and `Flood` more than the catalog holds.
    | Work | Repeat | Flood | Hear | Propose(str) | Wait | Spend(str) | AskApproval | ReportCall
    // The verifier, the checkpointer and the clock.
    | Verdict(str) | VerifierFails(str) | Checkpoint(str) | Pass(int)

  type Turn = {
    handOff: bool,
    proposal: str,   // "", "complete", or a blocker: "external" or "repeated".
    retry: bool,     // The verifier has crashed on that proposal once.
    waitUntil: int,
    recorded: bool,  // Evidence has come since the turn began,
    grounded: bool,  // and some of it is the user's words or this turn's own result.
    fresh: bool,     // It has a new result,
    repeats: int,    // and so many old ones.
    news: bool,      // It is not idle.
  }

  type State = {
    status: str,     // "none" if there is no goal.
    why: str,        // The pause kind or the limit kind.
    phase: str,      // "between" turns, or in an open one: "running", "verifying" or "checkpointing".
    turn: Turn,      // Between turns, it is kept only while its proposal or its call awaits an answer.
    worker: str,     // The open turn's is "working", has "released" it, or is "barred" by an erasure.
    revision: int,
    unheard: bool,   // The user has said something that the agent has not been given.
    unread: bool,    // The user has said something that no finished turn was given.
    approval: str,   // "", "pending", "approved", "refused", "started" in this turn, or "unknown" since.
    owesResult: bool,  // The latest work to be voided was a running turn, whose tool has yet to return.
    overflowed: bool,
    grant: Amounts, budget: Amounts, used: Amounts, unpriced: bool, handOffs: int,
    idleTurns: int, failures: int, takeovers: int, stalls: int, limitWaits: int, outageWaits: int, outages: int,
    lastRepeats: int,
    attempts: List[bool],  // Whether each of the latest turns that proposed the repeated blocker was grounded.
    now: int, lastSeen: int,
    wakeAt: int, backingOff: bool,  // A host may cut a back-off short, but not a wait.
  }

  pure val NOTHING = { tokens: 0, seconds: 0, usd: 0, turns: 0 }
  pure val NO_TURN = {
    handOff: false, proposal: "", retry: false, waitUntil: 0, recorded: false, grounded: false, fresh: false,
    repeats: 0, news: false,
  }
  pure val NO_GOAL: State = {
    status: "none", why: "", phase: "between", turn: NO_TURN, worker: "working", revision: 0, unheard: false,
    unread: false, approval: "", owesResult: false, overflowed: false, grant: NOTHING, budget: NOTHING, used: NOTHING,
    unpriced: false, handOffs: 0, idleTurns: 0, failures: 0, takeovers: 0, stalls: 0, limitWaits: 0, outageWaits: 0,
    outages: 0, lastRepeats: 0, attempts: [], now: 0, lastSeen: 0, wakeAt: 0, backingOff: false,
  }

  pure def least(a: int, b: int): int = if (a < b) a else b
  pure def most(a: int, b: int): int = if (a > b) a else b

  pure def endWait(s: State): State = { ...s, wakeAt: 0, backingOff: false, turn: { ...s.turn, waitUntil: 0 } }
  pure def keepTurn(s: State): State =
    { ...s.endWait(), phase: "between", approval: if (s.approval == "started") "unknown" else s.approval }
  pure def dropTurn(s: State): State = { ...s.keepTurn(), turn: NO_TURN }
  pure def hold(s: State, why: str): State = { ...s.keepTurn(), status: "paused", why: why }
  pure def stop(s: State, status: str, why: str): State = { ...s.dropTurn(), status: status, why: why }
  pure def void(s: State): State = if (s.phase == "between") s else { ...s.dropTurn(), owesResult: s.phase == "running" }

  // ---- Budgets ----

  /// The budget that has earned a hand-off, or "".
  pure def spent(s: State): str =
    if (s.used.tokens >= s.budget.tokens) "token_budget"
    else if (s.used.seconds >= s.budget.seconds) "time_budget"
    else if (s.used.usd >= s.budget.usd) "cost_budget"
    else ""

  /// The budget that allows no further turn, or "". This is asked before each turn, and after each.
  pure def exhausted(s: State): str =
    if (s.unpriced) "cost_budget"
    else if (s.handOffs >= LIMITS.hand_off_attempts and s.spent() != "") s.spent()
    else if (s.used.turns >= s.budget.turns) "turn_budget"
    else ""

  /// Each spent budget gets one more grant, counted from what is used.
  pure def renew(s: State): State =
    pure def more(used, budget, grant) = if (used >= budget) used + grant else budget
    { ...s, handOffs: 0, unpriced: false, budget: {
      tokens: more(s.used.tokens, s.budget.tokens, s.grant.tokens),
      seconds: more(s.used.seconds, s.budget.seconds, s.grant.seconds),
      usd: more(s.used.usd, s.budget.usd, s.grant.usd),
      turns: more(s.used.turns, s.budget.turns, s.grant.turns),
    } }

  /// A token that is "free", costs a "dollar", or is "unpriced".
  pure def spend(s: State, price: str): State =
    { ...s, unpriced: s.unpriced or price == "unpriced",
      used: { ...s.used, tokens: s.used.tokens + 1, usd: s.used.usd + (if (price == "dollar") 1 else 0) } }

  /// Time counts while the goal is active, waits included. A silence that grows as long as a lease is refunded.
  pure def pass(s: State, seconds: int): State =
    pure def counted(at) = if (at - most(s.lastSeen, s.wakeAt) < LIMITS.lease_seconds) at else most(s.lastSeen, s.wakeAt)
    pure val more = if (s.status == "active") counted(s.now + seconds) - counted(s.now) else 0
    { ...s, now: s.now + seconds, used: { ...s.used, seconds: s.used.seconds + more } }

  // ---- The user ----

  pure def create(s: State, grant: Amounts): State =
    { ...NO_GOAL, status: "active", revision: 1, grant: grant, budget: grant, now: s.now }

  /// Every command ends a wait, and restarts the count of a repeated blocker.
  pure def command(s: State): State = { ...s.endWait(), attempts: [] }

  pure def awaitsDecision(s: State): bool = s.why == "awaiting_review" or s.why == "awaiting_approval"

  pure def edit(s: State): State =
    pure val t = s.void().dropTurn().renew()
    { ...t, revision: s.revision + 1, stalls: 0, overflowed: false, approval: if (t.approval == "unknown") "unknown" else "",
      why: if (s.awaitsDecision()) "user" else if (s.status == "paused") s.why else "" }

  pure def resume(s: State): State =
    pure val t = { ...s.renew(), status: "active", why: "",
      idleTurns: 0, failures: 0, takeovers: 0, limitWaits: 0, outageWaits: 0, outages: 0 }
    if (s.status == "active") s else if (s.why == "evidence_catalog") { ...t, stalls: 0, overflowed: false } else t

  /// The user's words end a wait, and withdraw any proposal, even one that is being judged or reviewed.
  pure def say(s: State): State =
    pure val t = { ...s.endWait(), unheard: true, unread: true, attempts: if (s.turn.proposal == "") s.attempts else [] }
    pure val turn = { ...t.turn, proposal: "", news: true }
    if (s.why == "awaiting_review") t.carryOn()
    else if (s.phase == "between") t.dropTurn()
    else if (s.phase == "running") { ...t, turn: { ...turn, recorded: true, grounded: true } }
    else { ...t, turn: turn }

  pure def decide(s: State, accepted: bool): State =
    if (s.why == "awaiting_approval") { ...s, approval: if (accepted) "approved" else "refused" }.carryOn()
    else if (accepted) s.accept()
    else s.carryOn()

  /// Once a person has answered, the turn that awaited them ends. It was not idle, and it gets no checkpoint.
  pure def carryOn(s: State): State = { ...s, status: "active", why: "", turn: { ...NO_TURN, news: true } }.afterCheckpoint()

  // ---- The start of a turn ----

  pure def begin(s: State, how: str): State =
    pure val t = { ...s, worker: "working", wakeAt: 0, backingOff: false }
    if (s.phase != "between") { ...t, takeovers: s.takeovers + (if (s.worker == "working") 1 else 0) }.takeOver(how)
    else if (s.turn.proposal != "") { ...t, phase: "verifying" }
    else t.start(how)

  /// The prompt quotes all that the user has said.
  pure def start(s: State, how: str): State =
    pure val handOff = s.spent() != ""
    if (s.exhausted() != "") s.stop("usage_limited", s.exhausted())
    else if (how == "over quota") s.stop("usage_limited", "quota")
    else { ...s, phase: "running", turn: { ...NO_TURN, handOff: handOff, news: s.unread }, unheard: false,
      handOffs: s.handOffs + (if (handOff) 1 else 0), approval: if (s.approval == "pending") "" else s.approval }

  /// A running turn is void, and a new one starts. A verdict or a checkpoint is asked for again.
  pure def takeOver(s: State, how: str): State =
    if (s.takeovers >= LIMITS.takeovers) s.void().stop("paused", "turn_failures")
    else if (s.phase == "running") s.void().start(how)
    else if (s.phase == "verifying" and s.turn.proposal != "") { ...s, owesResult: false }
    else { ...s, owesResult: false }.afterVerdict()

  // ---- Within a turn ----

  pure def record(s: State): State = { ...s, turn: { ...s.turn, recorded: true, grounded: true } }
  pure def work(s: State): State = { ...s, turn: { ...s.turn, fresh: true } }.record()

  /// An approval is used up as its call starts. A new question withdraws the turn's proposal and its wait.
  pure def askApproval(s: State): State =
    if (s.approval == "approved") { ...s, approval: "started" }
    else { ...s, approval: "pending", turn: { ...s.turn, proposal: "", waitUntil: 0 } }

  /// A voided turn's result is kept. A verdict in flight or a review has not seen it, and so will not count.
  pure def lateResult(s: State): State =
    pure val t = { ...s, owesResult: false }
    if (s.why == "awaiting_review") t.carryOn()
    else if (s.phase == "running") { ...t, turn: { ...s.turn, recorded: true } }
    else if (s.phase == "verifying") { ...t, turn: { ...s.turn, proposal: "" } }
    else t

  pure def isThirdAttempt(s: State): bool = s.attempts.length() + 1 >= LIMITS.repeated_turns

  // ---- The end of a turn: an approval or the verdict, the checkpoint, the budgets, idleness ----

  pure def finish(s: State): State =
    pure val turn = s.turn
    pure val news = turn.news or turn.fresh or (turn.repeats != 0 and turn.repeats != s.lastRepeats)
    pure val t = { ...s, used: { ...s.used, turns: s.used.turns + 1 },
      turn: { ...turn, news: news, waitUntil: if (s.unheard) 0 else turn.waitUntil },
      unread: s.unheard, lastRepeats: if (turn.fresh) 0 else turn.repeats,
      failures: 0, takeovers: 0, outageWaits: 0, outages: 0, idleTurns: if (news) 0 else s.idleTurns,
      handOffs: if (turn.handOff and s.handOffs > 0) LIMITS.hand_off_attempts else s.handOffs,
      attempts: if (turn.proposal != "repeated") [] else (if (s.isThirdAttempt()) s.attempts.tail() else s.attempts).append(turn.grounded),
      // An unused approval lapses, unless a hand-off could not use it. A refusal or a lost outcome is told once.
      approval:
        if (s.approval == "started") "unknown"
        else if (s.approval == "pending" or (s.approval == "approved" and turn.handOff)) s.approval
        else "" }
    if (s.approval == "pending") t.hold("awaiting_approval")
    else if (turn.proposal == "" or (turn.proposal == "repeated" and not(s.isThirdAttempt()))) t.afterVerdict()
    else { ...t, phase: "verifying" }

  /// The only way to "complete" and to "blocked".
  pure def accept(s: State): State = s.stop(if (s.turn.proposal == "complete") "complete" else "blocked", "")

  pure def verdict(s: State, answer: str): State =
    pure val t = { ...s, outageWaits: 0, outages: 0 }
    if (s.turn.proposal == "") s.afterVerdict()
    else if (answer == "accept") t.accept()
    else if (answer == "pending") t.hold("awaiting_review")
    else t.afterVerdict()

  /// The proposal outlasts a provider's trouble, and one crash.
  pure def verifierFails(s: State, cause: str): State =
    if (s.turn.proposal == "") s.afterVerdict()
    else if (cause != "crash") s.keepTurn().holdUp(cause)
    else if (s.turn.retry) s.stop("paused", "verifier_error")
    else { ...s, turn: { ...s.turn, retry: true } }.hold("verifier_error")

  pure def afterVerdict(s: State): State =
    if (not(s.turn.recorded)) s.afterCheckpoint()
    else if (s.overflowed) { ...s, phase: "checkpointing", turn: { ...s.turn, proposal: "" } }
    else { ...s, stalls: 0 }.afterCheckpoint()

  /// The stall breaker. The checkpointer "relieved" the catalog, left it "full" of claims, was "unusable" or "raised".
  pure def checkpoint(s: State, result: str): State =
    pure val t = { ...s, overflowed: result == "unusable" or result == "raised",
      stalls: if (result == "relieved") 0 else if (result == "raised") s.stalls else s.stalls + 1 }
    if (t.stalls >= LIMITS.checkpoint_stalls) t.stop("usage_limited", "evidence_catalog") else t.afterCheckpoint()

  /// The budgets, and then the idle breaker. A wait never sleeps through the end of the time budget.
  pure def afterCheckpoint(s: State): State =
    pure val t = { ...s, idleTurns: if (s.turn.news) 0 else s.idleTurns + 1 }
    pure val until = least(s.turn.waitUntil, s.now + s.budget.seconds - s.used.seconds)
    if (s.exhausted() != "") s.stop("usage_limited", s.exhausted())
    else if (t.idleTurns >= LIMITS.idle_turns) t.stop("paused", "idle")
    else { ...t.dropTurn(), wakeAt: if (until > s.now) until else 0 }

  /// The failure breaker. A failed turn is neither a turn nor idle.
  pure def failTurn(s: State, cause: str): State =
    pure val t = { ...s.dropTurn(), failures: s.failures + 1 }
    if (s.exhausted() != "") s.stop("usage_limited", s.exhausted())
    else if (cause != "crash") s.dropTurn().holdUp(cause)
    else if (t.failures >= LIMITS.turn_failures) t.hold("turn_failures")
    else { ...t, wakeAt: s.now + 2 ^ s.failures, backingOff: true }

  /// A provider's trouble is waited out, until the waits add up to their limit.
  pure def holdUp(s: State, cause: str): State =
    pure val left = s.budget.seconds - s.used.seconds
    pure def cut(asked, allowed) = least(least(asked, allowed), if (left > 0) left else asked)
    pure val limitWait = cut(WAIT_SECONDS, LIMITS.limit_wait_seconds - s.limitWaits)
    pure val outageWait = cut(2 ^ s.outages, LIMITS.outage_seconds - s.outageWaits)
    if (cause == "no_credit") s.hold("no_credit")
    else if (cause == "limit")
      if (limitWait <= 0) s.hold("provider_limit")
      else { ...s, limitWaits: s.limitWaits + limitWait, wakeAt: s.now + limitWait }
    else if (outageWait <= 0) s.hold("provider_outage")
    else { ...s, outageWaits: s.outageWaits + outageWait, outages: s.outages + 1, wakeAt: s.now + outageWait }

  // ---- Every move ----

  pure def need(allowed: bool, code: str): str = if (allowed) "ok" else code
  pure def andThen(code: str, later: str): str = if (code == "ok") later else code
  pure def hasGoal(s: State): str = need(s.status != "none", "no_goal")
  pure def isUnfinished(s: State): str = s.hasGoal().andThen(need(s.status != "complete", "goal_complete"))
  pure def isActive(s: State): str = s.hasGoal().andThen(need(s.status == "active", "not_active"))
  pure def isIn(s: State, phase: str): str = need(s.phase == phase and s.worker != "barred", "stale_turn")
  pure def isOpen(s: State): str = s.isIn(s.phase).andThen(need(s.phase != "between", "stale_turn"))
  pure def isWaiting(s: State): bool = s.wakeAt != 0 and not(s.backingOff)

  /// "ok", or else the code of a refusal. An `AskApproval` that changes nothing is answered with the call's status.
  pure def reply(s: State, move: Move): str = match move {
    | Create(_) => need(s.status == "none", "goal_exists")
    | Replace(_) => s.hasGoal()
    | Clear => s.hasGoal()
    | Wake => s.hasGoal()
    | Say => s.isUnfinished()
    | Edit => s.isUnfinished()
    | SetBudget(grant) => s.isUnfinished().andThen(need(grant != s.grant, "unchanged"))
    | Pause => s.isActive()
    | Resume => s.isUnfinished()
      .andThen(need(s.status != "active" or s.isWaiting(), "already_active"))
      .andThen(need(not(s.awaitsDecision()), s.why))
    | Decide(_) => need(s.awaitsDecision(), "review_closed")
    | LateDecision => "review_closed"
    | Begin(how) => s.isActive()
      .andThen(need(not(s.isWaiting()) or s.now >= s.wakeAt, "waiting"))
      .andThen(need(
        s.phase == "between" or s.worker != "working" or how == "by force" or s.now - s.lastSeen >= LIMITS.lease_seconds,
        "turn_open"))
    | Heartbeat => s.isOpen()
    | Release => s.isOpen()
    | LateFinish => "stale_turn"
    | LateVerdict => "stale_turn"
    | LateResult => need(s.owesResult and s.status != "complete", "stale_turn")
    | Hear => s.isIn("running").andThen(need(s.unheard, "already_heard"))
    | Propose(kind) => s.isIn("running")
      .andThen(need(s.turn.proposal == "", "proposal_already_recorded"))
      .andThen(need(not(s.unheard), "unread_user_message"))
      .andThen(need(s.approval != "pending", "approval_pending"))
      .andThen(s.checkEvidence(kind))
    | AskApproval => s.isIn("running")
      .andThen(need(not(s.turn.handOff), "refused"))
      .andThen(need(s.approval == "" or s.approval == "approved", if (s.approval == "started") "unknown" else s.approval))
    | Verdict(_) => s.isIn("verifying")
    | VerifierFails(_) => s.isIn("verifying")
    | Checkpoint(_) => s.isIn("checkpointing")
    | SetStandingWords => "ok"
    | Erase => "ok"
    | Pass(_) => "ok"
    | _ => s.isIn("running")
  }

  /// A completion needs no evidence. A blocker cites its whole turn, and a repeated one the two turns before too.
  pure def checkEvidence(s: State, kind: str): str =
    pure val grounded = if (kind == "repeated") s.attempts.select(each => each).length() else 0
    need(kind == "complete" or s.turn.recorded or grounded > 0, "no_evidence_references").andThen(need(
      kind != "repeated" or not(s.isThirdAttempt()) or (s.turn.grounded and grounded == s.attempts.length()),
      "repeated_blocker_turn_coverage"))

  pure def effect(s: State, move: Move): State = match move {
    | Create(grant) => s.create(grant)
    | Replace(grant) => s.create(grant)
    | SetBudget(grant) => { ...s.command(), grant: grant, budget: s.used }.renew()
    | Edit => s.command().edit()
    | Pause => s.command().void().hold("user")
    | Resume => s.command().resume()
    | Wake => s.command()
    | Clear => { ...NO_GOAL, now: s.now }
    | Say => s.say()
    | SetStandingWords => if (s.status == "none" or s.status == "complete") s else s.say()
    | Decide(accepted) => s.decide(accepted)
    | Erase => if (s.phase == "between" or s.phase == "running") s else { ...s, worker: "barred", owesResult: false }
    | Begin(how) => s.begin(how)
    | Release => { ...s, worker: "released" }
    | Finish => s.finish()
    | Fail(cause) => s.failTurn(cause)
    | LateResult => s.lateResult()
    | Work => s.work()
    | Repeat => { ...s, turn: { ...s.turn, repeats: s.turn.repeats + 1 } }.record()
    | Flood => { ...s.work(), overflowed: true }
    | Hear => { ...s, unheard: false }
    | Propose(kind) => { ...s, turn: { ...s.turn, proposal: kind } }
    | Wait => { ...s, turn: { ...s.turn, news: true, waitUntil: s.now + WAIT_SECONDS } }
    | Spend(price) => s.spend(price)
    | AskApproval => s.askApproval()
    | ReportCall => { ...s.work(), approval: if (s.approval == "started") "" else s.approval }
    | Verdict(answer) => s.spend("free").verdict(answer)
    | VerifierFails(cause) => s.verifierFails(cause)
    | Checkpoint(result) => s.checkpoint(result)
    | Pass(seconds) => s.pass(seconds)
    | _ => s
  }

  /// Only its own worker's moves show that an open turn is alive.
  pure def isSignOfLife(s: State, move: Move): bool = match move {
    | Pass(_) => false
    | SetBudget(_) => s.phase == "between"
    | _ => s.phase == "between" or not(Set(Wake, Say, SetStandingWords, Erase, LateResult).contains(move))
  }

  /// A refused move changes nothing, except that one refusal carries the user's words to the agent.
  pure def after(s: State, move: Move): State =
    pure val code = s.reply(move)
    if (code == "unread_user_message") { ...s, unheard: false, lastSeen: s.now }
    else if (code != "ok") s
    else if (s.isSignOfLife(move)) { ...s.effect(move), lastSeen: s.now }
    else s.effect(move)
}
