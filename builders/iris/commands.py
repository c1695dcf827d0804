"""The verbs whose options are IRIS's own, for Python and the command line alike."""

COMMANDS = ()
