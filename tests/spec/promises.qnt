/// The three promises, as properties of every run of the rules in goal.qnt.
module promises {
  import goal.* from "goal"

  /// What an onlooker knows from the moves and their replies. No rule reads it, so no rule can make it true.
  type History = {
    unheard: bool,    // The user has spoken, and no prompt or reply has carried the words since.
    proposed: bool,   // The agent has proposed completion, and the user has not spoken or changed the goal since.
    progress: bool,   // The latest turn had a new result.
    approvals: int,   // The user's approvals, less the calls that were let start.
    overBudget: int,  // The turns begun on a spent budget since the user last granted one.
    unfinished: int,  // The turns begun since one was finished, or the user resumed.
  }

  pure val NO_HISTORY = { unheard: false, proposed: false, progress: false, approvals: 0, overBudget: 0, unfinished: 0 }

  pure def observe(h: History, old: State, move: Move, code: str, new: State): History =
    pure val begun = if (new.phase != "running") h else
      { ...h, unheard: false, progress: false, unfinished: h.unfinished + 1,
        overBudget: h.overBudget + (if (new.spent() != "") 1 else 0) }
    if (code == "unread_user_message") { ...h, unheard: false }
    else if (code != "") h
    else match move {
      | Create(_) => NO_HISTORY
      | Replace(_) => NO_HISTORY
      | Edit => { ...h, proposed: false, overBudget: 0 }
      | SetBudget(_) => { ...h, overBudget: 0 }
      | Resume => { ...h, overBudget: 0, unfinished: 0 }
      | Say => { ...h, unheard: true, proposed: false }
      | Hear => { ...h, unheard: false }
      | Propose(kind) => { ...h, proposed: kind == "complete" }
      | Work => { ...h, progress: true }
      | Finish => { ...h, unfinished: 0 }
      | Begin => begun
      | TakeOver => begun
      | Decide(accepted) => if (accepted and old.why != "awaiting_review") { ...h, approvals: h.approvals + 1 } else h
      | AskApproval => if (new.approval == "started" and old.approval != "started") { ...h, approvals: h.approvals - 1 } else h
      | _ => h
    }

  /// 1. Only an accept completes a goal, of a proposal that the agent made after it had heard all that the user said.
  pure def noFalseFinish(h: History, old: State, move: Move, new: State): bool =
    (new.status == "complete" and old.status != "complete") implies and {
      move == Verdict("accept") or (move == Decide(true) and old.why == "awaiting_review"),
      h.proposed,
      not(h.unheard),
    }

  /// 2. Without the user, only so many turns can begin: the finished ones are within the budget, and the unfinished
  /// ones between two of them within the breakers. A stop says why, and progress is never taken for idleness.
  pure def noEndlessRun(h: History, old: State, new: State): bool = and {
    new.phase == "running" implies new.used.turns < new.budget.turns,
    h.overBudget <= HAND_OFFS,
    h.unfinished <= 1 + TURN_FAILURES + TAKEOVERS + LIMIT_WAIT_SECONDS / WAIT_SECONDS + OUTAGE_SECONDS,
    (new.status == "paused" or new.status == "usage_limited") and old.status == "active" implies new.why != "",
    (new.why == "idle" and old.why != "idle") implies not(h.progress),
  }

  /// 3. No evidence refuses a completion, and each refusal and each stop is cleared by the action that it names.
  pure def noStopByBookkeeping(s: State): bool = and {
    (s.phase == "running" and s.turn.proposal == "") implies s.after(Hear).refusal(Propose("complete")) == "",
    Set("paused", "blocked", "usage_limited").contains(s.status) implies
      pure val t = s.after(Decide(false)).after(Decide(false)).after(Resume).after(Begin)
      t.phase != "idle" or t.status == "usage_limited",
    s.why == "evidence_catalog" implies s.stalls >= CHECKPOINT_STALLS,
  }

  /// An approved call starts once.
  pure def noUnapprovedCall(h: History): bool = h.approvals >= 0
}
