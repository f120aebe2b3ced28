"""The view: the messages to send, in a form that the provider accepts.

`rendering` turns one group of messages into what is shown, by each provider's rules on calls and results in
`rounds`. `joining` puts groups and summaries in a row. `view` keeps all that up to date as the store changes.
"""
