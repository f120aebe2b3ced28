"""Drive goals with Temporal. The store stays the truth; the workflow only decides when to act on it.

`handle` is the host's side, `workflow` the schedule, and `activities` the worker's side, which alone touches
the store. `messages` is all that passes between them.
"""

from goalkit.extras import needs

with needs("temporal"):
    from goalkit.integrations.temporal.activities import goal_activities
    from goalkit.integrations.temporal.handle import GoalHandle
    from goalkit.integrations.temporal.messages import Standing
    from goalkit.integrations.temporal.workflow import GoalWorkflow

__all__ = ["GoalHandle", "GoalWorkflow", "Standing", "goal_activities"]
