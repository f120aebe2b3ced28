"""The guard: it notices when the tests, and not the code, were changed to make a check pass.

It reads the files themselves and does not depend on git. `selection` chooses the files, `baseline` is their first
state, `inspection` compares that with the present, and `verdict` says what a difference means for a finish.
"""
