"""A pytest plugin for runs against mutants: the same examples every time, and no time spent on explaining a failure."""

from hypothesis import HealthCheck, Phase, settings

# With no deadline and no health check, a busy machine cannot fail a test, and so cannot pass for a kill.
settings.register_profile(
    "mutation",
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("mutation")
