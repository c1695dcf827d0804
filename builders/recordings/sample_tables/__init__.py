"""Tables with a row for each sample: Tobii's formats, and any other through a column map."""
