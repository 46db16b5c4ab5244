"""One search: its driver, the samplers that propose its trials, its storage, and `minimize`."""
