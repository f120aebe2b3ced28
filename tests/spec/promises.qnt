/// The three promises, as properties of every move under the rules of goal.qnt.
module promises {
  import goal.* from "goal"

  /// What an onlooker knows from the moves and their replies. No rule reads it.
  type History = {
    unheard: bool,    // The user has spoken, and no prompt or reply has carried the words since.
    proposed: bool,   // The agent proposed completion, and since then the user has not spoken or changed the goal.
    unseen: bool,     // A result has come since the verifier was last given the evidence.
    progress: bool,   // The latest turn has a new result.
    quietTurns: int,  // The turns finished since one that had.
    approvals: int,   // The user's approvals, less the calls that were let start.
    overBudget: int,  // The turns begun on a spent budget since the user last granted one.
    turns: int,       // The turns finished since the user last granted a budget or resumed.
    // The setbacks since a turn was finished or judged, or the user resumed, and the seconds waited for the provider.
    crashes: int, takeovers: int, waited: int,
  }

  pure val NO_HISTORY = {
    unheard: false, proposed: false, unseen: false, progress: false, quietTurns: 0, approvals: 0, overBudget: 0,
    turns: 0, crashes: 0, takeovers: 0, waited: 0,
  }

  pure def granted(h: History): History = { ...h, overBudget: 0, turns: 0 }
  pure def afresh(h: History): History = { ...h, crashes: 0, takeovers: 0, waited: 0 }
  pure def setBack(h: History, cause: str, new: State): History =
    if (cause == "crash") { ...h, crashes: h.crashes + 1 } else { ...h, waited: h.waited + most(1, new.wakeAt - new.now) }

  pure def observe(h: History, old: State, move: Move, code: str, new: State): History =
    if (code == "unread_user_message") { ...h, unheard: false }
    else if (code != "ok") h
    else match move {
      | Create(_) => NO_HISTORY
      | Replace(_) => NO_HISTORY
      | Edit => { ...h.granted(), proposed: false }
      | SetBudget(_) => h.granted()
      | Resume => if (old.status == "active") h else h.granted().afresh()
      | Say => { ...h, unheard: true, proposed: false }
      | SetStandingWords => { ...h, unheard: true, proposed: false }
      | Hear => { ...h, unheard: false }
      | Propose(kind) => { ...h, proposed: kind == "complete" }
      | Work => { ...h, progress: true }
      | LateResult => { ...h, unseen: true }
      | Finish => { ...h.afresh(), unseen: false, turns: h.turns + 1, quietTurns: if (h.progress) 0 else h.quietTurns + 1 }
      | Fail(cause) => h.setBack(cause, new)
      | VerifierFails(cause) => if (old.turn.proposal == "") h else h.setBack(cause, new)
      | Verdict(_) => h.afresh()
      | Begin(_) =>
        pure val isTakeover = old.phase != "between" and old.worker == "working"
        pure val k = { ...h, unseen: false, takeovers: h.takeovers + (if (isTakeover) 1 else 0) }
        if (new.phase != "running") k
        else { ...k, unheard: false, progress: false, overBudget: h.overBudget + (if (new.spent() != "") 1 else 0) }
      | Decide(accepted) => if (accepted and old.why == "awaiting_approval") { ...h, approvals: h.approvals + 1 } else h
      | AskApproval => if (new.approval == "started") { ...h, approvals: h.approvals - 1 } else h
      | _ => h
    }

  /// 1. Only an accept completes a goal, and only if the agent proposed it after hearing all that the user said,
  /// and the verifier had the newest evidence. No call starts without an approval of its own.
  pure def keepsNoFalseFinish(h: History, old: State, move: Move, new: State): bool = and {
    (new.status == "complete" and old.status != "complete") implies and {
      move == Verdict("accept") or (move == Decide(true) and old.why == "awaiting_review"),
      h.proposed,
      not(h.unheard),
      not(h.unseen),
    },
    h.approvals >= 0,
  }

  /// 2. Without the user, only so many turns begin: finished ones up to the budget, and a bounded number of setbacks
  /// between two of them. A stop says why, and progress is never taken for idleness.
  pure def keepsNoEndlessRun(h: History, old: State, new: State): bool = and {
    new.phase == "running" implies h.turns < new.grant.turns,
    h.overBudget <= LIMITS.hand_off_attempts,
    new.status == "active" implies and {
      h.crashes < LIMITS.turn_failures,
      h.takeovers < LIMITS.takeovers,
      h.waited <= LIMITS.limit_wait_seconds + LIMITS.outage_seconds,
    },
    (old.status == "active" and (new.status == "paused" or new.status == "usage_limited")) implies new.why != "",
    (new.why == "idle" and old.why != "idle") implies h.quietTurns >= LIMITS.idle_turns,
  }

  /// 3. No evidence refuses a completion. A decision and `resume` clear every stop, and a new grant buys a real turn.
  /// Only the stall breaker stops a goal for the amount of its evidence.
  pure def keepsNoStopByBookkeeping(s: State): bool = and {
    (s.phase == "running" and s.turn.proposal == "" and s.approval != "pending") implies
      s.after(Hear).reply(Propose("complete")) == "ok",
    Set("paused", "blocked", "usage_limited").contains(s.status) implies
      s.after(Decide(false)).after(Resume).after(Begin("politely")).phase != "between",
    s.status == "usage_limited" implies not(s.after(Resume).after(Begin("politely")).turn.handOff),
    s.why == "evidence_catalog" implies s.stalls >= LIMITS.checkpoint_stalls,
  }
}
