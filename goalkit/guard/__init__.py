"""Which files judge the work, and what the tests did. What that means for a finish is for `supervise` to say.

`runners` gets a result for each test from a run of a check. `record` notes the tests when a goal begins. At a finish,
`guard` compares the files with the start: `originals` says what to put back, and `signs` reads the new source.
"""
