"""One way to ask any LLM: hosted, behind a compatible server, or local. No reply is paid for twice."""
