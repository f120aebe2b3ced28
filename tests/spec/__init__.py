"""The specification in Quint, and the conformance run that ties it to `step`. `.ci/spec` runs it; pytest does not."""
