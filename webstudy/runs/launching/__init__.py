"""How a run was launched, from a shell or by Scrapyd, and how to launch it again."""
