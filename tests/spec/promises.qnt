/// The three promises, as properties of every move under the rules of goal.qnt.
module promises {
  import goal.* from "goal"

  /// What an onlooker knows from the moves and their replies. No rule reads it.
  type History = {
    unheard: bool,    // The user has spoken, and no prompt or reply has carried the words since.
    proposed: bool,   // The agent proposed completion, and since then the user has not spoken or changed the goal.
    progress: bool,   // The latest turn has a new result.
    quietTurns: int,  // The turns finished since one that had.
    approvals: int,   // The user's approvals, less the calls that were let start.
    overBudget: int,  // The turns begun on a spent budget since the user last granted one.
    setbacks: int,    // The failures and takeovers since a turn was finished, or the user resumed.
  }

  pure val NO_HISTORY =
    { unheard: false, proposed: false, progress: false, quietTurns: 0, approvals: 0, overBudget: 0, setbacks: 0 }

  pure def observe(h: History, old: State, move: Move, code: str, new: State): History =
    if (code == "unread_user_message") { ...h, unheard: false }
    else if (code != "ok") h
    else match move {
      | Create(_) => NO_HISTORY
      | Replace(_) => NO_HISTORY
      | Edit => { ...h, proposed: false, overBudget: 0 }
      | SetBudget(_) => { ...h, overBudget: 0 }
      | Resume => if (old.status == "active") h else { ...h, overBudget: 0, setbacks: 0 }
      | Say => { ...h, unheard: true, proposed: false }
      | SetStandingWords => { ...h, unheard: true, proposed: false }
      | Hear => { ...h, unheard: false }
      | Propose(kind) => { ...h, proposed: kind == "complete" }
      | Work => { ...h, progress: true }
      | Finish => { ...h, setbacks: 0, quietTurns: if (h.progress) 0 else h.quietTurns + 1 }
      | Fail(_) => { ...h, setbacks: h.setbacks + 1 }
      | Begin(_) =>
        pure val k = { ...h, setbacks: h.setbacks + (if (old.phase != "between" and old.worker == "working") 1 else 0) }
        if (new.phase != "running") k
        else { ...k, unheard: false, progress: false, overBudget: h.overBudget + (if (new.spent() != "") 1 else 0) }
      | Decide(accepted) => if (accepted and old.why == "awaiting_approval") { ...h, approvals: h.approvals + 1 } else h
      | AskApproval => if (new.approval == "started") { ...h, approvals: h.approvals - 1 } else h
      | _ => h
    }

  /// 1. Only an accept completes a goal, and only if the agent proposed it after hearing all that the user said.
  /// No call starts without an approval of its own.
  pure def keepsNoFalseFinish(h: History, old: State, move: Move, new: State): bool = and {
    (new.status == "complete" and old.status != "complete") implies and {
      move == Verdict("accept") or (move == Decide(true) and old.why == "awaiting_review"),
      h.proposed,
      not(h.unheard),
    },
    h.approvals >= 0,
  }

  /// 2. Without the user, only so many turns begin: finished ones up to the budget, and a bounded number of setbacks
  /// between two of them. A stop says why, and progress is never taken for idleness.
  pure def keepsNoEndlessRun(h: History, old: State, new: State): bool = and {
    new.phase == "running" implies new.used.turns < new.budget.turns,
    h.overBudget <= LIMITS.hand_off_attempts,
    h.setbacks <= LIMITS.turn_failures + LIMITS.takeovers + new.limitWaits + new.outages,
    new.limitWaits <= LIMITS.limit_wait_seconds and new.outages <= LIMITS.outage_seconds,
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
