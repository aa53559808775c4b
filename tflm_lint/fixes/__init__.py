"""From what a finding asks for to edits of the source."""
